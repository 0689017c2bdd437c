#pragma once

#include <chrono>

#include "cli/slurm/enforced_limits.hpp"
#include "cli/slurm/pool_account.hpp"
#include "cli/status/plugin_activity.hpp"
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

  // By job id. Empty until one of the pool's jobs has ended, since there is nothing to go by.
  [[nodiscard]] std::map<uint32_t, int64_t> estimated_starts(const PoolStatus& pool) const;

 private:
  void learn_from_the_past(const std::set<std::string>& accounts);
  std::string pause_reason(const PoolAccount& account, const std::string& pool);

  std::map<std::string, std::string> pause_reasons_;  // by pool
  bool database_answers_ = false;
  bool has_history_ = false;
  std::map<std::string, Gate> gates_;
  Control control_;
  SilentPlugin silent_plugin_;
  std::chrono::steady_clock::time_point control_expires_;
  LimitReader limit_reader_;
  RecentJobs recent_;
  std::chrono::steady_clock::time_point gates_expire_;
  Snapshot snapshot_;
  std::vector<Pool> pools_;
  std::vector<PoolStatus> statuses_;
};

}  // namespace nodeslot
