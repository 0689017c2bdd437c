// The report, as a pure function of the jobs' runs.
#pragma once

#include <variant>

#include "cli/facts/history.hpp"
#include "cli/report/period.hpp"
#include "scheduler/snapshot.hpp"

namespace nodeslot {

using Cell = std::variant<std::monostate, std::string, int64_t, double>;

inline Cell text_cell(const std::string& text) { return text.empty() ? Cell() : Cell(text); }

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
