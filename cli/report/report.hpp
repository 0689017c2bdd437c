// The report, as a pure function of the jobs' runs.
#pragma once

#include <cmath>
#include <variant>

#include "cli/facts/history.hpp"
#include "cli/report/period.hpp"
#include "scheduler/snapshot.hpp"

namespace nodeslot {

using Cell = std::variant<std::monostate, std::string, int64_t, double>;

inline Cell text_cell(const std::string& text) { return text.empty() ? Cell() : Cell(text); }

inline double hours_of(int64_t seconds) {
  return std::round(static_cast<double>(seconds) / 0.36) / 10'000;
}

constexpr std::string_view kHowToGiveRunIds =
    "export NODESLOT_RUN_ID where the jobs are submitted, with one value for all those of a "
    "workflow run; see docs/ci-systems.md";

// Where the formats that people read cut a section that grows with the number of jobs.
constexpr size_t kLongSectionRows = 20;

struct Section {
  std::string key;
  std::string title;
  Strings columns;  // one that ends in _seconds holds a duration
  std::vector<std::vector<Cell>> rows = {};
  // For the formats that people read.
  size_t rows_shown = SIZE_MAX;
  std::string advice = {};
  Strings row_labels = {};  // if it is turned on its side, one for each column
};

struct Report {
  Period period;
  std::vector<Section> sections;
};

// Adds the jobs whose record has not reached slurmdbd yet.
void add_live_jobs(std::vector<Stay>& runs, const Snapshot& snapshot);

// Every run must have a record. Those outside the period only complete a turnaround, or show which
// job a helper serves.
Report make_report(std::vector<Stay> runs, Period period);

}  // namespace nodeslot
