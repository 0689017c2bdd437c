// A tier's `qos:` block.
#pragma once

#include "common/io/fields.hpp"
#include "common/policy/qos_options.hpp"

namespace nodeslot {

// Refuses whatever would switch a cap off. Preempt holds tier names.
QosSettings read_qos_block(const Field& block, const Strings& tier_names);

// The whole of what the tier's QoS in this pool should be.
Qos qos_for(const Pool& pool, const Tier& tier);

// Whether `tier` preempts itself, directly or through others, which Slurm refuses.
bool preempts_itself(const std::vector<Tier>& tiers, const Tier& tier);

}  // namespace nodeslot
