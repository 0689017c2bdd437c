#include "cli/report/demand.hpp"

namespace nodeslot {
namespace {

// What changes at one moment.
struct Step {
  int64_t waiting = 0;
  std::vector<std::pair<const Stay*, int>> holders;  // +1 as a run starts, -1 as it ends
};

struct Timeline {
  std::map<int64_t, Step> steps;
  std::optional<uint32_t> cap;
  int64_t cap_time = -1;  // of the record that gave it
  std::set<uint32_t> refused;

  void add(const Stay& run, std::optional<uint32_t> its_cap, Period period) {
    const Record& record = run.record.value();
    if (record.submit_time >= cap_time)
      std::tie(cap, cap_time) = std::pair(its_cap, record.submit_time);
    if (!record.would_refuse.empty()) refused.insert(run.job);
    const auto at = [&](int64_t time) -> Step& {
      return steps[std::clamp(time, period.from, period.to + 1)];
    };
    const int64_t end = run.end_time != 0 ? run.end_time : period.to + 1;
    const int64_t left_queue = run.start_time != 0 ? run.start_time : end;
    if (run.eligible_time != 0 && run.eligible_time < left_queue) {
      at(run.eligible_time).waiting += record.min_nodes;
      at(left_queue).waiting -= record.min_nodes;
    }
    if (run.start_time == 0) return;
    at(run.start_time).holders.emplace_back(&run, 1);
    at(end).holders.emplace_back(&run, -1);
  }
};

struct Peaks {
  int64_t in_use = 0;
  int64_t demand = 0;
  int64_t seconds_over = 0;
};

// A node that jobs share counts once, as it would against a cap.
Peaks peaks_of(const Timeline& timeline, Period period) {
  Peaks peaks;
  std::map<std::string_view, int> jobs_on;
  int64_t waiting = 0;
  int64_t before = 0;
  for (const auto& [time, step] : timeline.steps) {
    if (jobs_on.size() > timeline.cap.value_or(UINT32_MAX))
      peaks.seconds_over += std::min(time, period.to) - before;
    before = time;
    waiting += step.waiting;
    for (const auto& [run, change] : step.holders) {
      for (const std::string& node : run->nodes) {
        if ((jobs_on[node] += change) == 0) jobs_on.erase(node);
      }
    }
    peaks.in_use = std::max(peaks.in_use, static_cast<int64_t>(jobs_on.size()));
    peaks.demand = std::max(peaks.demand, static_cast<int64_t>(jobs_on.size()) + waiting);
  }
  return peaks;
}

}  // namespace

Section observed_demand(const std::vector<Stay>& runs, Period period) {
  std::map<std::pair<Cell, Cell>, Timeline> timelines;
  for (const Stay& run : runs) {
    const Record& record = run.record.value();
    if (record.mode != Mode::observe) continue;
    timelines[{record.pool, Cell()}].add(run, record.pool_cap, period);
    timelines[{record.pool, record.tier}].add(run, record.tier_cap, period);
  }
  Section section{
      "observed",
      "Observed pools against their caps",
      {"pool", "tier", "cap", "peak_in_use", "peak_demand", "over_cap_seconds", "would_refuse"}};
  for (const auto& [key, timeline] : timelines) {
    const Peaks peaks = peaks_of(timeline, period);
    section.rows.push_back(
        {key.first, key.second, timeline.cap ? Cell(int64_t{*timeline.cap}) : Cell(), peaks.in_use,
         peaks.demand, peaks.seconds_over, static_cast<int64_t>(timeline.refused.size())});
  }
  return section;
}

}  // namespace nodeslot
