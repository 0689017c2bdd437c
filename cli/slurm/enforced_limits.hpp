#pragma once

#include "scheduler/accounting.hpp"

namespace nodeslot {

// Fills in each QoS's priority and node cap, and these accounts' node caps, as slurmctld holds
// them. It answers far sooner than sacctmgr. Throws Error, which says if slurmctld is down.
void load_enforced_limits(Strings accounts, Accounting& into);

}  // namespace nodeslot
