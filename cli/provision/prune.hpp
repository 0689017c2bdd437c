#pragma once

#include "cli/provision/changes.hpp"
#include "cli/provision/site.hpp"

namespace nodeslot {

// Removes what the policy no longer has and no job uses. Without `prune`, only notes it.
Changes plan_pruning(const Site& site, bool prune, Findings& findings);

}  // namespace nodeslot
