// `order: runs`: tier, score, the run that needs least with ageing, and its larger jobs first.
// Overdue jobs go before that, the largest first, or it would wait behind a backlog of older small
// ones.
#include <queue>
#include <span>

#include "scheduler/ranking.hpp"

namespace nodeslot {
namespace {

// Neighbours that have the same key. A run's jobs mostly arrive together, so a long queue has far
// fewer stretches to sort than jobs.
template <class Key>
struct Stretch {
  Key key;
  uint32_t from = 0;
  uint32_t to = 0;
};

template <class KeyOf>
auto sorted_stretches(std::span<const Ranked> jobs, KeyOf key_of) {
  std::vector<Stretch<decltype(key_of(jobs.front()))>> stretches;
  for (uint32_t i = 0; i < jobs.size(); ++i) {
    const auto key = key_of(jobs[i]);
    if (stretches.empty() || stretches.back().key != key) stretches.push_back({key, i, i});
    ++stretches.back().to;
  }
  std::sort(stretches.begin(), stretches.end(),
            [](const auto& a, const auto& b) { return a.key < b.key; });
  return stretches;
}

// Keeps the order of one tier's jobs, except that none goes before one that arrived more than
// `limit` earlier.
void limit_overtaking(const Queue& queue, std::span<Ranked> tier, int64_t limit) {
  const auto arrivals =
      sorted_stretches(tier, [&](const Ranked& job) { return queue.waiters[job.waiter].since; });
  if (arrivals.back().key - arrivals.front().key <= limit) return;

  const std::vector<Ranked> preferred(tier.begin(), tier.end());
  std::vector<bool> placed(tier.size());
  using Places = std::pair<uint32_t, uint32_t>;
  std::priority_queue<Places, std::vector<Places>, std::greater<>> allowed;
  auto oldest = arrivals.begin();
  auto next = arrivals.begin();
  for (auto slot = tier.begin(); slot != tier.end(); allowed.pop()) {
    while (placed[oldest->from]) ++oldest;
    for (; next != arrivals.end() && next->key - oldest->key <= limit; ++next) {
      allowed.emplace(next->from, next->to);
    }
    const auto [from, to] = allowed.top();
    slot = std::copy(preferred.begin() + from, preferred.begin() + to, slot);
    placed[from] = true;
  }
}

}  // namespace

void order_by_run(const Queue& queue, Ranking& ranking) {
  std::vector<Ranked>& order = ranking.order;
  const double delay_per_node_second = kWorkWeight / std::max(queue.pool->size(), 1U);
  const bool uses_gates = queue.pool->uses_gates();
  for (Ranked& job : order)
    job.may_reserve = uses_gates && queue.waiters[job.waiter].may_be_protected;
  const auto turns = sorted_stretches(order, [&](const Ranked& job) {
    const Waiter& waiter = queue.waiters[job.waiter];
    const RunState& run = ranking.runs[job.run];
    return std::tuple(-int64_t{waiter.tier_priority}, -waiter.score,
                      job.is_overdue ? -int64_t{waiter.nodes} : 0,
                      run.first_submission +
                          static_cast<int64_t>(delay_per_node_second * run.waiting_node_seconds));
  });
  const std::vector<Ranked> unsorted = order;
  auto slot = order.begin();
  for (auto turn = turns.begin(); turn != turns.end();) {
    const auto first = slot;
    for (const auto key = turn->key; turn != turns.end() && turn->key == key; ++turn) {
      slot = std::copy(unsorted.begin() + turn->from, unsorted.begin() + turn->to, slot);
    }
    std::sort(first, slot, [&](const Ranked& a, const Ranked& b) {
      const Waiter& one = queue.waiters[a.waiter];
      const Waiter& other = queue.waiters[b.waiter];
      return one.nodes != other.nodes ? one.nodes > other.nodes : one.id < other.id;
    });
  }
  if (!queue.pool->protect_after) return;
  for (auto tier = order.begin(); tier != order.end();) {
    const auto end = std::find_if(tier, order.end(), [&](const Ranked& job) {
      return queue.waiters[job.waiter].tier_priority != queue.waiters[tier->waiter].tier_priority;
    });
    limit_overtaking(queue, {tier, end}, *queue.pool->protect_after);
    tier = end;
  }
}

}  // namespace nodeslot
