#include "cli/status/live_pools.hpp"

#include <future>

#include "cli/slurm/controller.hpp"
#include "cli/slurm/enforced_limits.hpp"
#include "cli/slurm/plugin_probe.hpp"
#include "cli/slurm/sacctmgr.hpp"
#include "cli/status/find_pools.hpp"
#include "common/base/error.hpp"
#include "common/policy/pool_note.hpp"

namespace nodeslot {
namespace {

// The plugin knows, and answers on any host. Without its answer, a shut gate is the only sign.
Control load_control(const LocalConfig& config, const Snapshot& snapshot) {
  const auto plugin = probe_plugin(config);
  if (!plugin) return {.is_disabled = false, .is_watched = !snapshot.shut_gates.empty()};
  return {.is_disabled = !plugin->digest, .is_watched = plugin->watched_until >= snapshot.now};
}

}  // namespace

void LivePools::refresh() {
  const LocalConfig config = load_local_config();
  // Pools seldom change, and every waiting workflow may be following its job.
  std::future<decltype(gates_)> gates;
  if (const auto now = std::chrono::steady_clock::now(); now >= gates_expire_) {
    gates = std::async(std::launch::async, load_gates);
    gates_expire_ = now + std::chrono::minutes(1);
  }
  snapshot_ = load_snapshot();
  try {
    if (gates.valid()) gates_ = gates.get();
  } catch (const Error& error) {
    fmt::print(stderr, "nodeslot: {}; the caps shown are the last known\n", error.what());
  }
  std::set<std::string> accounts;
  for (const auto& [qos, gate] : gates_) accounts.insert(parse_pool_note(gate.note).account);
  EnforcedLimits enforced = limit_reader_.read(accounts);
  pools_ = enforced_pools(gates_, enforced, config.cluster, snapshot_.cluster);
  snapshot_.limits = std::move(enforced.limits);
  add_recorded_pools(pools_, snapshot_);
  if (const auto now = std::chrono::steady_clock::now(); now >= control_expires_ && !pools_.empty()) {
    control_ = load_control(config, snapshot_);
    control_expires_ = now + std::chrono::seconds(30);
  }
  recent_.add(snapshot_);
  statuses_ = statuses_of(pools_, snapshot_, recent_, control_);
}

}  // namespace nodeslot
