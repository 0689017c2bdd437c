#pragma once

#include "cli/facts/cluster.hpp"
#include "cli/provision/changes.hpp"

namespace nodeslot {

// The arguments of the `sacctmgr -i` that makes this change.
Strings sacctmgr_arguments(const Change& change, const Cluster& cluster);

}  // namespace nodeslot
