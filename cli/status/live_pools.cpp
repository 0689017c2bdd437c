#include "cli/status/live_pools.hpp"

#include <future>

#include "cli/slurm/controller.hpp"
#include "cli/slurm/enforced_limits.hpp"
#include "cli/slurm/past_jobs.hpp"
#include "cli/slurm/plugin_probe.hpp"
#include "cli/slurm/sacctmgr.hpp"
#include "cli/status/find_pools.hpp"
#include "common/base/error.hpp"
#include "common/policy/pause_note.hpp"
#include "scheduler/forecast.hpp"

namespace nodeslot {
namespace {

// The plugin knows, and answers on any host. Without its answer, a shut gate is the only sign.
Control load_control(const LocalConfig& config, const Snapshot& snapshot, SilentPlugin& silent) {
  const auto plugin = probe_plugin(config);
  if (!plugin)
    return {.is_disabled = false,
            .is_watched = !snapshot.shut_gates.empty(),
            .has_plugin = silent.is_active(snapshot.jobs)};
  return {.is_disabled = !plugin->digest, .is_watched = plugin->watched_until >= snapshot.now};
}

}  // namespace

void LivePools::learn_from_the_past(const std::set<std::string>& accounts) {
  const auto waits_in = [&](const Pool& pool) {
    return pool.order == Order::runs &&
           std::any_of(snapshot_.jobs.begin(), snapshot_.jobs.end(), [&](const Job& job) {
             return job.state == Job::State::pending && job.account == pool.account;
           });
  };
  if (std::none_of(pools_.begin(), pools_.end(), waits_in)) return;
  has_history_ = true;
  try {
    recent_.add(load_recent_stays(accounts, snapshot_.now));
  } catch (const Error& error) {
    fmt::print(stderr, "nodeslot: {}; the order shown may not be the watcher's\n", error.what());
  }
}

std::string LivePools::pause_reason(const PoolAccount& account, const std::string& pool) {
  const auto [known, fresh] = pause_reasons_.try_emplace(pool);
  try {
    if (fresh)
      known->second =
          read_pause_note(account.description(), account.cluster).value_or(PauseNote{}).reason;
  } catch (const Error& error) {
    fmt::print(stderr, "nodeslot: {}; the reason for the pause is not shown\n", error.what());
  }
  return known->second;
}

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
    if (gates.valid()) {
      gates_ = gates.get();
      database_answers_ = true;
    }
  } catch (const Error& error) {
    fmt::print(stderr, "nodeslot: {}; the caps shown are the last known\n", error.what());
  }
  const std::set<std::string> accounts = noted_accounts(gates_);
  EnforcedLimits enforced = limit_reader_.read(accounts);
  pools_ = enforced_pools(gates_, enforced, config.cluster, snapshot_.cluster);
  snapshot_.limits = std::move(enforced.limits);
  add_recorded_pools(pools_, snapshot_);
  if (const auto now = std::chrono::steady_clock::now();
      now >= control_expires_ && !pools_.empty()) {
    control_ = load_control(config, snapshot_, silent_plugin_);
    control_expires_ = now + std::chrono::seconds(30);
  }
  recent_.add(snapshot_);
  if (database_answers_ && !has_history_) learn_from_the_past(accounts);
  statuses_ = statuses_of(pools_, snapshot_, recent_, control_);
  for (PoolStatus& status : statuses_) {
    if (!status.is_paused) pause_reasons_.erase(status.pool->name);
    if (status.is_paused && database_answers_)
      status.pause_reason = pause_reason({status.pool->account, config.cluster}, status.pool->name);
  }
}

std::map<uint32_t, int64_t> LivePools::estimated_starts(const PoolStatus& pool) const {
  if (!recent_.has_any_of(pool.pool->name)) return {};
  Queue queue = make_queue(*pool.pool, snapshot_);
  queue.is_watched = control_.is_watched && !control_.is_disabled;
  return forecast_starts(std::move(queue), recent_.estimates_for(pool.pool->name), snapshot_.now);
}

}  // namespace nodeslot
