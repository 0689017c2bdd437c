#pragma once

#include "scheduler/history.hpp"

namespace nodeslot {

// The runs since a Unix time that have a record, which reaches slurmdbd when a job ends. Throws
// Error, which says if slurmdbd is down. `filters` are sacct's own options.
std::vector<Stay> load_runs(int64_t since, const Strings& filters = {});

}  // namespace nodeslot
