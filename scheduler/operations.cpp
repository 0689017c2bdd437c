#include "scheduler/operations.hpp"

#include <cmath>

#include "common/policy/gate.hpp"

namespace nodeslot {
namespace {

constexpr int64_t kLongestPause = 4 * 3600;

struct Wanted {
  std::optional<bool> gated;  // nothing: as it is
  std::optional<int64_t> site_factor;
  bool has_room = false;
  // Out of the scheduler's sight for this long, or with 0 in it. Nothing: as it is.
  std::optional<int64_t> parked_for = {};
};

// Between its periodic passes, Slurm looks at only the first hundred or so pending jobs, so a long
// CI queue would hide other users' jobs. It skips a job whose begin time has not come. The deeper a
// job is, the later its time, so few need renewing; if the watcher dies, one returns every two
// seconds.
void choose_parking(const Queue& queue, const Schedule& schedule, const Holds& holds,
                    size_t visible, std::vector<Wanted>& wanted) {
  if (queue.pool->order != Order::runs) visible = SIZE_MAX;
  for (size_t place = 0; place < schedule.turns.size(); ++place) {
    const uint32_t index = schedule.turns[place].waiter;
    const Waiter& waiter = queue.waiters[index];
    if (place < visible - visible / 4 || !waiter.may_be_held || waiter.job->het_id != 0) {
      wanted[index].parked_for = 0;
    } else if (place >= visible) {
      wanted[index].parked_for =
          std::min(300 + 2 * static_cast<int64_t>(place - visible), kLongestPause);
    }
  }
  for (const uint32_t index : holds.in_order) wanted[index].parked_for = 0;
}

std::optional<int64_t> new_begin_time(const Waiter& waiter, const Wanted& wanted, WatchNote& note,
                                      int64_t now) {
  constexpr int64_t kRenewalMargin = 60;
  const bool is_parked = note.parked_until > now && note.parked_until == waiter.job->eligible_time;
  if (!wanted.parked_for) return std::nullopt;
  if (*wanted.parked_for == 0) {
    if (!is_parked) return std::nullopt;
    note.parked_until = 0;
    return now;
  }
  if (is_parked && note.parked_until > now + kRenewalMargin) return std::nullopt;
  note.since = waiter.since;
  return note.parked_until = now + *wanted.parked_for;
}

// Falling site factors for a line of jobs. Each keeps its own where that is in order, so a line
// that only moves up costs no updates.
std::vector<int64_t> lifted_factors(const Queue& queue, const Indexes& line, int64_t floor) {
  std::vector<int64_t> factors;
  for (const bool keep : {true, false}) {
    factors.clear();
    int64_t before = floor + kLiftBand + 1;
    for (const uint32_t waiter : line) {
      const int64_t own = queue.waiters[waiter].job->site_factor;
      before = keep && own > floor && own < before ? own : before - 1;
      factors.push_back(std::max(before, floor + 1));
    }
    if (before > floor) break;
  }
  return factors;
}

// Counts the time for which a job has had room, and gives up on it for longer each time.
bool track_room(WatchNote& note, bool has_room, const Pace& pace, int64_t now) {
  if (!has_room || note.room_since == 0) {
    note.room_since = has_room ? now : 0;
    return false;
  }
  if (now - note.room_since < pace.patience) return false;
  note.room_since = 0;
  note.give_ups += 1;
  note.gave_up_until =
      now + std::min(pace.patience << std::min<int64_t>(2 * note.give_ups, 20), kLongestPause);
  return true;
}

std::optional<JobChange> change_for(const Waiter& waiter, const Wanted& wanted, const Pace& pace,
                                    int64_t now) {
  const Job& job = *waiter.job;
  JobChange change{{job.id, std::nullopt}};
  JobUpdate& update = change.update;
  if (wanted.gated && *wanted.gated != has_gate(job.licences)) {
    update.licences = *wanted.gated ? with_gate(job.licences, job.qos) : without_gate(job.licences);
  }
  const WatchNote was = read_watch_note(job.admin_comment);
  WatchNote note = was;
  const int64_t own_factor = job.site_factor - was.lift;
  if (!waiter.is_bumped)
    note.lift = std::max<int64_t>(wanted.site_factor.value_or(own_factor) - own_factor, 0);
  change.gives_up = track_room(note, wanted.has_room, pace, now);
  const auto begin_time = new_begin_time(waiter, wanted, note, now);
  if (note != was) update.admin_comment = write_watch_note(job.admin_comment, note);
  // What is not noted could not be taken back.
  if (update.admin_comment) {
    if (note.lift != was.lift) update.site_factor = own_factor + note.lift;
    update.begin_time = begin_time;
  }
  if (!update.licences && !update.admin_comment) return std::nullopt;
  return change;
}

}  // namespace

Pace::Pace(double interval)
    : tick(static_cast<int64_t>(std::ceil(interval))),
      lease(std::max(std::clamp<int64_t>(std::llround(60 * interval), 20, 120), 4 * tick + 4)),
      // At the default pace, two of Slurm's backfill passes: only those start a het job.
      patience(std::max(std::clamp<int64_t>(std::llround(35 * interval), 10, 70), 2 * tick)) {}

std::string gate_reservation(std::string_view pool) {
  return std::string("nodeslot-").append(pool);
}

Strings gates_shut_by(const Reservation& reservation, int64_t now) {
  Strings shut;
  if (reservation.end_time <= now) return shut;
  for (const std::string& item : licence_items(reservation.licences)) {
    shut.push_back(item.substr(0, item.find('@')));
  }
  std::sort(shut.begin(), shut.end());
  return shut;
}

Strings gates_to_shut(const Pool& pool, const Holds& holds) {
  Strings shut;
  for (const Tier& tier : pool.tiers) {
    if (holds.level && tier.priority <= *holds.level)
      shut.push_back(qos_name(pool.name, tier.name));
  }
  std::sort(shut.begin(), shut.end());
  return shut;
}

GateChange gate_change(const Reservation* live, const Strings& wanted, bool may_stay_shut,
                       const Pace& pace, int64_t now) {
  if (live == nullptr) return wanted.empty() ? GateChange::none : GateChange::now;
  const Strings shut = gates_shut_by(*live, now);
  if (!std::includes(shut.begin(), shut.end(), wanted.begin(), wanted.end()))
    return GateChange::now;
  const int64_t left = live->end_time - now;
  if (!wanted.empty() && left <= 2 * pace.tick + 2) return GateChange::now;
  // A gate that is not needed does little harm, since jobs are let through it, and may soon be
  // again.
  const bool opens = shut != wanted && (!may_stay_shut || now - live->start_time >= pace.lease / 4);
  return opens || left < pace.lease / 3 ? GateChange::between_backfill_passes : GateChange::none;
}

std::vector<JobChange> job_changes(const Queue& queue, const Schedule& schedule, const Holds& holds,
                                   const Circumstances& circumstances, const Pace& pace,
                                   int64_t now) {
  const auto is_shut_in = [&](uint32_t waiter) {
    return contains(circumstances.shut, queue.waiters[waiter].job->qos);
  };
  std::vector<Wanted> wanted(queue.waiters.size());
  for (uint32_t i = 0; i < queue.waiters.size(); ++i) {
    const Waiter& waiter = queue.waiters[i];
    // The gate would hide Slurm's reason, and the job would seem able to start again.
    if (holds.level && waiter.tier_priority <= *holds.level && waiter.may_be_held &&
        waiter.obstacle != Obstacle::slurm_reason) {
      wanted[i].gated = true;
    }
  }
  Indexes line;
  std::copy_if(holds.in_order.begin(), holds.in_order.end(), std::back_inserter(line), is_shut_in);
  const std::vector<int64_t> factors = lifted_factors(queue, line, circumstances.top_factor);
  for (const uint32_t waiter : holds.unordered) {
    if (is_shut_in(waiter)) wanted[waiter].gated = false;
  }
  for (size_t i = 0; i < line.size(); ++i) wanted[line[i]] = {false, factors[i]};
  for (const Start& start : schedule.starts)
    wanted[start.waiter].has_room = holds.level.has_value();
  choose_parking(queue, schedule, holds, circumstances.visible_jobs, wanted);

  std::vector<JobChange> changes;
  std::vector<bool> done(queue.waiters.size());
  const auto add = [&](uint32_t index) {
    const Waiter& waiter = queue.waiters[index];
    if (done[index] || changes.size() >= kMaxUpdatesPerPool) return;
    done[index] = true;
    if (!waiter.is_runners) return;
    if (auto change = change_for(waiter, wanted[index], pace, now))
      changes.push_back(std::move(*change));
    if (!wanted[index].has_room) return;
    const auto [first, last] = queue.delayed_components.equal_range(waiter.id);
    for (auto one = first; one != last; ++one) changes.push_back({{one->second, {}, now}});
  };
  // A job that has lost its place goes back first, or it could take the room of the one let
  // through.
  for (uint32_t i = 0; i < queue.waiters.size() && changes.size() < kMaxUpdatesPerPool / 2; ++i) {
    if (wanted[i].gated.value_or(false)) add(i);
  }
  std::for_each(holds.in_order.begin(), holds.in_order.end(), add);
  for (const Turn& turn : schedule.turns) add(turn.waiter);
  for (uint32_t i = 0; i < queue.waiters.size(); ++i) add(i);
  changes.resize(std::min(changes.size(), kMaxUpdatesPerPool));
  return changes;
}

}  // namespace nodeslot
