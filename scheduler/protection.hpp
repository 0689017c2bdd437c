// The watcher's choice, as a pure function of a pool's queue and the time. docs/waiting.md has the
// rules in words.
#pragma once

#include "scheduler/pool_queue.hpp"

namespace nodeslot {

// Keeps a tick's RPCs bounded. What is left over waits for the next tick.
constexpr size_t kMaxUpdatesPerPool = 32;

struct Protection {
  std::vector<uint32_t> jobs;  // protected, the most urgent first
  Strings closed;              // the QoS whose gates are to be shut
  std::vector<JobUpdate> updates;

  bool operator==(const Protection&) const = default;
};

Protection choose_protection(const PoolQueue& queue, const std::set<uint32_t>& runner_uids,
                             int64_t now);

// The reservation that shuts a pool's gates.
std::string gate_reservation(std::string_view pool);

// The QoS whose gates that reservation shuts now.
Strings closed_gates(const Snapshot& snapshot, std::string_view pool);

}  // namespace nodeslot
