#include "cli/provision/findings.hpp"

#include <algorithm>

namespace nodeslot {

void Findings::add(Finding::Level level, std::string check, std::string message, std::string mend) {
  // Kept with the gravest first.
  const auto after = std::find_if(all.begin(), all.end(),
                                  [&](const Finding& other) { return other.level > level; });
  all.insert(after, {level, std::move(check), std::move(message), std::move(mend)});
}

bool Findings::any(Finding::Level level) const {
  return std::any_of(all.begin(), all.end(),
                     [&](const Finding& one) { return one.level == level; });
}

}  // namespace nodeslot
