// The latest refusals of jobs that `nodeslot run` wraps. It asks for them, since a launcher may
// swallow the client's message. A fixed size, and nothing to destroy when slurmctld exits.
#pragma once

#include <cstdint>
#include <string_view>

#include "common/base/text.hpp"

namespace nodeslot {

void remember_refusal(uint32_t uid, std::string_view launch, std::string_view message);

// Only the user's own, the oldest first.
Strings recent_refusals(uint32_t uid, std::string_view launch);

}  // namespace nodeslot
