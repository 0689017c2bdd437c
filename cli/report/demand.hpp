#pragma once

#include "cli/report/report.hpp"

namespace nodeslot {

// For each observed pool and tier, the peaks that its cap would have met.
Section observed_demand(const std::vector<Stay>& runs, Period period);

}  // namespace nodeslot
