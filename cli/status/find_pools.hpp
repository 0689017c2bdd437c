// Which pools a cluster has, for hosts that cannot read the active policy.
#pragma once

#include "scheduler/accounting.hpp"
#include "scheduler/pool_queue.hpp"

namespace nodeslot {

// The enforced pools, with the caps that Slurm holds now.
std::vector<PoolLimits> enforced_pools(const Accounting& accounting, std::string_view cluster_name,
                                       const Cluster& cluster);
std::vector<PoolLimits> enforced_pools(const Policy& policy);

// Adds the pools that only the jobs' records tell of, such as observed ones, with the caps of the
// latest record. Their jobs take, in the snapshot, the account and QoS by which PoolQueue finds
// them.
void add_recorded_pools(std::vector<PoolLimits>& pools, Snapshot& snapshot);

}  // namespace nodeslot
