// The planner's second phase: who goes first. docs/waiting.md has the rules in words.
#pragma once

#include "scheduler/queue.hpp"

namespace nodeslot {

struct Ranked {
  uint32_t waiter = 0;
  int64_t length = 0;        // its expected run time
  bool may_reserve = false;  // room is kept for it if it is the first that does not fit
  bool is_overdue = false;   // it has waited for protect_after
};

struct Ranking {
  std::vector<Ranked> order;           // of the waiters that are asking to start
  std::vector<int64_t> expected_ends;  // of the running jobs
};

Ranking rank(const Queue& queue, const Estimates& estimates, int64_t now);

// Whether Slurm, left to itself, tries `a` before `b`.
inline bool is_ahead_in_slurm(const Waiter& a, const Waiter& b) {
  return a.priority != b.priority ? a.priority > b.priority : a.id < b.id;
}

}  // namespace nodeslot
