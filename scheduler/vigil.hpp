// Whether a pool's plan is coming true. While it is not, the watcher *stands aside*: it opens the
// pool's gates and only takes back loans, so that the pool is under a plain cap.
#pragma once

#include "scheduler/planner.hpp"

namespace nodeslot {

// All that the watcher remembers of a pool. Losing it costs one more patience at most.
struct Vigil {
  // The clock is the pool's: it runs while jobs have room behind shut gates, and only the start of
  // the job that it looks to sets it back. While the watcher stands aside, it is the job that
  // stalled.
  uint32_t job = 0;
  int64_t room_since = 0;

  int64_t aside_until = 0;
  uint32_t strikes = 0;
  std::string reason;
  std::vector<JobUpdate> sent;  // at the last tick

  [[nodiscard]] bool stands_aside(int64_t now) const { return now < aside_until; }
  // For longer each time.
  void stand_aside(std::string why, const Pace& pace, int64_t now, uint32_t stalled_job = 0);
  // Stands aside once jobs have had room for a patience.
  void time_starts(const Queue& queue, const Schedule& schedule, const Pace& pace, int64_t now);
};

// By pool.
using Vigils = std::map<std::string, Vigil, std::less<>>;

// One line of JSON, without `sent`. Text that is damaged or of another version gives none.
std::string format_vigils(const Vigils& vigils);
Vigils parse_vigils(std::string_view text);

}  // namespace nodeslot
