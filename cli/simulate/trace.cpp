#include "cli/simulate/trace.hpp"

#include <cmath>

#include "cli/simulate/csv_file.hpp"
#include "common/base/error.hpp"

namespace nodeslot {
namespace {

constexpr double kLatestSubmit = 1e10;  // a Unix time in seconds is less, and one in ms is more
constexpr double kLongestJob = 366 * 24 * 3600;

Strings needed_columns() { return {"submit", "run", "nodes", "seconds"}; }
Strings optional_columns() { return {"tier", "score", "repository", "workflow", "limit"}; }

std::optional<uint32_t> tier_index(const Pool& pool, std::string_view name) {
  const Tier* tier = pool.tier_named(name);
  if (tier == nullptr) return std::nullopt;
  return static_cast<uint32_t>(tier - pool.tiers.data());
}

uint32_t last_tier(const Pool& pool) { return static_cast<uint32_t>(pool.tiers.size() - 1); }

int32_t clamped_score(double score, double max_score) {
  return static_cast<int32_t>(score_steps(std::clamp(score, 0.0, max_score)));
}

class TraceReader {
 public:
  TraceReader(const std::string& path, const Pool& pool, double max_score)
      : pool_(pool), max_score_(max_score) {
    trace_.origin_prefix = printable(path) + ":";
  }

  void take(CsvRow& row) {
    row_ = &row;
    if (trace_.table.header.empty()) return read_header();
    const size_t width = trace_.table.header.size();
    if (row.cells.size() > width) {
      refuse(fmt::format("the row has {} cells and the header {}", row.cells.size(), width));
    }
    if (trace_.jobs.size() == kMostTraceJobs) {
      refuse(fmt::format("a trace may have {} jobs; split it", kMostTraceJobs));
    }
    row.cells.resize(width);
    trace_.jobs.push_back(read_job());
    trace_.origins.push_back(row.line);
    trace_.table.rows.push_back(std::move(row.cells));
  }

  Trace finish() { return std::move(trace_); }

 private:
  [[noreturn]] void refuse(std::string_view problem) const {
    fail("{}{}: {}", trace_.origin_prefix, row_->line, problem);
  }

  void read_header() {
    for (size_t i = 0; i < row_->cells.size(); ++i) {
      const std::string name = lower(row_->cells[i]);
      if (contains(needed_columns(), name) || contains(optional_columns(), name)) {
        if (!columns_.emplace(name, i).second) refuse("two columns are named " + name);
      } else if (!name.empty() && name != "start") {
        trace_.notes.push_back(fmt::format("The column {} is not used{}", quote(row_->cells[i]),
                                           did_you_mean(name, optional_columns())));
      }
    }
    for (const std::string& name : needed_columns()) {
      if (columns_.contains(name)) continue;
      refuse(fmt::format("the header has no column {}; it needs {}", name, join(needed_columns())));
    }
    if (!columns_.contains("tier") && pool_.tiers.size() > 1) {
      trace_.notes.push_back("The trace has no column tier, so every job is in tier " +
                             pool_.tiers.back().name);
    }
    trace_.table.header = std::move(row_->cells);
  }

  [[nodiscard]] std::string_view cell(std::string_view column) const {
    const auto found = columns_.find(column);
    return found != columns_.end() ? row_->cells[found->second] : std::string_view();
  }

  [[nodiscard]] double number(std::string_view column, double least, double most) const {
    std::string text(cell(column));
    // Where the comma may be the decimal mark, 1,234 and 1.234 each have two readings.
    const size_t mark = text.find_first_of(row_->separator == ';' ? ",." : ",");
    if (mark != std::string::npos && text.size() - mark == 4 && mark <= 3 && text[0] != '0') {
      refuse(fmt::format("{} is {}, which may have a thousands separator; save it without one",
                         column, quote(text)));
    }
    std::replace(text.begin(), text.end(), ',', '.');
    const auto value = parse_real(text);
    if (value && *value >= least && *value <= most) return *value;
    refuse(fmt::format("{} must be a number from {:.0f} to {:.0f}, not {}", column, least, most,
                       quote(cell(column))));
  }

  [[nodiscard]] int64_t seconds(std::string_view column, double least, double most) const {
    return static_cast<int64_t>(std::ceil(number(column, least, most)));
  }

  [[nodiscard]] uint32_t tier() const {
    if (cell("tier").empty()) return last_tier(pool_);
    if (const auto index = tier_index(pool_, cell("tier"))) return *index;
    Strings names;
    for (const Tier& tier : pool_.tiers) names.push_back(tier.name);
    refuse(fmt::format("pool {} has no tier {}; its tiers are {}", pool_.name, quote(cell("tier")),
                       join(names, ", ")));
  }

  [[nodiscard]] TraceJob read_job() const {
    TraceJob job;
    job.submit_time = seconds("submit", 0, kLatestSubmit);
    job.seconds = seconds("seconds", 0, kLongestJob);
    const double nodes = number("nodes", 1, 1e6);
    if (nodes != std::floor(nodes)) refuse("nodes must be whole, not " + quote(cell("nodes")));
    job.nodes = static_cast<uint32_t>(nodes);
    job.tier = tier();
    if (!cell("score").empty()) job.score = clamped_score(number("score", -1e6, 1e6), max_score_);
    if (!cell("limit").empty()) job.time_limit = seconds("limit", 1, kLongestJob);
    job.seconds = std::min(job.seconds, job.time_limit);
    Identity identity;
    identity[Claim::run_id] = cell("run");
    identity[Claim::repository] = cell("repository");
    identity[Claim::workflow] = cell("workflow");
    job.origin = origin_of(identity, 0, static_cast<uint32_t>(trace_.jobs.size()), pool_);
    return job;
  }

  const Pool& pool_;
  double max_score_;
  std::map<std::string, size_t, std::less<>> columns_;
  CsvRow* row_ = nullptr;
  Trace trace_;
};

}  // namespace

Trace read_trace(const std::string& path, const Pool& pool, double max_score) {
  TraceReader reader(path, pool, max_score);
  read_csv(path, kMostTraceBytes, needed_columns(), [&](CsvRow& row) { reader.take(row); });
  Trace trace = reader.finish();
  if (trace.jobs.empty()) fail("{} has a header and no jobs", printable(path));
  return trace;
}

Trace trace_of_history(std::vector<Stay> stays, const Pool& pool, double max_score) {
  std::sort(stays.begin(), stays.end(), [](const Stay& a, const Stay& b) {
    return std::pair(a.eligible_time, a.job) < std::pair(b.eligible_time, b.job);
  });
  Trace trace;
  trace.origin_prefix = "job ";
  trace.table.header = {"submit", "run",   "nodes",      "seconds",
                        "tier",   "score", "repository", "workflow"};
  size_t unfinished = 0;
  size_t without_tier = 0;
  for (const Stay& stay : stays) {
    if (!stay.record || stay.record->pool != pool.name) continue;
    if (stay.start_time == 0 || stay.end_time < stay.start_time || stay.nodes.empty()) {
      ++unfinished;
      continue;
    }
    const Record& record = *stay.record;
    const Identity& identity = record.identity;
    const auto tier = tier_index(pool, record.tier);
    without_tier += tier ? 0 : 1;
    const TraceJob& job = trace.jobs.emplace_back(
        TraceJob{stay.eligible_time != 0 ? stay.eligible_time : stay.start_time,
                 stay.end_time - stay.start_time, static_cast<uint32_t>(stay.nodes.size()),
                 tier.value_or(last_tier(pool)), clamped_score(record.score, max_score),
                 origin_of(identity, stay.uid, stay.job, pool)});
    std::string run = identity[Claim::run_id];
    if (!run.empty() && !identity[Claim::run_attempt].empty()) {
      run += "/" + identity[Claim::run_attempt];
    }
    trace.origins.push_back(stay.job);
    trace.table.rows.push_back({std::to_string(job.submit_time), run, std::to_string(job.nodes),
                                std::to_string(job.seconds), pool.tiers[job.tier].name,
                                fmt::format("{}", record.score), identity[Claim::repository],
                                identity[Claim::workflow]});
  }
  if (trace.jobs.empty()) {
    fail("no job of pool {} has run and ended in that time; try a longer --since", pool.name);
  }
  if (trace.jobs.size() > kMostTraceJobs) {
    fail("that time has over {} jobs; try a shorter --since", kMostTraceJobs);
  }
  if (unfinished > 0) {
    trace.notes.push_back("Left out, with no known run time: " + counted(unfinished, "job"));
  }
  if (without_tier > 0) {
    trace.notes.push_back(fmt::format("Put in tier {}, since the policy lacks their own: {}",
                                      pool.tiers.back().name, counted(without_tier, "job")));
  }
  return trace;
}

}  // namespace nodeslot
