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

// Enough of a time zone for another host to follow it through the coming week.
struct Zone {
  int64_t offset = 0;  // east of UTC, in seconds
  int64_t changes_at = 0;
  int64_t next_offset = 0;

  [[nodiscard]] WallTime wall_time(int64_t unix_time) const;
  bool operator==(const Zone&) const = default;
};
Zone local_zone(int64_t now);

// The pool's own caps, lowered by the first window that holds the time.
Caps caps_at(const Pool& pool, WallTime time);

// When the pool's caps are next at least `needed`. Nothing if no time of the week has such caps.
std::optional<int64_t> next_time_with(const Pool& pool, Caps needed, Zone zone, int64_t now);

}  // namespace nodeslot
