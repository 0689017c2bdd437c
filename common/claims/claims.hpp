// Step 2 of a submission: forwarded text becomes typed claims. All of it can be forged.
#pragma once

#include <optional>
#include <string>

#include "common/claims/environment.hpp"

namespace nodeslot {

constexpr uint32_t kMaxNodeCount = 1'000'000;

enum class Client : uint8_t { unknown, sbatch, salloc, srun };

struct Claims {
  Identity identity;
  std::optional<uint32_t> node_count;
  bool count_is_explicit = false;  // false for the sum of the roles
  double score = 0;
  Strings labels;
  Client client = Client::unknown;
  bool in_job = false;
  std::optional<uint32_t> parent_job;
  std::string launch;

  // What is wrong with a malformed explicit count. Apart, since it can refuse a job.
  std::string count_problem;
  // What is wrong with each other claim that was ignored.
  Strings problems;
};

Claims parse_claims(RawClaims raw);

// Whether a job that claims this launch is from that `nodeslot run`, or from one inside it.
inline bool is_of_launch(std::string_view claimed, std::string_view launch) {
  return claimed.starts_with(launch) && (claimed == launch || claimed[launch.size()] == '.');
}

}  // namespace nodeslot
