#include "scheduler/ranking.hpp"

#include <memory_resource>
#include <queue>
#include <span>

namespace nodeslot {
namespace {

// A run ranks as if it had come later by this many times the time that it needs of the whole pool.
// More favours small runs; less is nearer to the order of arrival.
constexpr double kWorkWeight = 20;

struct RunState {
  RunProgress progress;
  int64_t first_submission = INT64_MAX;
  double waiting_node_seconds = 0;
};

// A run's jobs mostly stand together in the queue, so the last lookup is kept.
class RunTable {
 public:
  RunState& operator[](uint64_t run) {
    if (last_ == nullptr || run != last_run_) last_ = &runs_[last_run_ = run];
    return *last_;
  }

 private:
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_map<uint64_t, RunState> runs_{256, &memory_};
  uint64_t last_run_ = 0;
  RunState* last_ = nullptr;
};

void estimate_running(const Queue& queue, const Estimates& estimates, int64_t now, RunTable& runs,
                      Ranking& ranking) {
  for (const Started& job : queue.running) {
    RunState& run = runs[job.origin.run];
    const int64_t age = now - job.start_time;
    run.progress = {run.progress.jobs + 1, run.progress.summed_age + age,
                    std::max(run.progress.greatest_age, age)};
    run.first_submission = std::min(run.first_submission, job.submit_time);
  }
  for (const Started& job : queue.running) {
    const int64_t length = estimates.length(job.origin, static_cast<uint32_t>(job.nodes.size()),
                                            runs[job.origin.run].progress);
    const int64_t latest = job.start_time + queue.model().demands[job.demand].time_limit;
    ranking.expected_ends.push_back(
        std::max(std::min(now + time_left(length, now - job.start_time), latest), now));
  }
}

void estimate_waiting(const Queue& queue, const Estimates& estimates, int64_t now, RunTable& runs,
                      Ranking& ranking) {
  const auto protect_after = queue.pool->protect_after;
  ranking.order.reserve(queue.waiters.size());
  for (uint32_t i = 0; i < queue.waiters.size(); ++i) {
    const Waiter& waiter = queue.waiters[i];
    if (!waiter.is_asking()) continue;
    RunState& run = runs[waiter.origin.run];
    const int64_t length = std::min(estimates.length(waiter.origin, waiter.nodes, run.progress),
                                    queue.model().demands[waiter.demand].time_limit);
    ranking.order.push_back(
        {i, length, false,
         waiter.is_bumped || (protect_after && now - waiter.since >= *protect_after)});
    if (run.waiting_node_seconds == 0) {
      run.first_submission = std::min(
          run.first_submission, estimates.first_submission(waiter.origin.run).value_or(INT64_MAX));
    }
    run.first_submission = std::min(run.first_submission, waiter.since);
    run.waiting_node_seconds += static_cast<double>(length) * waiter.nodes * waiter.tasks;
  }
}

// What the jobs of one tier and the tiers below it have done, which is all that can wrong a job.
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

// Sorts by a key that is worked out once for each job.
template <class KeyOf>
void sort_by(std::vector<Ranked>& order, KeyOf key_of) {
  using Keyed = std::pair<decltype(key_of(order.front())), Ranked>;
  std::vector<Keyed> keyed;
  keyed.reserve(order.size());
  for (Ranked& job : order) {
    auto key = key_of(job);
    keyed.emplace_back(key, job);
  }
  std::sort(keyed.begin(), keyed.end(),
            [](const Keyed& a, const Keyed& b) { return a.first < b.first; });
  std::transform(keyed.begin(), keyed.end(), order.begin(),
                 [](const Keyed& one) { return one.second; });
}

// `order: jobs`: Slurm's order, but in each tier the jobs that have waited too long go first.
void order_by_job(const Queue& queue, std::vector<Ranked>& order) {
  std::map<uint32_t, Rivals> rivals;
  sort_by(order, [&](Ranked& job) {
    const Waiter& waiter = queue.waiters[job.waiter];
    Urgency urgency = Urgency::none;
    if (job.is_overdue && waiter.may_be_protected && !waiter.is_bumped) {
      const auto [at, fresh] = rivals.try_emplace(waiter.tier_priority);
      if (fresh) at->second = rivals_of(queue, waiter.tier_priority);
      urgency = urgency_of(waiter, at->second, queue.pool->protect_after.value_or(0));
    }
    if (waiter.is_bumped && waiter.may_be_protected && queue.pool->uses_gates())
      urgency = Urgency::starved;
    job.may_reserve = urgency != Urgency::none;
    return std::tuple(-int64_t{waiter.tier_priority}, urgency,
                      job.may_reserve ? waiter.since : -waiter.priority, waiter.id);
  });
}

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

// `order: runs`: tier, score, the run that needs least with ageing, and its larger jobs first.
// Overdue jobs go before that, the largest first, or it would wait behind a backlog of older small
// ones.
void order_by_run(const Queue& queue, RunTable& runs, std::vector<Ranked>& order) {
  const double delay_per_node_second = kWorkWeight / std::max(queue.pool->size(), 1U);
  const bool uses_gates = queue.pool->uses_gates();
  for (Ranked& job : order)
    job.may_reserve = uses_gates && queue.waiters[job.waiter].may_be_protected;
  const auto turns = sorted_stretches(order, [&](const Ranked& job) {
    const Waiter& waiter = queue.waiters[job.waiter];
    const RunState& run = runs[waiter.origin.run];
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

}  // namespace

Ranking rank(const Queue& queue, const Estimates& estimates, int64_t now) {
  Ranking ranking;
  RunTable runs;
  estimate_running(queue, estimates, now, runs, ranking);
  estimate_waiting(queue, estimates, now, runs, ranking);
  if (!queue.is_watched || !queue.pool->enforced()) {
    sort_by(ranking.order, [&](const Ranked& job) {
      return std::pair(-queue.waiters[job.waiter].priority, queue.waiters[job.waiter].id);
    });
  } else if (queue.pool->order == Order::runs) {
    order_by_run(queue, runs, ranking.order);
  } else {
    order_by_job(queue, ranking.order);
  }
  return ranking;
}

}  // namespace nodeslot
