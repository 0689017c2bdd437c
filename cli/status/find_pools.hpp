// Which pools a cluster has, for hosts that cannot read the active policy.
#pragma once

#include "cli/slurm/enforced_limits.hpp"
#include "scheduler/accounting.hpp"
#include "scheduler/snapshot.hpp"

namespace nodeslot {

// The accounts that the gates' notes name.
std::set<std::string> noted_accounts(const std::map<std::string, Gate>& gates);

// The enforced pools, with the caps that Slurm holds, or would outside a window.
// Their tiers have no conditions.
std::vector<Pool> enforced_pools(const std::map<std::string, Gate>& gates,
                                 const EnforcedLimits& enforced, std::string_view cluster_name,
                                 const Cluster& cluster);
std::vector<Pool> enforced_pools(const Policy& policy);

// Adds the pools that only the jobs' records tell of, such as observed ones, with the caps of the
// latest record. Their jobs take, in the snapshot, the account and QoS by which the planner finds
// them. Returns whether there were any.
bool add_recorded_pools(std::vector<Pool>& pools, Snapshot& snapshot);

}  // namespace nodeslot
