#include "cli/status/live_pools.hpp"

#include <future>

#include "cli/slurm/controller.hpp"
#include "cli/slurm/enforced_limits.hpp"
#include "cli/slurm/sacctmgr.hpp"
#include "cli/status/find_pools.hpp"
#include "common/base/error.hpp"
#include "common/policy/pool_note.hpp"

namespace nodeslot {

void LivePools::refresh() {
  const std::string cluster = load_local_config().cluster;
  // Pools seldom change, and every waiting workflow may be following its job.
  std::future<decltype(accounting_.gates)> gates;
  if (const auto now = std::chrono::steady_clock::now(); now >= gates_expire_) {
    gates = std::async(std::launch::async, load_gates);
    gates_expire_ = now + std::chrono::minutes(1);
  }
  snapshot_ = load_snapshot();
  try {
    if (gates.valid()) accounting_.gates = gates.get();
  } catch (const Error& error) {
    fmt::print(stderr, "nodeslot: {}; the caps shown are the last known\n", error.what());
  }
  std::set<std::string> accounts;
  for (const auto& [qos, gate] : accounting_.gates)
    accounts.insert(parse_pool_note(gate.note).account);
  load_enforced_limits({accounts.begin(), accounts.end()}, accounting_);
  limits_ = enforced_pools(accounting_, cluster, snapshot_.cluster);
  add_recorded_pools(limits_, snapshot_);
  statuses_ = statuses_of(limits_, snapshot_);
}

}  // namespace nodeslot
