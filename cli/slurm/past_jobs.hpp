#pragma once

#include <set>

#include "cli/slurm/sacct.hpp"

namespace nodeslot {

// What the watcher, `status` and `why` all learn run times from, so that they agree on the order.
inline std::vector<Stay> load_recent_stays(const std::set<std::string>& accounts, int64_t now) {
  constexpr int64_t kTwoDays = 2 * 24 * 3600;
  return load_runs(now - kTwoDays,
                   {"--accounts=" + join(accounts),
                    "--state=COMPLETED,FAILED,TIMEOUT,OUT_OF_MEMORY", "--endtime=now"});
}

}  // namespace nodeslot
