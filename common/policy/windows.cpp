#include "common/policy/windows.hpp"

#include <ctime>

namespace nodeslot {
namespace {

bool is_open_at(const Window& window, WallTime time) {
  const auto starts_on = [&](int weekday) { return (window.days >> weekday & 1) != 0; };
  if (window.from < window.to) {
    return starts_on(time.weekday) && time.minute >= window.from && time.minute < window.to;
  }
  return time.minute >= window.from ? starts_on(time.weekday)
                                    : time.minute < window.to && starts_on((time.weekday + 6) % 7);
}

std::optional<uint32_t> lower_of(std::optional<uint32_t> a, std::optional<uint32_t> b) {
  return a && b ? std::min(a, b) : a ? a : b;
}

}  // namespace

WallTime wall_time(int64_t unix_time) {
  // A long-running watcher must see a change of the host's time zone.
  tzset();
  const auto time = static_cast<time_t>(unix_time);
  tm local{};
  localtime_r(&time, &local);
  return {(local.tm_wday + 6) % 7, local.tm_hour * 60 + local.tm_min};
}

Caps caps_at(const Pool& pool, WallTime time) {
  for (const Window& window : pool.windows) {
    if (!is_open_at(window, time)) continue;
    return {lower_of(pool.max_nodes, window.caps.nodes), lower_of(pool.max_gpus, window.caps.gpus)};
  }
  return {pool.max_nodes, pool.max_gpus};
}

}  // namespace nodeslot
