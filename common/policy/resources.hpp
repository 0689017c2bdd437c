#pragma once

#include <compare>
#include <cstdint>

namespace nodeslot {

// What a Slurm limit can count, of the things that nodeslot plans for.
enum class Resource : uint8_t { nodes, cpus, memory, gpus, jobs };

// What jobs that share a node divide between them.
struct Resources {
  int64_t cpus = 0;
  int64_t memory = 0;  // MB
  int64_t gpus = 0;

  auto operator<=>(const Resources&) const = default;

  [[nodiscard]] bool covers(const Resources& other) const {
    return cpus >= other.cpus && memory >= other.memory && gpus >= other.gpus;
  }
  Resources operator+(const Resources& other) const {
    return {cpus + other.cpus, memory + other.memory, gpus + other.gpus};
  }
  Resources operator*(int64_t times) const { return {cpus * times, memory * times, gpus * times}; }
  Resources operator/(int64_t parts) const { return {cpus / parts, memory / parts, gpus / parts}; }
};

}  // namespace nodeslot
