// The sacctmgr commands that bring slurmdbd in line with a policy.
#pragma once

#include "cli/provision/site.hpp"

namespace nodeslot {

// Each is the arguments of one `sacctmgr -i`, in a working order.
using Commands = std::vector<Strings>;

// Creates and changes, and deletes nothing. Without `adopt`, an object that nodeslot did not
// create is a blocker.
Commands plan_changes(const Site& site, bool adopt, Findings& findings);

// Removes what the policy no longer has and no job uses. Without `prune`, only notes it.
Commands plan_pruning(const Site& site, bool prune, Findings& findings);

}  // namespace nodeslot
