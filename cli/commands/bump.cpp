#include <ctime>

#include "cli/commands/commands.hpp"
#include "cli/slurm/actions.hpp"
#include "cli/slurm/jobs.hpp"
#include "common/base/error.hpp"
#include "scheduler/queue.hpp"

namespace nodeslot {
namespace {

bool is_named_by(const Job& job, const BumpOptions& options) {
  if (options.run.empty()) {
    return job.label == options.job || std::to_string(job.id) == options.job ||
           std::to_string(job.submission_id()) == options.job;
  }
  const auto record = job.record();
  return record && record->identity[Claim::run_id] == options.run;
}

void bump_job(const Job& job) {
  JobUpdate update{.job = job.id, .licences = std::nullopt, .site_factor = kBumpedSiteFactor};
  // The watcher may be down, and then nothing else would bring a parked job back in time.
  if (const int64_t now = std::time(nullptr);
      job.eligible_time > now &&
      job.eligible_time == read_watch_note(job.admin_comment).parked_until) {
    update.begin_time = now;
  }
  try {
    update_job(update);
  } catch (const Error& error) {
    fail("{}; bump is for root, SlurmUser and Slurm's operators", error.what());
  }
}

}  // namespace

int run_bump(const BumpOptions& options) {
  if (options.job.empty() == options.run.empty()) fail("name a job, or a workflow run with --run");
  const std::string what =
      options.run.empty() ? "job " + quote(options.job) : "job of run " + quote(options.run);
  std::vector<Job> jobs = load_jobs();
  std::erase_if(jobs, [&](const Job& job) {
    return job.state != Job::State::pending || !is_named_by(job, options);
  });
  if (jobs.empty()) fail("no {} is waiting; `nodeslot status` lists those that are", what);
  std::erase_if(jobs, [](const Job& job) { return !split_qos_name(job.qos); });
  if (jobs.empty()) fail("no {} is in an enforced pool, and nodeslot changes no other job", what);
  for (const Job& job : jobs) {
    bump_job(job);
    fmt::print("Job {} goes first in pool {}, under its caps.\n", job.label,
               split_qos_name(job.qos).value().pool);
  }
  return 0;
}

}  // namespace nodeslot
