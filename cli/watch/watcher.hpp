// One tick of `nodeslot watch`: read Slurm, plan each pool, and make Slurm follow.
#pragma once

#include <future>

#include "cli/slurm/enforced_limits.hpp"
#include "cli/slurm/snapshot_reader.hpp"
#include "cli/state_folder.hpp"
#include "cli/status/plugin_activity.hpp"
#include "cli/watch/watch_log.hpp"
#include "cli/watch/window_keeper.hpp"
#include "scheduler/operations.hpp"
#include "scheduler/recent_jobs.hpp"

namespace nodeslot {

class Watcher {
 public:
  Watcher(double interval, std::string metrics_file);

  // Returns whether all went well.
  bool tick();

  // Leaves the gates shut for just long enough for a restart.
  void stop();

 private:
  bool look_after_pools(Snapshot& snapshot);
  void learn_from_the_past(const std::set<std::string>& accounts, int64_t now);
  bool look_after(const Pool& pool, const Snapshot& snapshot);
  bool carry_out(const Pool& pool, const std::vector<JobChange>& changes, int64_t now);
  void write_metrics(Snapshot& snapshot);

  Pace pace_;
  std::string metrics_file_;
  StateFolder state_;
  uint64_t queue_depth_;
  WindowKeeper windows_;
  WatchLog log_;
  SnapshotReader slurm_;
  LimitReader limits_;
  RecentJobs recent_;
  std::future<std::vector<Stay>> history_;
  int64_t next_history_read_ = 0;
  std::optional<Policy> policy_;
  // Jobs that Slurm would not update, and until when no room is kept for them.
  std::map<uint32_t, int64_t> refused_until_;
  int64_t heartbeat_until_ = 0;
  SilentPlugin silent_plugin_;
  bool has_plugin_ = true;
  int64_t next_probe_ = 0;
};

}  // namespace nodeslot
