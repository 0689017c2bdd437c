#pragma once

#include <pwd.h>
#include <cstdint>

#include <optional>
#include <string>

namespace nodeslot {

inline std::optional<uint32_t> uid_of(const std::string& name) {
  const passwd* entry = getpwnam(name.c_str());
  return entry != nullptr ? std::optional(entry->pw_uid) : std::nullopt;
}

inline std::string user_name(uint32_t uid) {
  const passwd* entry = getpwuid(uid);
  return entry != nullptr ? entry->pw_name : std::to_string(uid);
}

}  // namespace nodeslot
