#pragma once

#include <chrono>
#include <string>

#include "common/base/text.hpp"

namespace nodeslot {

struct Outcome {
  bool succeeded = false;
  std::string out;
  std::string err;

  // What the program said about its failure, on one line.
  [[nodiscard]] std::string complaint() const;
};

// Runs a program from PATH with no shell and no input. One that outlasts `limit` is killed and
// fails. Throws Error if it cannot be started.
Outcome run_program(const Strings& argv, std::chrono::seconds limit);

}  // namespace nodeslot
