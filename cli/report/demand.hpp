// The sections that set demand beside a cap.
#pragma once

#include "cli/report/report.hpp"

namespace nodeslot {

// For each pool, the figures that say whether its cap is right.
Section demand_at_caps(const std::vector<Stay>& stays, Period period);

// For each observed pool and tier, the peaks that its cap would have met.
Section observed_demand(const std::vector<Stay>& stays, Period period);

}  // namespace nodeslot
