#pragma once

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <optional>

#include "common/io/github.hpp"

namespace nodeslot {

using OutputJson = nlohmann::ordered_json;

template <class Value>
OutputJson or_null(const std::optional<Value>& value) {
  return value ? OutputJson(*value) : OutputJson();
}

// As ASCII, so that no one's text can act on a terminal. An indent of -1 gives one line.
inline std::string format_json(const OutputJson& json, int indent = 2) {
  return without_workflow_commands(
             json.dump(indent, ' ', true, OutputJson::error_handler_t::replace)) +
         '\n';
}

inline void print_json(const OutputJson& json, int indent = 2) {
  fmt::print("{}", format_json(json, indent));
}

}  // namespace nodeslot
