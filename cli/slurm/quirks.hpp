#pragma once

#include "scheduler/cluster.hpp"

namespace nodeslot {

// For a version such as "22.05.8".
inline Quirks quirks_of(std::string_view version) {
  const uint64_t year = parse_whole(take_until(version, '.')).value_or(0);
  const std::pair<uint64_t, uint64_t> release{year,
                                              parse_whole(take_until(version, '.')).value_or(0)};
  const auto since = [&](uint64_t major, uint64_t minor) {
    return release >= std::pair{major, minor};
  };
  return {.licence_share_is_percentallowed = !since(23, 2),
          .accounts_inherit_access = since(23, 2),
          .miscounts_het_jobs = since(26, 5)};
}

}  // namespace nodeslot
