#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace nodeslot {

struct Finding {
  enum class Level : uint8_t {
    blocker,  // a cap would not hold or a job could never start, so apply refuses
    broken,   // nodeslot does not work, but applying a policy does no harm
    warning,
    note,
  };

  Level level = Level::note;
  std::string check;  // a stable name, for scripts
  std::string message;
  std::string mend;

  [[nodiscard]] bool is_error() const { return level <= Level::broken; }
  [[nodiscard]] std::string_view label() const {
    return is_error() ? "error" : level == Level::warning ? "warning" : "note";
  }
};

struct Findings {
  std::vector<Finding> all;

  void add(Finding::Level level, std::string check, std::string message, std::string mend = {});
  [[nodiscard]] bool any(Finding::Level level) const;
};

}  // namespace nodeslot
