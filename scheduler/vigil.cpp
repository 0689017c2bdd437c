#include "scheduler/vigil.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace nodeslot {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Vigil, job, room_since, aside_until, strikes, reason)

void Vigil::stand_aside(std::string why, const Pace& pace, int64_t now, uint32_t stalled_job) {
  if (now > aside_until + kLongestAside) strikes = 0;
  aside_until = now + std::min(pace.patience << std::min(2 * strikes++, 20U), kLongestAside);
  reason = std::move(why);
  room_since = 0;
  job = stalled_job;
  sent.clear();
}

void Vigil::time_starts(const Queue& queue, const Schedule& schedule, const Pace& pace,
                        int64_t now) {
  const auto is_it = [&](const auto& one) { return one.id == job; };
  const auto is_its = [&](const Start& start) { return is_it(queue.waiters[start.waiter]); };
  if (schedule.starts.empty()) return void(room_since = 0);
  const bool has_started = std::ranges::any_of(queue.running, is_it) ||
                           std::ranges::any_of(queue.ended, is_it) ||
                           std::ranges::any_of(queue.waiters, [&](const Waiter& array) {
                             return is_it(array) && array.job->array_id != 0 &&
                                    array.since > std::max(room_since, array.job->submit_time);
                           });
  if (room_since == 0 || has_started) room_since = now;
  if (std::ranges::none_of(schedule.starts, is_its))
    job = queue.waiters[schedule.starts.front().waiter].id;
  if (now - room_since < pace.patience) return;
  stand_aside(fmt::format("jobs have had room for {} s, and Slurm has not started job {}",
                          pace.patience, job),
              pace, now, job);
}

std::string format_vigils(const Vigils& vigils) {
  return nlohmann::json{{"v", 1}, {"pools", vigils}}.dump(-1, ' ', true,
                                                          nlohmann::json::error_handler_t::replace);
}

Vigils parse_vigils(std::string_view text) {
  try {
    const auto json = nlohmann::json::parse(text);
    return json.at("v") == 1 ? json.at("pools").get<Vigils>() : Vigils{};
  } catch (const nlohmann::json::exception&) {
    return {};
  }
}

}  // namespace nodeslot
