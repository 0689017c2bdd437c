#include "cli/launch/pace.hpp"

#include <algorithm>
#include <cmath>

namespace nodeslot {
namespace {

// The followers leave half of the user's allowance to the launchers themselves, and keep the
// bucket full for a cancel. Looks and reasons share the other half equally.
double seconds_for(double requests, const std::optional<RateLimit>& limit) {
  // Where Slurm allows more: a small part of the hundreds that slurmctld can answer.
  constexpr double kMostPerSecond = 20;
  return requests / (std::min(limit ? limit->per_second() : kMostPerSecond, kMostPerSecond) / 4);
}

}  // namespace

PollPace PollPace::of_looks(const std::optional<RateLimit>& limit, double now) {
  return {seconds_for(1, limit), 5, now};
}

PollPace PollPace::of_reasons(const std::optional<RateLimit>& limit, double now) {
  // Nodes, partitions, jobs, reservations, licences, limits, their parents, and the plugin.
  constexpr double kRequests = 8;
  return {seconds_for(kRequests, limit), 30, now};
}

bool PollPace::is_due(double now, Place place) const {
  // The clock was set back.
  if (now < asked_at_) return true;
  const double rested_at =
      asked_at_ + std::clamp((asked_at_ - changed_at_) / 10, 1.0, longest_rest_);
  const auto turns_until = [&](double time) {
    return std::floor((time / turn_ - static_cast<double>(place.index)) /
                      static_cast<double>(place.count));
  };
  return turns_until(now) > turns_until(rested_at);
}

}  // namespace nodeslot
