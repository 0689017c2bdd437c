// The jobs to simulate, from a file or from the cluster's history.
#pragma once

#include "cli/facts/history.hpp"
#include "common/io/table.hpp"
#include "simulator/simulator.hpp"

namespace nodeslot {

constexpr size_t kMostTraceJobs = 1'000'000;
constexpr size_t kMostTraceBytes = size_t{64} << 20;

struct Trace {
  std::vector<TraceJob> jobs;
  Table table;                  // a row for each job, as --jobs writes it back
  std::string origin_prefix;    // "FILE:" or "job "
  std::vector<size_t> origins;  // each job's line or id
  Strings notes;

  [[nodiscard]] std::string origin_of_job(size_t job) const {
    return origin_prefix + std::to_string(origins[job]);
  }
};

// These throw Error. A job with no tier is in the pool's last.
Trace read_trace(const std::string& path, const Pool& pool, double max_score);
Trace trace_of_history(std::vector<Stay> stays, const Pool& pool, double max_score);

}  // namespace nodeslot
