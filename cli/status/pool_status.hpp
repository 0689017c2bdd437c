// What `status`, `why` and the metrics show of a pool. Slurm's own reason for a job can be stale,
// so the cause of each wait is worked out from usage and limits.
#pragma once

#include "scheduler/pool_queue.hpp"

namespace nodeslot {

enum class Cause : uint8_t {
  held,
  dependency,
  begin_time,
  over_pool_cap,
  over_tier_cap,
  partition_down,
  nodes_down,
  slurm_limit,
  gate,
  tier_cap,
  pool_full,
  nodes_busy,
  scheduler,
};
// A stable name, for scripts.
std::string_view cause_name(Cause cause);

struct Usage {
  uint32_t in_use = 0;
  std::optional<uint32_t> cap;
  uint32_t running = 0;
  uint32_t waiting = 0;
  uint32_t nodes_waiting = 0;
  int64_t oldest_wait = 0;  // of the jobs that could start

  [[nodiscard]] uint32_t free() const {
    return cap.value_or(UINT32_MAX) - std::min(in_use, cap.value_or(0));
  }
};

struct TierStatus {
  std::string name;
  std::string qos;
  uint32_t priority = 0;
  Usage usage;
  bool gate_closed = false;
};

struct Wait {
  Waiter waiter;
  Cause cause = Cause::scheduler;
  size_t tier = 0;  // index of the tier that holds it, or else of its first component's
  bool is_protected = false;
};

// Borrows from the limits and the snapshot.
struct PoolStatus {
  const PoolLimits* limits = nullptr;
  Usage usage;
  uint32_t nodes = 0;
  uint32_t down = 0;
  uint32_t idle = 0;
  std::vector<TierStatus> tiers;  // the highest first
  std::vector<Wait> queue;        // in start order; the jobs that cannot start come last
};

std::vector<PoolStatus> statuses_of(const std::vector<PoolLimits>& pools, const Snapshot& snapshot);

}  // namespace nodeslot
