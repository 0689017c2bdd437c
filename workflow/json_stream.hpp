#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <string>

namespace nodeslot {

using Json = nlohmann::ordered_json;

// Calls `visit` with each top-level value of JSON or JSON Lines, and the line on which it starts.
// `file` is "-" for stdin. Throws Error.
void read_json_values(const std::string& file,
                      const std::function<void(Json&, size_t line)>& visit);

}  // namespace nodeslot
