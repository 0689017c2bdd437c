#include "common/policy/match.hpp"

#include <fmt/core.h>

namespace nodeslot {
namespace {

std::string_view text_of(Key key, const Facts& facts) {
  const Identity& identity = facts.claims.identity;
  switch (key) {
    case Key::user: return facts.user;
    case Key::pool: return facts.pool;
    case Key::repository: return identity[Claim::repository];
    case Key::event: return identity[Claim::event];
    case Key::ref: return identity[Claim::ref];
    case Key::workflow: return identity[Claim::workflow];
    case Key::actor: return identity[Claim::actor];
    case Key::runner: return identity[Claim::runner];
    case Key::ci: return ci_of(identity);
    case Key::label:
    case Key::nodes: break;
  }
  return {};
}

}  // namespace

bool holds(const Condition& condition, const Facts& facts) {
  if (condition.key == Key::nodes) {
    return std::any_of(condition.ranges.begin(), condition.ranges.end(), [&](NodeRange range) {
      return facts.nodes >= range.least && facts.nodes <= range.most;
    });
  }
  const bool ignore_case = condition.key == Key::repository || condition.key == Key::actor;
  const auto matches = [&](std::string_view text) {
    return !text.empty() &&
           std::any_of(condition.patterns.begin(), condition.patterns.end(),
                       [&](const auto& pattern) { return glob_match(pattern, text, ignore_case); });
  };
  if (condition.key == Key::label) {
    return std::any_of(facts.claims.labels.begin(), facts.claims.labels.end(), matches);
  }
  return matches(text_of(condition.key, facts));
}

std::string describe_miss(const Condition& condition, const Facts& facts) {
  const std::string text = condition.key == Key::label ? join(facts.claims.labels)
                                                       : std::string(text_of(condition.key, facts));
  const std::string actual = condition.key == Key::nodes ? std::to_string(facts.nodes)
                             : text.empty()              ? "unset"
                                                         : quote(text);
  return fmt::format("{} is {}, not {}", name_of(condition.key), actual,
                     printable(join(condition.patterns, " or ")));
}

}  // namespace nodeslot
