// Turns a pool's holds into the fewest changes to Slurm's jobs and to the gates' reservation.
#pragma once

#include "scheduler/holds.hpp"

namespace nodeslot {

// Keeps a tick's RPCs bounded. What is left over waits for the next tick.
constexpr size_t kMaxUpdatesPerPool = 64;

// The site factors above a submission's, in which the jobs that are let through stand in order.
constexpr int64_t kLiftBand = 200;

// The watcher's times, in seconds.
struct Pace {
  explicit Pace(double interval);

  int64_t tick;
  int64_t lease;     // of a shut gate
  int64_t patience;  // with a job that has room and does not start
};

// The reservation that shuts a pool's gates.
std::string gate_reservation(std::string_view pool);

// The QoS whose gates a reservation shuts at this time, sorted.
Strings gates_shut_by(const Reservation& reservation, int64_t now);

// The QoS whose gates are to be shut, sorted.
Strings gates_to_shut(const Pool& pool, const Holds& holds);

enum class GateChange : uint8_t {
  none,
  now,
  // Any change to a reservation ends the backfill pass under way, for the whole cluster.
  between_backfill_passes,
};

// `live` is the pool's reservation, or null.
GateChange gate_change(const Reservation* live, const Strings& wanted, bool may_stay_shut,
                       const Pace& pace, int64_t now);

struct JobChange {
  JobUpdate update;
  bool gives_up = false;
};

// What a pool's changes depend on, beside the schedule.
struct Circumstances {
  Strings shut;            // the QoS whose gates are or will be shut
  int64_t top_factor = 0;  // the highest site factor that a submission can get
  // Under `order: runs`, how many of the pool's pending jobs Slurm's scheduler is to see.
  size_t visible_jobs = SIZE_MAX;
};

// The most urgent first.
std::vector<JobChange> job_changes(const Queue& queue, const Schedule& schedule, const Holds& holds,
                                   const Circumstances& circumstances, const Pace& pace,
                                   int64_t now);

}  // namespace nodeslot
