#include "scheduler/tick.hpp"

#include "common/base/error.hpp"
#include "scheduler/job_updates.hpp"

namespace nodeslot {
namespace {

// Whatever keeps the plan from coming true, this notices it without knowing what it is.
void keep_vigil(Tick& planned, const Pace& pace, int64_t now) {
  Vigil& vigil = planned.vigil;
  const auto repeated = std::ranges::find_first_of(planned.updates, vigil.sent);
  // Each move back would clear Slurm's reason, and the job would borrow again.
  const auto refused = std::ranges::find_if(planned.queue.waiters, [](const Waiter& waiter) {
    return waiter.job->borrows && waiter.obstacle == Obstacle::slurm_reason;
  });
  vigil.sent = planned.updates;
  if (repeated != planned.updates.end()) {
    vigil.stand_aside(fmt::format("an update of job {} had no effect", repeated->job), pace, now);
  } else if (refused != planned.queue.waiters.end()) {
    vigil.stand_aside(
        fmt::format("Slurm will not let job {} borrow ({})", refused->id, refused->job->reason),
        pace, now);
  } else if (planned.gates.in_the_way.empty() && planned.holds.borrowers.empty()) {
    vigil.room_since = 0;
  } else {
    vigil.time_starts(planned.queue, planned.schedule, pace, now);
  }
}

void stand_back(Tick& planned) {
  planned.holds = {};
  planned.updates.clear();
  planned.gates.open_now();
  for (const Waiter& waiter : planned.queue.waiters) {
    if (waiter.job->borrows) planned.updates.push_back(change_of_loan(*waiter.job));
  }
}

}  // namespace

Tick tick(const Policy& policy, const Pool& pool, const Snapshot& snapshot,
          const Estimates& estimates, const Pace& pace, const std::optional<Vigil>& vigil) {
  const int64_t now = snapshot.now;
  // 1. Set aside the jobs that the ending of the pool's own jobs would not let start.
  Queue queue = make_queue(policy, pool, snapshot);
  queue.is_watched = pool.enforced() && vigil && !vigil->stands_aside(now);
  // 2. Rank the rest.
  const Ranking ranking = rank(queue, estimates, now);
  // 3 to 5. Start what fits, reserve room for the first job that does not, and backfill.
  Schedule schedule = make_schedule(queue, ranking, now);
  Tick planned{std::move(queue), std::move(schedule)};
  // 6. Lend idle nodes to the jobs that are left.
  planned.offer = offer_to(pool, snapshot);
  lend(planned.queue, ranking, planned.offer, now, planned.schedule);
  // 7. Hold: shut the gates, and let the right jobs through.
  if (planned.queue.is_watched) planned.holds = choose_holds(planned.queue, planned.schedule);
  planned.gates = choose_gates(planned.queue, planned.holds.level, snapshot, pace);
  planned.updates =
      job_updates(policy, planned.queue, planned.holds, planned.gates.in_the_way, now);
  // 8. Stand aside if the plan is not coming true. An empty queue makes a fresh start.
  if (vigil && !planned.queue.waiters.empty()) planned.vigil = *vigil;
  if (planned.queue.is_watched) keep_vigil(planned, pace, now);
  if (!planned.queue.is_watched || planned.vigil.stands_aside(now)) stand_back(planned);
  return planned;
}

std::optional<std::string> carry_out(Tick& planned, const Levers& slurm, const Pace& pace,
                                     int64_t began) {
  const auto keep_up = [&] {
    const int64_t spent = slurm.clock() - began;
    if (spent > kLongestTick && !planned.gates.in_the_way.empty()) fail("a tick took {} s", spent);
  };
  const auto failure_of = [](const auto& action) -> std::optional<std::string> {
    try {
      action();
      return std::nullopt;
    } catch (const Error& error) {
      return error.what();
    }
  };
  auto failure = failure_of([&] {
    // The gates first, or a job that goes back behind one could still start.
    slurm.set_gates(planned.gates);
    keep_up();
    for (const JobUpdate& update : planned.updates) {
      slurm.update_job(update);
      keep_up();
    }
  });
  if (!failure || planned.vigil.stands_aside(began)) return failure;
  planned.vigil.stand_aside(*failure, pace, slurm.clock());
  stand_back(planned);
  // If this fails too, the next tick tries again, and the lease ends in any case.
  failure_of([&] { slurm.set_gates(planned.gates); });
  return failure;
}

}  // namespace nodeslot
