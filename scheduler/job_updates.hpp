// Turns a pool's holds into the fewest changes to Slurm's jobs.
#pragma once

#include "scheduler/holds.hpp"

namespace nodeslot {

// `shut` has the QoS whose gates are or will be shut. The most urgent come first.
std::vector<JobUpdate> job_updates(const Policy& policy, const Queue& queue, const Holds& holds,
                                   const Strings& shut, int64_t now);

}  // namespace nodeslot
