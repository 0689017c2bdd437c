#pragma once

#include "scheduler/cluster.hpp"

namespace nodeslot {

// For a version such as "22.05.8". Releases are named YY.MM, so they sort as text.
inline Quirks quirks_of(std::string_view version) {
  return {.licence_share_is_percentallowed = version < "23.02",
          .accounts_inherit_access = version >= "23.02",
          .miscounts_het_jobs = version.starts_with("26.05")};
}

}  // namespace nodeslot
