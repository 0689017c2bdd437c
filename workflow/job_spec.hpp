// What a matrix row, or a job's variables, say about its size. Nothing is checked yet.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/claims/environment.hpp"
#include "workflow/json_stream.hpp"

namespace nodeslot {

// A number as the user wrote it, with the key or variable to name in an error.
struct Count {
  std::string name;
  std::optional<std::string> text;
};

struct Role {
  std::vector<Count> nodes;  // each PREFILL_NODES or DECODE_NODES
  Count workers;
  Count tp;
  Count pp;
  Count pcp;
  std::string hardware;
};

struct JobSpec {
  Count node_count;
  Count num_nodes;
  bool disaggregated = false;
  bool multi_node = false;
  Strings config_files;
  std::vector<Role> roles;
  std::string runner;
};

bool is_row(const Json& value);
// The field as text: a string as it is, anything else as JSON; empty if absent or null.
std::string text_of(const Json& object, const char* key);

// Throws Error for a role or its settings of the wrong type.
JobSpec spec_of_row(const Json& row);
JobSpec spec_of_variables(const Environment& environment);

}  // namespace nodeslot
