#include "scheduler/ranking.hpp"

#include <memory_resource>

namespace nodeslot {
namespace {

// A run's jobs mostly stand together in the queue, so the last lookup is kept.
class RunIndex {
 public:
  RunIndex(std::vector<RunState>& runs, const Estimates& estimates)
      : runs_(runs), estimates_(estimates) {}

  uint32_t operator()(uint64_t run) {
    if (!runs_.empty() && run == last_.first) return last_.second;
    const auto [at, fresh] = places_.try_emplace(run, runs_.size());
    if (fresh) runs_.push_back({{}, estimates_.first_submission(run)});
    return (last_ = *at).second;
  }

 private:
  std::vector<RunState>& runs_;
  const Estimates& estimates_;
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_map<uint64_t, uint32_t> places_{256, &memory_};
  std::pair<uint64_t, uint32_t> last_;
};

void estimate_running(const Queue& queue, const Estimates& estimates, int64_t now, RunIndex& index,
                      Ranking& ranking) {
  for (const Started& job : queue.running) {
    RunState& run = ranking.runs[index(job.origin.run)];
    const int64_t age = now - job.start_time;
    run.progress = {run.progress.jobs + 1, run.progress.summed_age + age,
                    std::max(run.progress.greatest_age, age)};
    run.first_submission = std::min(run.first_submission, job.submit_time);
  }
  for (const Started& job : queue.running) {
    const int64_t length = estimates.length(job.origin, static_cast<uint32_t>(job.nodes.size()),
                                            ranking.runs[index(job.origin.run)].progress);
    const int64_t latest = job.start_time + queue.model().demands[job.demand].time_limit;
    ranking.expected_ends.push_back(
        std::max(std::min(now + time_left(length, now - job.start_time), latest), now));
  }
}

void estimate_waiting(const Queue& queue, const Estimates& estimates, int64_t now, RunIndex& index,
                      Ranking& ranking) {
  const auto protect_after = queue.pool->protect_after;
  ranking.order.reserve(queue.waiters.size());
  for (uint32_t i = 0; i < queue.waiters.size(); ++i) {
    const Waiter& waiter = queue.waiters[i];
    if (!waiter.is_asking()) continue;
    Ranked& job = ranking.order.emplace_back(Ranked{i, index(waiter.origin.run)});
    RunState& run = ranking.runs[job.run];
    job.length = std::min(estimates.length(waiter.origin, waiter.nodes, run.progress),
                          queue.model().demands[waiter.demand].time_limit);
    job.is_overdue = waiter.is_bumped || (protect_after && now - waiter.since >= *protect_after);
    run.first_submission = std::min(run.first_submission, waiter.since);
    run.waiting_node_seconds += static_cast<double>(job.length) * waiter.nodes * waiter.tasks;
  }
}

}  // namespace

Ranking rank(const Queue& queue, const Estimates& estimates, int64_t now) {
  Ranking ranking;
  RunIndex index(ranking.runs, estimates);
  estimate_running(queue, estimates, now, index, ranking);
  estimate_waiting(queue, estimates, now, index, ranking);
  if (!queue.is_watched) {
    std::ranges::sort(ranking.order, is_ahead_in_slurm, [&](const Ranked& job) -> const Waiter& {
      return queue.waiters[job.waiter];
    });
  } else {
    (queue.pool->order == Order::runs ? order_by_run : order_by_job)(queue, ranking);
  }
  return ranking;
}

}  // namespace nodeslot
