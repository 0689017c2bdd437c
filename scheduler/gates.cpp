#include "scheduler/gates.hpp"

#include "common/policy/gate.hpp"

namespace nodeslot {
namespace {

GateChange gate_change(const Gates& gates, bool has_waiters, const Pace& pace, int64_t now) {
  if (gates.live == nullptr) return gates.shut.empty() ? GateChange::none : GateChange::now;
  const Strings shut = gates_shut_by(*gates.live, now);
  const int64_t left = gates.live->end_time - now;
  if (!std::ranges::includes(shut, gates.shut) ||
      (!gates.shut.empty() && left <= 2 * pace.tick + 2))
    return GateChange::now;
  // A gate that is not needed does little harm, since jobs are let through it, and may soon be
  // again.
  const bool opens =
      shut != gates.shut && (!has_waiters || now - gates.live->start_time >= pace.lease / 4);
  return opens || left < pace.lease / 3 ? GateChange::between_backfill_passes : GateChange::none;
}

}  // namespace

Gates choose_gates(const Queue& queue, std::optional<uint32_t> level, const Snapshot& snapshot,
                   const Pace& pace) {
  const Pool& pool = *queue.pool;
  Gates gates;
  for (const Tier& tier : pool.tiers) {
    const std::string qos = qos_name(pool.name, tier.name);
    const bool shuts = level && tier.priority <= *level;
    if (shuts) gates.shut.push_back(qos);
    if (shuts || contains(snapshot.shut_gates, qos)) gates.in_the_way.push_back(qos);
  }
  std::ranges::sort(gates.shut);
  for (const Reservation& reservation : snapshot.reservations) {
    if (reservation.name == gate_reservation(pool.name)) gates.live = &reservation;
  }
  gates.until = snapshot.now + pace.lease;
  gates.change = gate_change(gates, !queue.waiters.empty(), pace, snapshot.now);
  return gates;
}

std::string gate_reservation(std::string_view pool) {
  return std::string("nodeslot-").append(pool);
}

Strings gates_shut_by(const Reservation& reservation, int64_t now) {
  Strings shut;
  if (reservation.end_time <= now) return shut;
  for (const std::string& item : licence_items(reservation.licences)) {
    shut.push_back(item.substr(0, item.find('@')));
  }
  std::ranges::sort(shut);
  return shut;
}

}  // namespace nodeslot
