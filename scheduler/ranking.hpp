// Who goes first. docs/waiting.md has the rules in words.
#pragma once

#include "scheduler/queue.hpp"

namespace nodeslot {

// A workflow run that has jobs in the queue.
struct RunState {
  RunProgress progress;
  int64_t first_submission = INT64_MAX;
  double waiting_node_seconds = 0;
};

struct Ranked {
  uint32_t waiter = 0;
  uint32_t run = 0;          // an index into Ranking::runs
  int64_t length = 0;        // its expected run time
  bool may_reserve = false;  // room is kept for it if it is the first that does not fit
  bool is_overdue = false;   // it has waited for protect_after
};

struct Ranking {
  std::vector<Ranked> order;  // of the waiters that are asking to start
  std::vector<RunState> runs;
  std::vector<int64_t> expected_ends;  // of the running jobs
};

Ranking rank(const Queue& queue, const Estimates& estimates, int64_t now);

// A pool's `order`. Each sorts the jobs, and says which may reserve.
void order_by_job(const Queue& queue, Ranking& ranking);
void order_by_run(const Queue& queue, Ranking& ranking);

// Whether Slurm, left to itself, tries `a` before `b`.
inline bool is_ahead_in_slurm(const Waiter& a, const Waiter& b) {
  return a.priority != b.priority ? a.priority > b.priority : a.id < b.id;
}

}  // namespace nodeslot
