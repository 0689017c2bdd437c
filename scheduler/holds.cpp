#include "scheduler/holds.hpp"

#include <span>

#include "common/policy/gate.hpp"

namespace nodeslot {
namespace {

// Enough to keep a pool full from one tick to the next.
constexpr size_t kMaxSuccessors = 32;

bool is_het(const Queue& queue, const Waiter& waiter) {
  return queue.model().demands[waiter.demand].parts.size() > 1;
}

bool is_left_waiting(const Turn& turn) {
  return turn.verdict != Verdict::starts && turn.verdict != Verdict::set_aside;
}

// Whether `next` can only fit where `first` does too.
bool needs_all_of(const Queue& queue, const Waiter& next, const Waiter& first) {
  const PoolModel& model = queue.model();
  return model.is_at_least(next.demand, first.demand) &&
         model.demands[next.demand].parts.front().profile ==
             model.demands[first.demand].parts.front().profile;
}

// Whether Slurm, with every gate open, could give the room of the first of `turns` to another job.
bool is_at_risk(const Queue& queue, std::span<const Turn> turns) {
  const PoolModel& model = queue.model();
  const Turn& turn = turns.front();
  const Waiter& waiter = queue.waiters[turn.waiter];
  // Only backfill starts a het job, so any other job may come first.
  if (is_het(queue, waiter)) return true;
  const bool is_reserved = turn.verdict == Verdict::reserved;
  // It was let through a gate, which stays shut for the moment that Slurm takes to start it.
  if (!is_reserved && turn.is_overdue && waiter.nodes > 1 && !has_gate(waiter.job->licences))
    return true;
  const auto meter = is_reserved ? turn.blocker.meter : std::nullopt;

  // Room that comes in pieces too small for it goes to smaller jobs.
  const auto frees_too_little = [&](const Started& job) {
    return (!meter || model.is_charged_to(job.demand, *meter)) &&
           !model.is_at_least(job.demand, waiter.demand);
  };
  if (is_reserved && std::any_of(queue.running.begin(), queue.running.end(), frees_too_little))
    return true;
  const Profile& profile = model.profiles[model.demands[waiter.demand].parts.front().profile];
  if (is_reserved && profile.required.size() > 1) return true;

  const Waiter* before = &waiter;
  for (const Turn& later : turns.subspan(1)) {
    if (!is_left_waiting(later)) continue;
    const Waiter& next = queue.waiters[later.waiter];
    if (is_ahead_in_slurm(next, waiter)) return true;
    if (!is_reserved) continue;
    if (later.verdict == Verdict::held) return true;
    if (meter && !model.is_checked_by(next.demand, *meter)) continue;
    if (!model.is_at_least(next.demand, before->demand)) return true;
    if (!later.may_reserve) continue;
    if (is_ahead_in_slurm(next, *before)) return true;
    before = &next;
  }
  return false;
}

void choose_level(const Queue& queue, std::span<const Turn> turns, Holds& holds) {
  size_t tested = 0;
  for (size_t i = 0; i < turns.size() && tested < kMaxSuccessors; ++i) {
    const Turn& turn = turns[i];
    if (!turn.may_reserve ||
        (turn.verdict != Verdict::reserved && turn.verdict != Verdict::starts)) {
      continue;
    }
    ++tested;
    if (!is_at_risk(queue, turns.subspan(i))) continue;
    holds.level = queue.waiters[turn.waiter].tier_priority;
    holds.protected_waiter = turn.waiter;
    return;
  }
}

// Plays out, for each running job, what Slurm would start of a line of jobs if that one ended.
class Endings {
 public:
  Endings(const Queue& queue, const Schedule& schedule, int64_t now) : now_(now) {
    Capacity present = queue.capacity;
    for (const Start& start : schedule.starts) {
      present.take(queue.waiters[start.waiter].demand, start.nodes);
    }
    futures_.push_back({present});
    std::set<uint32_t> tried;
    for (const Started& job : queue.running) {
      if (!tried.insert(job.demand).second) continue;
      futures_.push_back({present});
      futures_.back().capacity.release(job.demand, job.nodes);
      // Slurm frees a job's room under the limits at once, and its nodes only after the epilog.
      futures_.push_back(futures_.back());
      futures_.back().capacity.withhold(job.nodes);
    }
  }

  // Puts a job at the end of the line. Returns false if it could start before an earlier one.
  bool append(uint32_t demand) {
    bool keeps_its_place = true;
    for (Future& future : futures_) {
      const Fit fit = future.capacity.fit(demand, now_);
      if (fit.blocker) {
        future.has_waiter = true;
      } else {
        keeps_its_place = keeps_its_place && !future.has_waiter;
        future.capacity.take(demand, fit.nodes);
      }
    }
    return keeps_its_place;
  }

  // Whether the whole line starts on any one ending, so that more endings cannot reorder it.
  [[nodiscard]] bool any_one_starts_all() const {
    return std::none_of(futures_.begin() + 1, futures_.end(),
                        [](const Future& future) { return future.has_waiter; });
  }

 private:
  struct Future {
    Capacity capacity;
    bool has_waiter = false;
  };

  int64_t now_;
  std::vector<Future> futures_;  // the first has no ending
};

// The reserved job, and the next in rank for as long as they cannot take its room. Slurm starts
// these the moment that a job ends, so no node waits for a tick.
void add_successors(const Queue& queue, const Schedule& schedule, std::span<const Turn> turns,
                    int64_t now, Indexes& line) {
  // Until a larger job has really started, a smaller one could take its room.
  const auto could_displace_a_start = [&](const Waiter& waiter) {
    return std::any_of(schedule.starts.begin(), schedule.starts.end(), [&](const Start& start) {
      return !queue.model().is_at_least(waiter.demand, queue.waiters[start.waiter].demand);
    });
  };
  const Turn& head = turns.front();
  const Waiter* last = &queue.waiters[head.waiter];
  // Under a limit, Slurm would start a part of a het job and then kill it.
  if (is_het(queue, *last)) {
    if (!head.blocker.meter) line.push_back(head.waiter);
    return;
  }
  if (could_displace_a_start(*last)) return;
  line.push_back(head.waiter);
  // While freed nodes are completing, Slurm's backfill can start the second in line first. So only
  // jobs that may fairly swap places are let through together.
  if (head.is_overdue && last->nodes > 1) return;
  Endings endings(queue, schedule, now);
  endings.append(last->demand);
  std::vector<const Waiter*> ahead{last};
  for (const Turn& turn : turns.subspan(1)) {
    if (!is_left_waiting(turn)) continue;
    const Waiter& next = queue.waiters[turn.waiter];
    if (ahead.size() > kMaxSuccessors || last->tasks > 1 || is_het(queue, next)) return;
    if (next.tier_priority != last->tier_priority || next.score != last->score ||
        could_displace_a_start(next))
      return;
    // Two endings within a tick could let a smaller job by, which is harmless only inside a run.
    const auto could_be_wronged = [&](const Waiter* earlier) {
      return !needs_all_of(queue, next, *earlier) &&
             (head.is_overdue ||
              (earlier->origin.run != next.origin.run && !endings.any_one_starts_all()));
    };
    if (std::any_of(ahead.begin(), ahead.end(), could_be_wronged) || !endings.append(next.demand))
      return;
    line.push_back(turn.waiter);
    ahead.push_back(last = &next);
  }
}

}  // namespace

Holds choose_holds(const Queue& queue, const Schedule& schedule, int64_t now) {
  Holds holds;
  const std::span<const Turn> turns = schedule.turns;
  choose_level(queue, turns, holds);

  const auto reserved = std::find_if(turns.begin(), turns.end(), [](const Turn& turn) {
    return turn.verdict == Verdict::reserved;
  });
  // What sets a job aside can pass in a moment, so none is let through behind a protected job.
  const auto first_protected = std::find_if(turns.begin(), reserved, [&](const Turn& turn) {
    return turn.waiter == holds.protected_waiter;
  });
  for (auto turn = turns.begin(); holds.level && turn != first_protected; ++turn) {
    const Waiter& waiter = queue.waiters[turn->waiter];
    if (!waiter.is_locked_out || queue.pool->tiers[waiter.tier].priority > *holds.level) continue;
    Holds none;
    none.locked_out_waiter = turn->waiter;
    return none;
  }
  for (auto turn = turns.begin(); turn != turns.end(); ++turn) {
    if (turn->verdict == Verdict::starts) {
      holds.in_order.push_back(turn->waiter);
    } else if (!queue.waiters[turn->waiter].may_be_held ||
               (turn->verdict == Verdict::set_aside && turn < first_protected)) {
      // Slurm may know better, and keeps such a job's place among other users' jobs.
      holds.unordered.push_back(turn->waiter);
    }
  }
  if (reserved != turns.end()) {
    add_successors(queue, schedule, {reserved, turns.end()}, now, holds.in_order);
  }
  return holds;
}

}  // namespace nodeslot
