#include "common/policy/windows.hpp"

#include <ctime>

namespace nodeslot {
namespace {

constexpr int64_t kMinutesADay = int64_t{24} * 60;
// Every time of the week comes round within this, even across a change of summer time.
constexpr int64_t kZoneHorizon = 8 * kMinutesADay * 60;

int64_t offset_at(int64_t unix_time) {
  // A long-running daemon must see a change of the host's time zone.
  tzset();
  const auto time = static_cast<time_t>(unix_time);
  tm local{};
  localtime_r(&time, &local);
  return local.tm_gmtoff;
}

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

WallTime Zone::wall_time(int64_t unix_time) const {
  const int64_t minutes = (unix_time + (unix_time < changes_at ? offset : next_offset)) / 60;
  // 1970 began on a Thursday.
  return {static_cast<int>((minutes / kMinutesADay + 3) % 7),
          static_cast<int>(minutes % kMinutesADay)};
}

WallTime wall_time(int64_t unix_time) {
  return Zone{.next_offset = offset_at(unix_time)}.wall_time(unix_time);
}

Zone local_zone(int64_t now) {
  Zone zone{offset_at(now), now + kZoneHorizon, offset_at(now + kZoneHorizon)};
  while (zone.offset != zone.next_offset && zone.changes_at - now > 1) {
    const int64_t middle = (now + zone.changes_at) / 2;
    (offset_at(middle) == zone.offset ? now : zone.changes_at) = middle;
  }
  return zone;
}

Caps caps_at(const Pool& pool, WallTime time) {
  for (const Window& window : pool.windows) {
    if (!is_open_at(window, time)) continue;
    return {lower_of(pool.max_nodes, window.caps.nodes), lower_of(pool.max_gpus, window.caps.gpus)};
  }
  return {pool.max_nodes, pool.max_gpus};
}

std::optional<int64_t> next_time_with(const Pool& pool, Caps needed, Zone zone, int64_t now) {
  for (int64_t time = now - now % 60; time < now + kZoneHorizon; time += 60) {
    const Caps caps = caps_at(pool, zone.wall_time(time));
    if (caps.nodes.value_or(UINT32_MAX) >= needed.nodes.value_or(0) &&
        caps.gpus.value_or(UINT32_MAX) >= needed.gpus.value_or(0))
      return time;
  }
  return std::nullopt;
}

}  // namespace nodeslot
