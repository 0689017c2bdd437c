// The sections that set demand beside a cap.
#pragma once

#include "cli/report/report.hpp"

namespace nodeslot {

// For each pool. Which nodes stood idle is known only with `cluster`, and from `everyones` stays.
PoolStretches stretches_by_pool(const std::vector<Stay>& stays, Period period,
                                const std::optional<Layout>& cluster, const Stays& everyones);

// For each pool, the figures that say whether its cap is right.
Section demand_at_caps(const std::vector<Stay>& stays, const PoolStretches& pools, Period period);

// For each observed pool and tier, the peaks that its cap would have met.
Section observed_demand(const std::vector<Stay>& stays, Period period);

}  // namespace nodeslot
