// What apply writes in the description of each gate licence. A QoS is nodeslot's if it has such a
// licence; its own description cannot say so, since 22.05 exports that as SLURM_JOB_QOS. The note
// also outlines the pool for `status`, `why` and `pause`, while the plugin tells of no policy.
#pragma once

#include "common/policy/policy.hpp"

namespace nodeslot {

std::string format_pool_note(const Pool& pool);

// Gives the account, mode, protect_after, order and partitions, the last in lower case.
// A pool with windows also gets its caps outside them, and one blank window.
Pool parse_pool_note(std::string_view note);

}  // namespace nodeslot
