#pragma once

#include <chrono>

#include "cli/status/pool_status.hpp"
#include "scheduler/accounting.hpp"

namespace nodeslot {

// The pools as any user on a login node can see them.
class LivePools {
 public:
  // Throws Error if slurmctld is down. Without slurmdbd it warns, and goes by the jobs' records.
  void refresh();

  [[nodiscard]] const Snapshot& snapshot() const { return snapshot_; }
  [[nodiscard]] const std::vector<PoolStatus>& pools() const { return statuses_; }

 private:
  Accounting accounting_;
  std::chrono::steady_clock::time_point gates_expire_;
  Snapshot snapshot_;
  std::vector<PoolLimits> limits_;
  std::vector<PoolStatus> statuses_;
};

}  // namespace nodeslot
