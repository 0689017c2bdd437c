#pragma once

#include "cli/slurm/model.hpp"

namespace nodeslot {

// The runs since a Unix time that have a record, which reaches slurmdbd when a job ends. Throws
// Error, which says if slurmdbd is down.
std::vector<Run> load_runs(int64_t since);

}  // namespace nodeslot
