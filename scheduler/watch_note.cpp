#include "scheduler/watch_note.hpp"

#include <fmt/core.h>

#include <array>

#include "common/base/text.hpp"

namespace nodeslot {
namespace {

// A record's text values hold no bare quote, so no claim can imitate these.
constexpr std::string_view kRecordStart = R"("nodeslot":{"v":1)";
constexpr std::string_view kNoteStart = R"(,"watch":")";
constexpr std::array<std::pair<std::string_view, int64_t WatchNote::*>, 6> kNoteFields = {{
    {"lift", &WatchNote::lift},
    {"room_since", &WatchNote::room_since},
    {"gave_up_until", &WatchNote::gave_up_until},
    {"give_ups", &WatchNote::give_ups},
    {"since", &WatchNote::since},
    {"parked_until", &WatchNote::parked_until},
}};

// The note with its key, or the empty place for one, which is straight after the version.
std::optional<std::string_view> find_note(std::string_view comment) {
  const size_t start = comment.rfind(kRecordStart);
  if (start == std::string_view::npos) return std::nullopt;
  comment.remove_prefix(start + kRecordStart.size());
  if (!comment.starts_with(',')) return std::nullopt;
  return comment.substr(
      0, comment.starts_with(kNoteStart) ? comment.find('"', kNoteStart.size()) + 1 : 0);
}

}  // namespace

WatchNote read_watch_note(std::string_view admin_comment) {
  WatchNote note;
  std::string_view rest = find_note(admin_comment).value_or("");
  if (rest.empty()) return note;
  for (rest = rest.substr(kNoteStart.size()); !rest.empty();) {
    std::string_view value = take_until(rest, ' ');
    const std::string_view key = take_until(value, '=');
    for (const auto& [name, field] : kNoteFields) {
      if (key != name) continue;
      note.*field = static_cast<uint32_t>(parse_whole(take_until(value, '"')).value_or(0));
    }
  }
  return note;
}

std::optional<std::string> write_watch_note(std::string_view admin_comment, const WatchNote& note) {
  const auto old = find_note(admin_comment);
  if (!old) return std::nullopt;
  Strings fields;
  for (const auto& [name, field] : kNoteFields) {
    if (note.*field != 0) fields.push_back(fmt::format("{}={}", name, note.*field));
  }
  return std::string(admin_comment)
      .replace(static_cast<size_t>(old->data() - admin_comment.data()), old->size(),
               fields.empty() ? "" : fmt::format("{}{}\"", kNoteStart, join(fields, " ")));
}

}  // namespace nodeslot
