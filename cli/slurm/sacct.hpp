#pragma once

#include "scheduler/history.hpp"

namespace nodeslot {

// The runs since a Unix time that have a record, which reaches slurmdbd when a job ends. Throws
// Error, which says if slurmdbd is down.
std::vector<Stay> load_runs(int64_t since);

}  // namespace nodeslot
