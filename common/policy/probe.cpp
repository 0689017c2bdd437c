#include "common/policy/probe.hpp"

#include <fmt/core.h>

#include "common/base/text.hpp"

namespace nodeslot {
namespace {

constexpr std::string_view kAnswerStart = "nodeslot-state:";

}  // namespace

std::string format_plugin_state(const PluginState& state) {
  const auto& spank = state.claims_came_by_spank;
  return fmt::format("{} release={} format={} policy={} watched_until={}{}", kAnswerStart,
                     state.release, state.newest_format,
                     state.digest ? std::to_string(*state.digest) : "none", state.watched_until,
                     !spank   ? ""
                     : *spank ? " spank=yes"
                              : " spank=no");
}

std::optional<PluginState> find_plugin_state(std::string_view messages) {
  const size_t start = messages.find(kAnswerStart);
  if (start == std::string_view::npos) return std::nullopt;
  messages.remove_prefix(start);
  PluginState state;
  for (const std::string& field : split(take_until(messages, '\n'), ' ')) {
    std::string_view value = field;
    const std::string_view key = take_until(value, '=');
    if (key == "release") state.release = value;
    if (key == "format")
      state.newest_format = static_cast<uint32_t>(parse_whole(value).value_or(1));
    if (key == "policy") state.digest = parse_whole(value);
    if (key == "spank") state.claims_came_by_spank = value == "yes";
    if (key == "watched_until")
      state.watched_until = static_cast<int64_t>(parse_whole(value).value_or(0));
  }
  return state;
}

}  // namespace nodeslot
