#pragma once

#include <nlohmann/json.hpp>
#include <sstream>
#include <string_view>

namespace nodeslot {

// A parsed JSON value for use inside slurmctld. The library's own destructor allocates, so with
// memory short it would end the process; this one does not.
class JsonTree {
 public:
  using Value = nlohmann::json;

  JsonTree() = default;
  JsonTree(const JsonTree&) = delete;
  JsonTree& operator=(const JsonTree&) = delete;
  ~JsonTree() { empty_out(root); }

  // Returns whether the text is JSON of a sane depth.
  bool read(std::string_view text) {
    if (!Value::accept(text) || depth_of(text) > kMaxDepth) return false;
    // Unlike parse(), this builds in place, so a half-built tree is ours to destroy too.
    std::istringstream(std::string(text)) >> root;
    return true;
  }

  static void empty_out(Value& value) noexcept {
    if (!value.is_structured()) return;
    for (Value& child : value) empty_out(child);
    value.clear();
  }

  Value root;

 private:
  static constexpr int kMaxDepth = 256;

  static int depth_of(std::string_view json) {
    int depth = 0;
    int deepest = 0;
    bool in_string = false;
    for (size_t i = 0; i < json.size(); ++i) {
      const char c = json[i];
      if (c == '\\') ++i;
      if (c == '"') in_string = !in_string;
      if (!in_string) depth += c == '[' || c == '{' ? 1 : c == ']' || c == '}' ? -1 : 0;
      deepest = std::max(deepest, depth);
    }
    return deepest;
  }
};

}  // namespace nodeslot
