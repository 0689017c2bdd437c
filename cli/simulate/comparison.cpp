#include "cli/simulate/comparison.hpp"

#include "common/base/error.hpp"

namespace nodeslot {
namespace {

std::string describe_job_over_cap(const Pool& pool, const Trace& trace, size_t row) {
  const TraceJob& job = trace.jobs[row];
  const uint32_t most = largest_job(pool, job.tier);
  return fmt::format(
      "{} asks for {} nodes, and the cap of {} is {}", trace.origin_of_job(row), job.nodes,
      most < pool.size() ? "tier " + pool.tiers[job.tier].name : "pool " + pool.name, most);
}

Comparison compare_at_cap(const Pool& pool, const Trace& trace, Runners runners, Strings& notes) {
  std::vector<TraceJob> jobs;
  std::vector<size_t> rows;
  std::string first_over_cap;
  for (size_t row = 0; row < trace.jobs.size(); ++row) {
    const TraceJob& job = trace.jobs[row];
    if (job.nodes <= largest_job(pool, job.tier)) {
      jobs.push_back(job);
      rows.push_back(row);
    } else if (first_over_cap.empty()) {
      first_over_cap = describe_job_over_cap(pool, trace, row);
    }
  }
  if (jobs.empty()) fail("every job is over a cap: {}", first_over_cap);

  const uint32_t cap = pool.size();
  const Simulation planned = simulate_planner(pool, jobs, runners);
  Comparison result{cap,
                    figures_of(jobs, planned, cap),
                    figures_of(jobs, simulate_plain_cap(pool, jobs, runners), cap),
                    trace.jobs.size() - jobs.size(),
                    planned.hid_jobs,
                    std::vector<std::optional<int64_t>>(trace.jobs.size())};
  for (size_t i = 0; i < rows.size(); ++i) {
    if (planned.jobs[i].start != kNever) result.starts[rows[i]] = planned.jobs[i].start;
  }
  if (result.jobs_over_cap > 0) {
    notes.push_back(fmt::format("At {}, {} would be refused, so both sides leave {} out: {}",
                                counted(cap, "node"), counted(result.jobs_over_cap, "job"),
                                result.jobs_over_cap == 1 ? "it" : "them", first_over_cap));
  }
  if (result.hid_jobs) {
    notes.push_back(fmt::format(
        "At {}, the queue grew past {} jobs or {} runs, and the planner was shown only the oldest",
        counted(cap, "node"), kMostShownJobs, kMostShownRuns));
  }
  return result;
}

}  // namespace

std::string Comparisons::title() const {
  std::string text =
      fmt::format("Pool {}, order: {}, {}", pool, name_of(order), counted(jobs, "job"));
  if (runners.count != UINT32_MAX) text += ", " + counted(runners.count, "runner");
  if (runners.max_parallel != UINT32_MAX) {
    text += fmt::format(", max-parallel: {}", runners.max_parallel);
  }
  return text;
}

Comparisons compare(Pool pool, const Trace& trace, const std::vector<uint32_t>& caps,
                    Runners runners) {
  Comparisons all{pool.name, pool.order, runners, trace.jobs.size(), {}, trace.notes};
  pool.mode = Mode::enforce;
  for (const uint32_t cap : caps) {
    pool.max_nodes = cap;
    all.by_cap.push_back(compare_at_cap(pool, trace, runners, all.notes));
  }
  return all;
}

}  // namespace nodeslot
