#include "cli/status/job_answer.hpp"

#include <fmt/core.h>

#include <utility>

#include "scheduler/forecast.hpp"

namespace nodeslot {
namespace {

Answer answer_for(const Job& job, const LivePools& live) {
  if (job.state == Job::State::ended)
    return {&job, {fmt::format("It has ended ({}).", job.state_name), ""}};
  if (job.state == Job::State::running) {
    return {&job,
            {job.het_id != 0 ? "It is running."
                             : fmt::format("It is running on {}.", counted(job.min_nodes, "node")),
             ""}};
  }
  for (const PoolStatus& pool : live.pools()) {
    for (size_t i = 0; i < pool.queue.size(); ++i) {
      const Job& other = *pool.queue[i].waiter.job;
      if (&other == &job || (job.het_id != 0 && other.het_id == job.het_id)) {
        return {&job, describe_wait(pool, i, live.snapshot().now), &pool, i};
      }
    }
  }
  return {
      &job,
      {fmt::format("No nodeslot cap applies to it. Slurm's reason for its wait is {}.", job.reason),
       ""}};
}

void add_estimates(std::vector<Answer>& answers, const LivePools& live) {
  std::map<const PoolStatus*, std::map<uint32_t, int64_t>> starts;
  for (Answer& answer : answers) {
    // Until one of the pool's jobs has ended, there is nothing to go by.
    if (answer.pool == nullptr || !answer.pool->estimates.knows_any()) continue;
    const auto [in_pool, fresh] = starts.try_emplace(answer.pool);
    if (fresh)
      in_pool->second =
          forecast_starts(answer.pool->tick.queue, answer.pool->estimates, live.snapshot().now);
    const auto start = in_pool->second.find(answer.pool->queue[answer.position].waiter.id);
    if (start == in_pool->second.end()) continue;
    answer.estimated_start = start->second;
    std::string& countdown = answer.text.countdown;
    countdown.append(countdown.empty() ? "" : " ")
        .append(describe_estimate(start->second - live.snapshot().now));
  }
}

}  // namespace

std::vector<const Job*> select_jobs(const Snapshot& snapshot,
                                    const std::function<bool(const Job&)>& is_wanted) {
  std::vector<const Job*> jobs;
  std::set<uint32_t> het_jobs;
  for (const Job& job : snapshot.jobs) {
    if (is_wanted(job)) jobs.push_back(&job);
  }
  std::sort(jobs.begin(), jobs.end(), [](const Job* a, const Job* b) { return a->id < b->id; });
  std::erase_if(jobs, [&](const Job* job) {
    return job->het_id != 0 && !het_jobs.insert(job->het_id).second;
  });
  return jobs;
}

std::vector<Answer> changed_answers(const std::vector<const Job*>& jobs, const LivePools& live,
                                    std::map<uint32_t, std::string>& said) {
  std::vector<Answer> news;
  for (const Job* job : jobs) {
    Answer answer = answer_for(*job, live);
    if (std::exchange(said[job->id], answer.text.facts) != answer.text.facts)
      news.push_back(std::move(answer));
  }
  add_estimates(news, live);
  return news;
}

}  // namespace nodeslot
