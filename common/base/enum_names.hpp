// The words for an enum's values. An enum joins in by having a names_of() in its namespace.
#pragma once

#include <algorithm>
#include <optional>
#include <string_view>

namespace nodeslot {

template <class Enum>
std::string_view name_of(Enum value) {
  return names_of(value).at(static_cast<size_t>(value));
}

template <class Enum>
std::optional<Enum> from_name(std::string_view name) {
  const auto& names = names_of(Enum{});
  const auto* found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

}  // namespace nodeslot
