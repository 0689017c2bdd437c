// A CSV file, also as spreadsheets save it.
#pragma once

#include <functional>

#include "common/base/text.hpp"

namespace nodeslot {

struct CsvRow {
  size_t line = 0;  // where it ends
  char separator = ',';
  Strings cells;
};

// Calls `take` with the header, which is the first row that has one of the `columns`, and then with
// each row that is not empty. Cells are separated by commas, semicolons or tabs. Throws Error.
void read_csv(const std::string& path, size_t most_bytes, const Strings& columns,
              const std::function<void(CsvRow&)>& take);

}  // namespace nodeslot
