// `order: jobs`: Slurm's order, but in each tier the jobs that have waited too long go first.
#include "scheduler/ranking.hpp"

namespace nodeslot {
namespace {

// The jobs that could take a job's room: those of its tier and the tiers below.
struct Rivals {
  uint32_t smallest = UINT32_MAX;              // of those that wait or run
  std::map<uint32_t, int64_t> latest_arrival;  // of those that started, by size
};

Rivals rivals_of(const Queue& queue, uint32_t tier_priority) {
  Rivals rivals;
  for (const Waiter& waiter : queue.waiters) {
    if (waiter.tier_priority > tier_priority || waiter.obstacle != Obstacle::none) continue;
    rivals.smallest = std::min(rivals.smallest, waiter.nodes);
  }
  for (const auto* jobs : {&queue.running, &queue.ended}) {
    for (const Started& job : *jobs) {
      if (queue.pool->tiers[job.tier].priority > tier_priority) continue;
      const uint32_t nodes = queue.model().demands[job.demand].parts.front().nodes;
      if (jobs == &queue.running && !job.is_het) rivals.smallest = std::min(rivals.smallest, nodes);
      int64_t& latest = rivals.latest_arrival[nodes];
      latest = std::max(latest, job.submit_time);
    }
  }
  return rivals;
}

enum class Urgency : uint8_t { starved, overdue, none };

// Age alone cannot decide: a large job would wait behind a whole backlog of older small ones.
Urgency urgency_of(const Waiter& waiter, const Rivals& rivals, int64_t protect_after) {
  if (rivals.smallest < waiter.nodes) return Urgency::starved;
  bool overtaken = false;
  for (const auto& [nodes, arrival] : rivals.latest_arrival) {
    // So that a stream of starved large jobs cannot starve the small ones in turn.
    if (nodes > waiter.nodes && arrival > waiter.since + protect_after) return Urgency::starved;
    overtaken = overtaken || arrival > waiter.since;
  }
  return overtaken || waiter.nodes > 1 ? Urgency::overdue : Urgency::none;
}

}  // namespace

void order_by_job(const Queue& queue, Ranking& ranking) {
  std::map<uint32_t, Rivals> rivals;
  std::vector<std::tuple<int64_t, Urgency, int64_t, uint32_t>> keys(queue.waiters.size());
  for (Ranked& job : ranking.order) {
    const Waiter& waiter = queue.waiters[job.waiter];
    Urgency urgency = Urgency::none;
    if (job.is_overdue && waiter.may_be_protected && queue.pool->uses_gates()) {
      const auto [at, fresh] = rivals.try_emplace(waiter.tier_priority);
      if (fresh) at->second = rivals_of(queue, waiter.tier_priority);
      urgency = waiter.is_bumped
                    ? Urgency::starved
                    : urgency_of(waiter, at->second, queue.pool->protect_after.value_or(0));
    }
    job.may_reserve = urgency != Urgency::none;
    keys[job.waiter] = {-int64_t{waiter.tier_priority}, urgency,
                        job.may_reserve ? waiter.since : -waiter.priority, waiter.id};
  }
  std::ranges::sort(ranking.order, {}, [&](const Ranked& job) { return keys[job.waiter]; });
}

}  // namespace nodeslot
