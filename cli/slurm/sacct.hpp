#pragma once

#include "scheduler/history.hpp"

namespace nodeslot {

// The runs since a Unix time that have a record, which reaches slurmdbd when a job ends. Throws
// Error, which says if slurmdbd is down. No accounts means all.
std::vector<Stay> load_runs(int64_t since, const Strings& accounts = {});

}  // namespace nodeslot
