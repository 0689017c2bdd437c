// The resolved policy that `nodeslot apply` publishes and slurmctld reads.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "common/policy/policy.hpp"

namespace nodeslot {

// A submission this long after a change to the files is decided by that change.
constexpr std::chrono::milliseconds kPolicyRefresh{1000};

// The files under <StateSaveLocation>/nodeslot.
struct StateFiles {
  explicit StateFiles(std::string_view state_save_location);

  std::string folder;
  std::string active;
  std::string spare;     // a copy, for a controller that starts with `active` damaged or gone
  std::string disabled;  // tells `nodeslot disable` from an accident; `active` overrules it
};

std::string format_active_policy(const Policy& policy);

// These throw Error for damage and for a newer format.
Policy parse_active_policy(std::string_view text);
Policy read_active_policy(const std::string& path);

}  // namespace nodeslot
