#include "cli/status/live_pools.hpp"

#include <future>

#include "cli/slurm/controller.hpp"
#include "cli/slurm/sacctmgr.hpp"
#include "cli/status/find_pools.hpp"
#include "common/error.hpp"

namespace nodeslot {

void LivePools::refresh() {
  const std::string cluster = load_local_config().cluster;
  // Caps seldom change, and every waiting workflow may be following its job.
  std::future<Accounting> accounting;
  if (const auto now = std::chrono::steady_clock::now(); now >= accounting_expires_) {
    accounting = std::async(std::launch::async, load_limits, cluster);
    accounting_expires_ = now + std::chrono::minutes(1);
  }
  snapshot_ = load_snapshot();
  try {
    if (accounting.valid()) accounting_ = accounting.get();
  } catch (const Error& error) {
    fmt::print(stderr, "nodeslot: {}; the caps shown are the last known\n", error.what());
  }
  limits_ = enforced_pools(accounting_, cluster, snapshot_.cluster);
  add_recorded_pools(limits_, snapshot_);
  statuses_ = statuses_of(limits_, snapshot_);
}

}  // namespace nodeslot
