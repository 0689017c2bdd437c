// One tick for one pool. The watcher, `status`, `why` and the tests all call this.
#pragma once

#include <functional>

#include "scheduler/gates.hpp"
#include "scheduler/holds.hpp"
#include "scheduler/lending.hpp"
#include "scheduler/vigil.hpp"

namespace nodeslot {

// Borrows from the pool and the snapshot.
struct Tick {
  Queue queue;
  Schedule schedule;
  Offer offer = {};
  Holds holds = {};
  Gates gates = {};
  std::vector<JobUpdate> updates = {};  // the most urgent first
  Vigil vigil = {};                     // for the next tick
};

// Pure. Without a vigil, no watcher runs, and the schedule is what Slurm will do by itself.
Tick tick(const Policy& policy, const Pool& pool, const Snapshot& snapshot,
          const Estimates& estimates, const Pace& pace, const std::optional<Vigil>& vigil);

// What a tick does to Slurm. Each throws Error if it is refused.
struct Levers {
  std::function<void(const Gates&)> set_gates;
  std::function<void(const JobUpdate&)> update_job;
  std::function<int64_t()> clock;
};

// Makes the changes of a tick that began at `began`, and stands aside at the first that is refused
// or late. Returns what went wrong, if anything.
std::optional<std::string> carry_out(Tick& planned, const Levers& slurm, const Pace& pace,
                                     int64_t began);

}  // namespace nodeslot
