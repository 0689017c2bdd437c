// What a recipe of either schema comes down to, and the nodes that srt-slurm asks for it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

namespace nodeslot {

struct Layout {
  struct Role {
    std::optional<uint64_t> nodes;
    uint64_t workers = 0;
    std::optional<uint64_t> gpus_per_worker;
  };

  Role prefill;
  Role decode;
  Role agg;
  uint64_t gpus_per_node = 4;
  bool colocate = false;
  bool colocate_across_nodes = false;
  uint64_t service_nodes = 0;
  std::array<bool, 3> dedicated = {};  // discovery, frontend, benchmark client
  bool share_dedicated_node = true;

  [[nodiscard]] uint64_t worker_nodes() const;
  [[nodiscard]] uint64_t nodes() const;
};

}  // namespace nodeslot
