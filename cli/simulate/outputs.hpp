// The files that `simulate` writes. All of this throws Error.
#pragma once

#include "cli/simulate/trace.hpp"

namespace nodeslot {

struct FileOption {
  const char* flag;
  std::string path;  // empty if it was not given
};
// Refuses an output that is one of the inputs, or another output, under whatever name.
void check_outputs(std::vector<FileOption> inputs, const std::vector<FileOption>& outputs);

void write_output(const std::string& path, std::string_view text);

// The trace, with what became of each job.
void write_jobs(const std::string& path, const Trace& trace, std::span<const JobResult> results);

}  // namespace nodeslot
