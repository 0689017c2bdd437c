// Whether plugstack.conf makes this host's sbatch, salloc and srun load the SPANK plugin.
#pragma once

#include "cli/provision/findings.hpp"
#include "cli/slurm/controller.hpp"

namespace nodeslot {

// Checks the line that names the SPANK plugin, and the file that it names.
void check_plugstack(const LocalConfig& config, bool may_be_unlisted, Findings& findings);

}  // namespace nodeslot
