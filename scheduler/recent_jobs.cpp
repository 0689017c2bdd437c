#include "scheduler/recent_jobs.hpp"

namespace nodeslot {
namespace {

constexpr size_t kMaxRecentJobs = 20'000;

}  // namespace

void RecentJobs::add(const Snapshot& snapshot) {
  for (const Job& job : snapshot.jobs) {
    if (job.state != Job::State::ended || !job.has_started || was_cut_short(job.state_name) ||
        jobs_.contains({job.end_time, job.id})) {
      continue;
    }
    if (const auto record = job.record()) {
      jobs_[{job.end_time, job.id}] = {
          record->pool, origin_of(record->identity, job.uid, job.submission_id()), job.min_nodes,
          record->submit_time, job.end_time - job.start_time};
    }
  }
  while (jobs_.size() > kMaxRecentJobs) jobs_.erase(jobs_.begin());
}

void RecentJobs::add(const std::vector<Stay>& stays) {
  for (const Stay& stay : stays) {
    if (stay.start_time == 0 || stay.end_time == 0 || !stay.record || was_cut_short(stay.state))
      continue;
    const Record& record = *stay.record;
    jobs_.try_emplace({stay.end_time, stay.job},
                      Ended{record.pool, origin_of(record.identity, stay.uid, stay.job),
                            static_cast<uint32_t>(stay.nodes.size()), record.submit_time,
                            stay.end_time - stay.start_time});
  }
}

bool RecentJobs::has_any_of(std::string_view pool) const {
  return std::any_of(jobs_.begin(), jobs_.end(),
                     [&](const auto& job) { return job.second.pool == pool; });
}

Estimates RecentJobs::estimates_for(std::string_view pool) const {
  Estimates estimates;
  for (const auto& [key, job] : jobs_) {
    if (job.pool == pool) estimates.learn(job.origin, job.nodes, job.submit_time, job.seconds);
  }
  return estimates;
}

}  // namespace nodeslot
