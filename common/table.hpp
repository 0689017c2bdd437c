#pragma once

#include <string>
#include <vector>

#include "common/text.hpp"

namespace nodeslot {

// Rows of text that anyone may have written. No cell can act as anything but text in any form.
struct Table {
  Strings header;
  std::vector<Strings> rows = {};

  // Columns of numbers are set to the right.
  [[nodiscard]] std::string aligned() const;
};

}  // namespace nodeslot
