#pragma once

#include "cli/facts/history.hpp"

namespace nodeslot {

// From AllocTRES, such as "cpu=2,gres/gpu:h100=8,gres/gpu=8,node=1".
int64_t allocated_gpus(std::string_view tres);

// The runs since a Unix time that have a record, which reaches slurmdbd when a job ends. Throws
// Error, which says if slurmdbd is down. `filters` are sacct's own options.
std::vector<Stay> load_runs(int64_t since, const Strings& filters = {});

}  // namespace nodeslot
