// `order: runs`. docs/waiting.md has the rules in words.
#include <queue>
#include <span>
#include <utility>

#include "scheduler/ranking.hpp"
#include "scheduler/shares.hpp"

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

// Tier and score; overdue jobs, the largest first, or it would wait behind a backlog of older small
// ones; urgent jobs; the run that needs least, with ageing; and its larger jobs first.
void sort_by_rank(const Queue& queue, Ranking& ranking) {
  std::vector<Ranked>& order = ranking.order;
  const double delay_per_node_second = kWorkWeight / std::max(queue.pool->size(), 1U);
  const auto turns = sorted_stretches(order, [&](const Ranked& job) {
    const Waiter& waiter = queue.waiters[job.waiter];
    const RunState& run = ranking.runs[job.run];
    return std::tuple(
        -int64_t{waiter.tier_priority}, -waiter.score, job.is_overdue ? -int64_t{waiter.nodes} : 0,
        !job.is_urgent,
        run.first_submission + static_cast<int64_t>(delay_per_node_second * run.work));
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
}

// Calls `action` with each span of neighbours that have the same key.
template <class KeyOf, class Action>
void for_each_group(const Queue& queue, std::vector<Ranked>& order, KeyOf key_of, Action action) {
  for (auto first = order.begin(); first != order.end();) {
    const auto end = std::find_if(first, order.end(), [&](const Ranked& job) {
      return key_of(queue.waiters[job.waiter]) != key_of(queue.waiters[first->waiter]);
    });
    action(std::span<Ranked>(std::exchange(first, end), end));
  }
}

// In each tier and score, the jobs that their repository's share has room for move to the front.
void put_shares_first(const Queue& queue, std::vector<Ranked>& order) {
  auto uses = repository_uses(queue);
  for (Ranked& job : order) {
    const Waiter& waiter = queue.waiters[job.waiter];
    if (waiter.obstacle != Obstacle::none) continue;
    RepositoryUse& use = uses[waiter.origin.repository];
    job.is_past_share = use.running >= use.share && !job.is_overdue;
    use.running += queue.model().nodes_worth(waiter.demand) * waiter.tasks;
  }
  for_each_group(
      queue, order,
      [](const Waiter& waiter) { return std::pair(waiter.tier_priority, waiter.score); },
      [](std::span<Ranked> group) {
        std::stable_partition(group.begin(), group.end(),
                              [](const Ranked& job) { return !job.is_past_share; });
      });
}

// A sweep looks like a small run at first, so it leaves alone the room that is kept for an equal.
void defer_arriving_runs(const Queue& queue, Ranking& ranking, int64_t now) {
  const auto is_arriving = [&](const Ranked& job) {
    return now - ranking.runs[job.run].last_submission < kSubmissionGap &&
           now - queue.waiters[job.waiter].since < kLongestSubmission;
  };
  const auto kept = std::ranges::find_if(ranking.order, [&](const Ranked& job) {
    const Waiter& waiter = queue.waiters[job.waiter];
    return waiter.is_let_through && waiter.obstacle == Obstacle::none && !is_arriving(job);
  });
  for (auto job = ranking.order.begin(); kept != ranking.order.end() && job != ranking.order.end();
       ++job) {
    const Waiter& waiter = queue.waiters[job->waiter];
    if (is_arriving(*job) && waiter.may_be_held && !waiter.is_let_through &&
        waiter.is_equal_to(queue.waiters[kept->waiter]))
      job->defers_to = kept->waiter;
  }
}

}  // namespace

void order_by_run(const Queue& queue, Ranking& ranking, int64_t now) {
  const Pool& pool = *queue.pool;
  for (Ranked& job : ranking.order) {
    const Waiter& waiter = queue.waiters[job.waiter];
    const RunState& run = ranking.runs[job.run];
    job.may_reserve = waiter.may_be_protected;
    // To hurry a run that is lost already would only lose others.
    job.is_urgent = now >= waiter.after(kUrgentAfter) &&
                    now + static_cast<int64_t>(run.work / queue.cap) + run.longest <= run.deadline;
  }
  sort_by_rank(queue, ranking);
  defer_arriving_runs(queue, ranking, now);
  if (pool.shares) put_shares_first(queue, ranking.order);
  if (!pool.protect_after) return;
  for_each_group(
      queue, ranking.order, [](const Waiter& waiter) { return waiter.tier_priority; },
      [&](std::span<Ranked> tier) { limit_overtaking(queue, tier, *pool.protect_after); });
}

}  // namespace nodeslot
