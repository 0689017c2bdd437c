// A trace under the policy and under a plain cap, and the ways to show that.
#pragma once

#include <array>

#include "cli/simulate/trace.hpp"
#include "simulator/figures.hpp"

namespace nodeslot {

// At one cap.
struct Comparison {
  uint32_t cap = 0;
  Figures planned;
  Figures plain;
  size_t jobs_over_cap = 0;  // left out on both sides
  bool hid_jobs = false;
  std::vector<std::optional<int64_t>> starts;  // under the policy, for each job of the trace
};

struct Comparisons {
  std::string pool;
  Order order = Order::jobs;
  Runners runners;
  size_t jobs = 0;
  std::vector<Comparison> by_cap;
  Strings notes;

  [[nodiscard]] std::string title() const;
};

struct TimeFigure {
  const char* key;
  const char* label;
  double Figures::*value;
};
inline constexpr std::array<TimeFigure, 5> kTimeFigures = {{
    {"mean_turnaround", "mean turnaround", &Figures::mean_turnaround},
    {"median_turnaround", "median turnaround", &Figures::median_turnaround},
    {"p95_turnaround", "95th percentile", &Figures::p95_turnaround},
    {"worst_wait", "worst job wait", &Figures::worst_wait},
    {"makespan", "last job ends after", &Figures::makespan},
}};

// Throws Error if no job fits under one of the caps.
Comparisons compare(Pool pool, const Trace& trace, const std::vector<uint32_t>& caps,
                    Runners runners);

std::string comparisons_as_tables(const Comparisons& all);
std::string comparisons_as_json(const Comparisons& all);
std::string comparisons_as_svg(const Comparisons& all);

}  // namespace nodeslot
