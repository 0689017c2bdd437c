#include "cli/status/pool_status.hpp"

#include <array>

#include "common/policy/gate.hpp"
#include "scheduler/protection.hpp"

namespace nodeslot {
namespace {

size_t tier_index(const PoolStatus& pool, std::string_view qos) {
  const auto is_it = [&](const TierStatus& tier) { return tier.qos == qos; };
  return static_cast<size_t>(std::find_if(pool.tiers.begin(), pool.tiers.end(), is_it) -
                             pool.tiers.begin());
}

// Points the wait at the tier that falls furthest short of the job, and gives that shortfall.
template <class Room>
int64_t tier_shortfall(const PoolStatus& pool, Wait& wait, Room room) {
  int64_t worst = 0;
  for (const auto& [qos, nodes] : wait.waiter.nodes_by_qos) {
    const size_t index = tier_index(pool, qos);
    const int64_t missing = int64_t{nodes} - room(pool.tiers[index].usage);
    if (missing <= worst) continue;
    worst = missing;
    wait.tier = index;
  }
  return worst;
}

Cause find_cause(const PoolStatus& pool, Wait& wait) {
  const Waiter& waiter = wait.waiter;
  switch (waiter.obstacle) {
    case Obstacle::held: return Cause::held;
    case Obstacle::dependency: return Cause::dependency;
    case Obstacle::not_due: return Cause::begin_time;
    case Obstacle::over_pool_cap: return Cause::over_pool_cap;
    case Obstacle::over_tier_cap:
      tier_shortfall(pool, wait, [](const Usage& usage) { return usage.cap.value_or(UINT32_MAX); });
      return Cause::over_tier_cap;
    case Obstacle::partition_down: return Cause::partition_down;
    case Obstacle::too_few_nodes: return Cause::nodes_down;
    case Obstacle::other: return Cause::slurm_limit;
    case Obstacle::none: break;
  }
  if (pool.tiers[wait.tier].gate_closed) {
    if (has_gate(waiter.job->licences)) return Cause::gate;
    wait.is_protected = true;
  }
  if (pool.limits->mode == Mode::enforce) {
    const int64_t in_pool = int64_t{waiter.nodes} - pool.usage.free();
    const int64_t in_tier =
        tier_shortfall(pool, wait, [](const Usage& usage) { return usage.free(); });
    if (in_tier > std::max<int64_t>(in_pool, 0)) return Cause::tier_cap;
    if (in_pool > 0) return Cause::pool_full;
  }
  // A limit on something other than nodes, such as a tier's MaxJobs.
  const std::string& reason = waiter.job->reason;
  if ((reason.starts_with("QOS") || reason.starts_with("Assoc") || reason.starts_with("Max")) &&
      reason.find("Node") == std::string::npos) {
    return Cause::slurm_limit;
  }
  return waiter.nodes > pool.idle || reason == "Resources" ? Cause::nodes_busy : Cause::scheduler;
}

void count_wait(const Waiter& waiter, int64_t now, Usage& usage) {
  ++usage.waiting;
  usage.nodes_waiting += waiter.nodes;
  if (waiter.obstacle == Obstacle::none)
    usage.oldest_wait = std::max(usage.oldest_wait, now - waiter.since);
}

PoolStatus status_of(const PoolLimits& limits, const Snapshot& snapshot) {
  PoolQueue queue(limits, snapshot);
  PoolStatus pool;
  pool.limits = &limits;
  pool.usage = {static_cast<uint32_t>(queue.used.size()), limits.cap};
  pool.nodes = static_cast<uint32_t>(queue.nodes.size());
  pool.down = pool.nodes - queue.up;
  pool.idle = queue.idle;
  const Strings closed = closed_gates(snapshot, limits.name);
  for (const auto& [qos, tier] : limits.tiers) {
    pool.tiers.push_back(
        {tier.name, qos, tier.priority, {queue.used_by(qos), tier.cap}, contains(closed, qos)});
  }
  std::stable_sort(pool.tiers.begin(), pool.tiers.end(),
                   [](const auto& a, const auto& b) { return a.priority > b.priority; });
  for (const Job* job : queue.started) {
    if (job->state != Job::State::running) continue;
    ++pool.usage.running;
    ++pool.tiers[tier_index(pool, job->qos)].usage.running;
  }

  std::array<std::vector<Wait>, 3> groups;  // free to start, behind a gate, unable to start
  for (Waiter& waiter : queue.waiters) {
    const size_t tier = tier_index(pool, waiter.job->qos);
    count_wait(waiter, snapshot.now, pool.usage);
    count_wait(waiter, snapshot.now, pool.tiers[tier].usage);
    Wait wait{.waiter = std::move(waiter), .tier = tier};
    wait.cause = find_cause(pool, wait);
    const size_t group = wait.waiter.obstacle != Obstacle::none ? 2
                         : wait.cause == Cause::gate            ? 1
                                                                : 0;
    groups.at(group).push_back(std::move(wait));
  }
  for (auto& group : groups) std::move(group.begin(), group.end(), std::back_inserter(pool.queue));
  return pool;
}

}  // namespace

std::string_view cause_name(Cause cause) {
  constexpr std::array kNames = {"held",          "dependency",     "begin-time", "over-pool-cap",
                                 "over-tier-cap", "partition-down", "nodes-down", "slurm-limit",
                                 "gate",          "tier-cap",       "pool-full",  "nodes-busy",
                                 "scheduler"};
  return kNames.at(static_cast<size_t>(cause));
}

std::vector<PoolStatus> statuses_of(const std::vector<PoolLimits>& pools,
                                    const Snapshot& snapshot) {
  std::vector<PoolStatus> all;
  all.reserve(pools.size());
  for (const PoolLimits& pool : pools) all.push_back(status_of(pool, snapshot));
  return all;
}

}  // namespace nodeslot
