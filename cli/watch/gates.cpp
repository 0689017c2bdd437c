#include "cli/watch/gates.hpp"

#include <fmt/core.h>

#include "cli/slurm/actions.hpp"
#include "cli/slurm/snapshot_reader.hpp"
#include "common/policy/gate.hpp"

namespace nodeslot {
namespace {

bool is_the_watchers(const Reservation& reservation) {
  return reservation.name.starts_with(gate_reservation("")) && has_gate(reservation.licences);
}

}  // namespace

void set_gates(const std::string& reservation, const Strings& wanted, bool may_stay_shut,
               const Snapshot& snapshot, const Pace& pace) {
  const auto& all = snapshot.reservations;
  const auto found = std::find_if(all.begin(), all.end(),
                                  [&](const Reservation& one) { return one.name == reservation; });
  const Reservation* live = found != all.end() ? &*found : nullptr;
  const GateChange change = gate_change(live, wanted, may_stay_shut, pace, snapshot.now);
  if (change == GateChange::none ||
      (change == GateChange::between_backfill_passes && is_backfill_running())) {
    return;
  }
  Strings licences;
  for (const std::string& qos : wanted) {
    licences.push_back(fmt::format("{}:{}", gate_licence(qos), kGateCount));
  }
  const Reservation next{reservation, join(licences), snapshot.now + pace.lease};
  if (!wanted.empty() && live != nullptr && live->end_time > snapshot.now) {
    return update_reservation(next);
  }
  // Slurm lists an ended reservation for a while, and will not extend it.
  if (live != nullptr) delete_reservation(reservation);
  if (!wanted.empty()) create_reservation(next);
}

Strings gate_reservations(const Snapshot& snapshot) {
  Strings names;
  for (const Reservation& reservation : snapshot.reservations) {
    if (is_the_watchers(reservation)) names.push_back(reservation.name);
  }
  return names;
}

void open_gates_by(int64_t time, const Snapshot& snapshot) {
  for (const Reservation& reservation : snapshot.reservations) {
    if (is_the_watchers(reservation) && reservation.end_time > time) {
      update_reservation({reservation.name, reservation.licences, time});
    }
  }
}

}  // namespace nodeslot
