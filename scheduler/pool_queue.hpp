// One pool's part of a queue snapshot: what it uses, who waits, and who could not start anyway.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "scheduler/snapshot.hpp"

namespace nodeslot {

// A pool as the queue needs it. It comes from the active policy or, on a login node, from Slurm.
struct PoolLimits {
  struct TierLimits {
    std::string name;
    uint32_t priority = 0;
    std::optional<uint32_t> cap;
  };

  std::string name;
  std::string account;
  Strings partitions;
  std::optional<uint32_t> cap;
  std::optional<uint32_t> protect_after;
  std::map<std::string, TierLimits> tiers;  // by QoS
  Mode mode = Mode::enforce;
};
PoolLimits limits_of(const Policy& policy, const Pool& pool);

// What would stop a job even if the pool were empty.
enum class Obstacle : uint8_t {
  none,
  held,
  dependency,
  not_due,
  over_pool_cap,
  over_tier_cap,
  partition_down,
  too_few_nodes,
  other,  // see Slurm's reason
};

// A pending job, or a whole het job.
struct Waiter {
  const Job* job = nullptr;  // the first component
  uint32_t nodes = 0;
  std::map<std::string_view, uint32_t> nodes_by_qos;
  uint32_t tier_priority = 0;
  int64_t since = 0;  // when it could first have started
  Obstacle obstacle = Obstacle::none;
  std::vector<uint32_t> put_off;  // het components that Slurm is delaying after a failed start
  uint32_t usable_nodes = 0;      // up, in its partitions and not excluded
};

// Borrows from the limits and the snapshot.
struct PoolQueue {
  PoolQueue(const PoolLimits& pool, const Snapshot& snapshot);

  [[nodiscard]] uint32_t used_by(std::string_view qos) const;

  const PoolLimits& limits;
  NodeSet nodes;  // of its partitions
  NodeSet used;   // a shared node counts once, as in Slurm
  std::map<std::string_view, NodeSet> used_by_qos;
  uint32_t up = 0;
  uint32_t idle = 0;                // up, and running no one's job
  std::vector<const Job*> started;  // running, or ended a short while ago
  std::vector<Waiter> waiters;      // in Slurm's order
};

}  // namespace nodeslot
