// The reservations that shut the pools' gates. Each function throws Error.
#pragma once

#include "scheduler/operations.hpp"

namespace nodeslot {

// Brings one pool's reservation in line with `wanted`, now or at a later tick.
void set_gates(const std::string& reservation, const Strings& wanted, bool may_stay_shut,
               const Snapshot& snapshot, const Pace& pace);

// The names of the watcher's reservations.
Strings gate_reservations(const Snapshot& snapshot);

// Makes every shut gate open by this time at the latest.
void open_gates_by(int64_t time, const Snapshot& snapshot);

}  // namespace nodeslot
