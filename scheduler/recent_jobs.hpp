// The ended jobs that estimates are learned from. Slurm forgets a job minutes after its end.
#pragma once

#include <map>

#include "scheduler/estimates.hpp"
#include "scheduler/history.hpp"
#include "scheduler/snapshot.hpp"

namespace nodeslot {

class RecentJobs {
 public:
  // A job that is known already is skipped.
  void add(const Snapshot& snapshot);
  void add(const std::vector<Stay>& stays);

  [[nodiscard]] bool has_any_of(std::string_view pool) const;
  [[nodiscard]] Estimates estimates_for(std::string_view pool) const;

 private:
  struct Ended {
    std::string pool;
    Origin origin;
    uint32_t nodes = 0;
    int64_t submit_time = 0;
    int64_t seconds = 0;
  };

  std::map<std::pair<int64_t, uint32_t>, Ended> jobs_;  // by end time and id
};

}  // namespace nodeslot
