// A pool's caps at a time of the week.
#pragma once

#include "common/policy/policy.hpp"

namespace nodeslot {

// What a clock on the wall shows, so a window follows summer time.
struct WallTime {
  int weekday = 0;  // Monday is 0
  int minute = 0;   // since midnight
};

// In this process's time zone.
WallTime wall_time(int64_t unix_time);

// The pool's own caps, lowered by the first window that holds the time.
Caps caps_at(const Pool& pool, WallTime time);

}  // namespace nodeslot
