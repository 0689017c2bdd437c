// The planner: a pure function that `watch`, `status`, `why` and `simulate` share.
//
//   1. Set aside what cannot start (obstacles.cpp, as the queue is made).
//   2. Rank the rest (ranking.cpp).
//   3. Start what fits.
//   4. Reserve room for the first job that does not.
//   5. Backfill: start a later job if it fits beside that one, or ends before it can start.
#pragma once

#include "scheduler/ranking.hpp"

namespace nodeslot {

enum class Verdict : uint8_t {
  starts,    // now
  reserved,  // it does not fit, and room is kept for it
  held,      // it fits, but would delay a reserved job
  waits,     // it does not fit
  set_aside,
};

struct Turn : Ranked {
  Verdict verdict = Verdict::set_aside;
  Blocker blocker = {};    // if it is reserved or waits
  uint32_t held_for = 0;   // if it is held: the reserved waiter
  int64_t start_time = 0;  // if it is reserved: when its room is expected
};

struct Start {
  uint32_t waiter = 0;
  Indexes nodes;
};

struct Schedule {
  std::vector<Turn> turns;    // by rank; jobs that are not asking to start have none
  std::vector<Start> starts;  // one for each task of an array
};

Schedule make_schedule(const Queue& queue, const Estimates& estimates, int64_t now);

}  // namespace nodeslot
