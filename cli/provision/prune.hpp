#pragma once

#include "cli/provision/changes.hpp"
#include "cli/provision/site.hpp"

namespace nodeslot {

// Deletes these QoS and their gates.
Changes qos_deletions(const Accounting& accounting, const Strings& names);

// Removes what the policy no longer has and no job uses. Without `prune`, only notes it.
Changes plan_pruning(const Site& site, bool prune, Findings& findings);

}  // namespace nodeslot
