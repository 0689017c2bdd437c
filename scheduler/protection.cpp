#include "scheduler/protection.hpp"

#include "common/policy/gate.hpp"

namespace nodeslot {
namespace {

// What the jobs of one tier and the tiers below it have done, which is all that can wrong a job.
struct Rivals {
  uint32_t smallest = UINT32_MAX;              // of those that wait or run
  std::map<uint32_t, int64_t> latest_arrival;  // of those that started, by size
};

Rivals rivals_of(const PoolQueue& queue, uint32_t tier_priority) {
  Rivals rivals;
  for (const Waiter& waiter : queue.waiters) {
    if (waiter.tier_priority > tier_priority || waiter.obstacle != Obstacle::none) continue;
    rivals.smallest = std::min(rivals.smallest, waiter.nodes);
  }
  for (const Job* job : queue.started) {
    if (queue.limits.tiers.at(job->qos).priority > tier_priority) continue;
    if (job->state == Job::State::running && job->het_id == 0) {
      rivals.smallest = std::min(rivals.smallest, job->min_nodes);
    }
    int64_t& latest = rivals.latest_arrival[job->min_nodes];
    latest = std::max(latest, job->submit_time);
  }
  return rivals;
}

enum class Urgency : uint8_t { starved, overdue, none };

// Age alone cannot decide: a large job would wait behind a whole backlog of older small ones.
Urgency urgency_of(const Waiter& waiter, const Rivals& rivals, int64_t protect_after) {
  if (rivals.smallest < waiter.nodes) return Urgency::starved;
  bool overtaken = false;
  for (const auto& [nodes, arrival] : rivals.latest_arrival) {
    // So that a stream of starved large jobs cannot starve the small ones in turn.
    if (nodes > waiter.nodes && arrival > waiter.since + protect_after) return Urgency::starved;
    overtaken = overtaken || arrival > waiter.since;
  }
  return overtaken || waiter.nodes > 1 ? Urgency::overdue : Urgency::none;
}

std::vector<const Waiter*> due_jobs(const PoolQueue& queue, const std::set<uint32_t>& runner_uids,
                                    int64_t now) {
  if (!queue.limits.protect_after) return {};
  const int64_t protect_after = *queue.limits.protect_after;
  std::map<uint32_t, Rivals> rivals;
  std::map<std::tuple<Urgency, int64_t, uint32_t>, const Waiter*> due;
  for (const Waiter& waiter : queue.waiters) {
    if (waiter.obstacle != Obstacle::none || now - waiter.since < protect_after ||
        !runner_uids.contains(waiter.job->uid)) {
      continue;
    }
    const auto [at, fresh] = rivals.try_emplace(waiter.tier_priority);
    if (fresh) at->second = rivals_of(queue, waiter.tier_priority);
    const Urgency urgency = urgency_of(waiter, at->second, protect_after);
    if (urgency != Urgency::none) due[{urgency, waiter.since, waiter.job->id}] = &waiter;
  }
  std::vector<const Waiter*> order;
  order.reserve(due.size());
  for (const auto& [key, waiter] : due) order.push_back(waiter);
  return order;
}

// The nodes that jobs could start on right now.
class Room {
 public:
  explicit Room(const PoolQueue& queue)
      : idle_(queue.idle),
        pool_(int64_t{queue.limits.cap.value_or(UINT32_MAX)} -
              static_cast<int64_t>(queue.used.size())) {
    for (const auto& [qos, tier] : queue.limits.tiers) {
      tiers_[qos] = int64_t{tier.cap.value_or(UINT32_MAX)} - queue.used_by(qos);
    }
  }

  [[nodiscard]] bool is_under_caps(const Waiter& waiter) const {
    return waiter.nodes <= pool_ &&
           std::all_of(waiter.nodes_by_qos.begin(), waiter.nodes_by_qos.end(),
                       [&](const auto& part) { return part.second <= tiers_.at(part.first); });
  }

  [[nodiscard]] bool fits(const Waiter& waiter) const {
    return waiter.nodes <= idle_ && is_under_caps(waiter);
  }

  void take(const Waiter& waiter) {
    idle_ -= waiter.nodes;
    pool_ -= waiter.nodes;
    for (const auto& [qos, nodes] : waiter.nodes_by_qos) tiers_.at(qos) -= nodes;
  }

 private:
  int64_t idle_;
  int64_t pool_;
  std::map<std::string_view, int64_t> tiers_;
};

// Whether Slurm would never start `next` before `first`, so both can pass the gate together and
// no time is lost between ticks. Het jobs are started by backfill, out of order.
bool stays_behind(const Waiter& next, const Waiter& first) {
  return next.job->qos == first.job->qos && next.nodes >= first.nodes && first.job->het_id == 0 &&
         next.job->het_id == 0 &&
         std::pair(next.job->priority, first.job->id) <
             std::pair(first.job->priority, next.job->id);
}

struct Choice {
  const Waiter* waiter;
  bool passes;  // the gate now
};

// In order, up to the first job that must wait; after that, only jobs of a higher tier.
std::vector<Choice> choose_jobs(const PoolQueue& queue, const std::vector<const Waiter*>& due) {
  const Room room_now(queue);
  Room room = room_now;
  std::vector<Choice> chosen;
  const Waiter* blocked = nullptr;
  bool in_step = false;
  for (const Waiter* waiter : due) {
    if (chosen.size() == kMaxUpdatesPerPool / 2) break;
    if (blocked != nullptr && waiter->tier_priority <= blocked->tier_priority) {
      in_step = in_step && stays_behind(*waiter, *chosen.back().waiter);
      if (in_step) chosen.push_back({waiter, true});
    } else if (room.fits(*waiter)) {
      room.take(*waiter);
      chosen.push_back({waiter, true});
      in_step = false;
    } else {
      blocked = waiter;
      // It stays behind the gate if it could take an earlier job's place, or start only in part.
      in_step =
          !room_now.fits(*waiter) && (waiter->job->het_id == 0 || room.is_under_caps(*waiter));
      chosen.push_back({waiter, in_step});
    }
  }
  return chosen;
}

}  // namespace

Protection choose_protection(const PoolQueue& queue, const std::set<uint32_t>& runner_uids,
                             int64_t now) {
  Protection result;
  int64_t level = -1;
  std::set<uint32_t> passing;
  for (const auto& [waiter, passes] : choose_jobs(queue, due_jobs(queue, runner_uids, now))) {
    const Job& job = *waiter->job;
    result.jobs.push_back(job.id);
    level = std::max<int64_t>(level, waiter->tier_priority);
    if (!passes) continue;
    passing.insert(job.id);
    if (has_gate(job.licences)) result.updates.push_back({job.id, without_gate(job.licences)});
    for (const uint32_t id : waiter->put_off) result.updates.push_back({id, std::nullopt, true});
  }
  for (const auto& [qos, tier] : queue.limits.tiers) {
    if (tier.priority <= level) result.closed.push_back(qos);
  }
  // A job that was let through earlier goes back behind the gate. Not one with an obstacle: the
  // gate would hide Slurm's reason, and two such jobs could keep it shut by turns.
  for (const Waiter& waiter : queue.waiters) {
    const Job& job = *waiter.job;
    if (waiter.tier_priority > level || waiter.obstacle == Obstacle::other ||
        (job.het_id != 0 && job.het_id != job.id) || !runner_uids.contains(job.uid) ||
        has_gate(job.licences) || passing.contains(job.id)) {
      continue;
    }
    if (auto licences = with_gate(job.licences, job.qos))
      result.updates.push_back({job.id, *licences});
  }
  result.updates.resize(std::min(result.updates.size(), kMaxUpdatesPerPool));
  return result;
}

std::string gate_reservation(std::string_view pool) {
  return std::string("nodeslot-").append(pool);
}

Strings closed_gates(const Snapshot& snapshot, std::string_view pool) {
  Strings closed;
  for (const Reservation& reservation : snapshot.reservations) {
    if (reservation.name != gate_reservation(pool) || reservation.end_time <= snapshot.now)
      continue;
    for (const std::string& item : licence_items(reservation.licences)) {
      closed.push_back(item.substr(0, item.find('@')));
    }
  }
  std::sort(closed.begin(), closed.end());
  return closed;
}

}  // namespace nodeslot
