#include "cli/report/report.hpp"

#include <cmath>
#include <functional>

#include "cli/report/demand.hpp"
#include "cli/report/runners.hpp"

namespace nodeslot {
namespace {

// A job's runs, added up.
struct JobTotal {
  const Stay* first = nullptr;
  int64_t nodes = 0;
  int64_t node_seconds = 0;
  std::optional<int64_t> wait;  // to its first start

  [[nodiscard]] const Record& record() const { return first->record.value(); }
  // A het job's components have consecutive ids.
  [[nodiscard]] uint32_t leader() const { return first->job - record().component.value_or(0); }
};

std::vector<JobTotal> total_jobs(const std::vector<Stay>& runs, Period period) {
  std::vector<JobTotal> jobs;
  for (const Stay& run : runs) {
    const Record& record = run.record.value();
    // Slurm uses a job id again in time.
    if (jobs.empty() || jobs.back().first->job != run.job ||
        jobs.back().record().submit_time != record.submit_time) {
      jobs.push_back({&run, record.min_nodes, 0, std::nullopt});
    }
    if (run.start_time == 0) continue;
    JobTotal& job = jobs.back();
    job.nodes = static_cast<int64_t>(run.nodes.size());
    const int64_t end = run.end_time != 0 ? std::min(run.end_time, period.to) : period.to;
    job.node_seconds +=
        job.nodes * std::max<int64_t>(end - std::max(run.start_time, period.from), 0);
    if (!job.wait && record.submit_time > 0)
      job.wait = std::max<int64_t>(run.start_time - record.submit_time, 0);
  }
  return jobs;
}

// By nearest rank, so it is a wait that some job had.
Cell percentile(const std::vector<int64_t>& sorted, size_t percent) {
  if (sorted.empty()) return {};
  return sorted[(sorted.size() * percent + 99) / 100 - 1];
}

using Row = std::vector<Cell>;

Section usage_by(const std::vector<JobTotal>& jobs, const std::string& name, Strings columns,
                 const std::function<Row(const JobTotal&)>& key_of) {
  std::map<Row, std::vector<const JobTotal*>> groups;
  for (const JobTotal& job : jobs) groups[key_of(job)].push_back(&job);
  columns.insert(columns.end(),
                 {"jobs", "started", "node_hours", "median_wait_seconds", "p95_wait_seconds"});
  Section section{"by_" + name, "By " + name, std::move(columns)};
  for (const auto& [key, members] : groups) {
    std::vector<int64_t> waits;
    int64_t node_seconds = 0;
    for (const JobTotal* job : members) {
      node_seconds += job->node_seconds;
      if (job->wait) waits.push_back(*job->wait);
    }
    std::sort(waits.begin(), waits.end());
    Row& row = section.rows.emplace_back(key);
    row.insert(row.end(), {static_cast<int64_t>(members.size()), static_cast<int64_t>(waits.size()),
                           std::round(static_cast<double>(node_seconds) / 0.36) / 10'000,
                           percentile(waits, 50), percentile(waits, 95)});
  }
  return section;
}

Section mismatches(const std::vector<JobTotal>& jobs) {
  // A het job's components add up to its request.
  std::map<uint32_t, NodeRange> het_sizes;
  for (const JobTotal& job : jobs) {
    if (!job.record().component) continue;
    NodeRange& size = het_sizes.try_emplace(job.leader(), NodeRange{0, 0}).first->second;
    size = {size.least + job.record().min_nodes, size.most + job.record().requested_nodes};
  }
  std::map<Row, int64_t> counts;
  for (const JobTotal& job : jobs) {
    const Record& record = job.record();
    if (!record.declared_nodes || record.component > 0U) continue;
    const NodeRange asked = record.component ? het_sizes.at(job.leader())
                                             : NodeRange{record.min_nodes, record.requested_nodes};
    if (*record.declared_nodes >= asked.least && *record.declared_nodes <= asked.most) continue;
    ++counts[{text_cell(record.identity[Claim::repository]),
              text_cell(record.identity[Claim::workflow]), int64_t{*record.declared_nodes},
              int64_t{asked.most}}];
  }
  Section section{"mismatches",
                  "Workflows that declared another size than they asked for",
                  {"repository", "workflow", "declared_nodes", "requested_nodes", "jobs"}};
  for (const auto& [key, count] : counts) section.rows.emplace_back(key).emplace_back(count);
  return section;
}

Section refusals(const std::vector<JobTotal>& jobs) {
  Section section{"would_refuse",
                  "Observed jobs that would have been refused",
                  {"job", "pool", "tier", "repository", "workflow", "reason"}};
  for (const JobTotal& job : jobs) {
    const Record& record = job.record();
    if (record.would_refuse.empty()) continue;
    section.rows.push_back({int64_t{job.first->job}, record.pool, record.tier,
                            text_cell(record.identity[Claim::repository]),
                            text_cell(record.identity[Claim::workflow]), record.would_refuse});
  }
  return section;
}

}  // namespace

void add_live_jobs(std::vector<Stay>& runs, const Snapshot& snapshot) {
  std::set<std::pair<uint32_t, int64_t>> known;
  for (const Stay& run : runs) known.emplace(run.job, run.start_time);
  for (const Job& job : snapshot.jobs) {
    const int64_t start = job.has_started ? job.start_time : 0;
    auto record = known.contains({job.id, start}) ? std::nullopt : job.record();
    if (!record) continue;
    Stay run{job.id, job.priority != 0 || job.has_started ? job.eligible_time : 0,
             start,  job.state == Job::State::ended ? job.end_time : 0,
             {},     std::move(record)};
    for (const uint32_t node : job.nodes) {
      if (job.has_started && node < snapshot.cluster.nodes.size())
        run.nodes.push_back(snapshot.cluster.nodes[node].name);
    }
    runs.push_back(std::move(run));
  }
}

Report make_report(std::vector<Stay> runs, Period period) {
  std::erase_if(runs,
                [&](const Stay& run) { return run.end_time != 0 && run.end_time < period.from; });
  std::sort(runs.begin(), runs.end(), [](const Stay& a, const Stay& b) {
    return std::tie(a.job, a.record->submit_time, a.start_time) <
           std::tie(b.job, b.record->submit_time, b.start_time);
  });
  const std::vector<JobTotal> jobs = total_jobs(runs, period);
  return {period,
          {usage_by(jobs, "pool", {"pool"},
                    [](const JobTotal& job) { return Row{text_cell(job.record().pool)}; }),
           usage_by(jobs, "tier", {"pool", "tier"},
                    [](const JobTotal& job) {
                      return Row{text_cell(job.record().pool), text_cell(job.record().tier)};
                    }),
           usage_by(jobs, "repository", {"repository"},
                    [](const JobTotal& job) {
                      return Row{text_cell(job.record().identity[Claim::repository])};
                    }),
           usage_by(jobs, "size", {"pool", "nodes"},
                    [](const JobTotal& job) {
                      return Row{text_cell(job.record().pool), job.nodes};
                    }),
           mismatches(jobs), observed_demand(runs, period), refusals(jobs),
           runs_holding_runners(runs, period)}};
}

}  // namespace nodeslot
