// What the watcher remembers about a pending job. It keeps this in the job's record, under the key
// "watch", so that it outlasts a restart and `why` can read it on any host.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace nodeslot {

struct WatchNote {
  int64_t lift = 0;           // added to the job's site factor
  int64_t room_since = 0;     // when room for it was first seen; 0 while it has none
  int64_t gave_up_until = 0;  // no room is kept for it before then
  int64_t give_ups = 0;
  int64_t since = 0;         // when it became eligible, before the watcher changed its begin time
  int64_t parked_until = 0;  // the begin time that the watcher gave it

  bool operator==(const WatchNote&) const = default;
};

WatchNote read_watch_note(std::string_view admin_comment);

// Changes nothing else in the comment. Gives nothing if the comment has no record.
std::optional<std::string> write_watch_note(std::string_view admin_comment, const WatchNote& note);

}  // namespace nodeslot
