#include "common/table.hpp"

namespace nodeslot {
namespace {

// In terminal columns, near enough: marks take none; CJK and emoji take two.
size_t width_of(std::string_view text) {
  size_t width = 0;
  while (!text.empty()) {
    const char32_t c = take_code_point(text);
    const bool mark = (c >= 0x300 && c < 0x370) || c == 0x200D || (c >= 0xFE00 && c < 0xFE10);
    const bool wide = (c >= 0x2E80 && c < 0xD7A4) || (c >= 0xFF01 && c < 0xFF61) || c >= 0x1F300;
    width += mark ? 0 : wide ? 2 : 1;
  }
  return width;
}

bool is_numeric(const std::vector<Strings>& rows, size_t column) {
  return std::all_of(rows.begin(), rows.end(), [&](const Strings& row) {
    return row[column].find_first_not_of("0123456789.-") == std::string::npos;
  });
}

}  // namespace

std::string Table::aligned() const {
  std::vector<size_t> widths(header.size());
  std::vector<bool> numeric;
  for (size_t i = 0; i < header.size(); ++i) numeric.push_back(is_numeric(rows, i));
  std::vector<Strings> lines;
  lines.reserve(rows.size() + 1);
  const auto measure = [&](const Strings& row) {
    Strings& line = lines.emplace_back(row.size());
    for (size_t i = 0; i < row.size(); ++i) {
      line[i] = printable(row[i]);
      widths[i] = std::max(widths[i], width_of(line[i]));
    }
  };
  measure(header);
  std::for_each(rows.begin(), rows.end(), measure);

  std::string out;
  for (const Strings& line : lines) {
    for (size_t i = 0; i < line.size(); ++i) {
      const size_t padding = widths[i] - width_of(line[i]);
      out.append(numeric[i] ? padding : 0, ' ').append(line[i]);
      out.append(numeric[i] ? 2 : padding + 2, ' ');
    }
    out.erase(out.find_last_not_of(' ') + 1) += '\n';
  }
  return out;
}

}  // namespace nodeslot
