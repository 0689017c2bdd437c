#pragma once

#include <cstddef>
#include <exception>
#include <string>

namespace nodeslot {

// A handler for nlohmann's sax_parse() that builds nothing, and stops at bad syntax or too deep a
// value. It goes before a real parse, since copying, walking and writing a tree all recurse.
class JsonCheck {
 public:
  explicit JsonCheck(int max_depth) : levels_left_(max_depth) {}

  [[nodiscard]] bool too_deep() const { return levels_left_ < 0; }

  std::string error;      // the parser's message
  size_t bytes_read = 0;  // up to and including the bad one

  bool start_object(size_t /*size*/) { return --levels_left_ >= 0; }
  bool start_array(size_t size) { return start_object(size); }
  bool end_object() { return ++levels_left_ >= 0; }
  bool end_array() { return end_object(); }
  bool parse_error(size_t position, const std::string& /*token*/, const std::exception& cause) {
    bytes_read = position;
    error = cause.what();
    return false;
  }
  static constexpr auto pass = [](const auto&... /*unused*/) { return true; };
  static constexpr auto null = pass, boolean = pass, number_integer = pass, number_unsigned = pass,
                        number_float = pass, string = pass, binary = pass, key = pass;

 private:
  int levels_left_;
};

}  // namespace nodeslot
