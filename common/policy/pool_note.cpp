#include "common/policy/pool_note.hpp"

#include <fmt/core.h>

namespace nodeslot {

std::string format_pool_note(const Pool& pool) {
  constexpr size_t kColumnWidth = 255;
  std::string note = fmt::format(
      "nodeslot v=1 account={} mode={} protect_after={}", pool.account, name_of(pool.mode),
      pool.protect_after ? std::to_string(*pool.protect_after) : "never");
  if (pool.order != Order::jobs) note += fmt::format(" order={}", name_of(pool.order));
  if (!pool.windows.empty()) {
    note += " windows=yes";
    if (pool.max_nodes) note += fmt::format(" max_nodes={}", *pool.max_nodes);
    if (pool.max_gpus) note += fmt::format(" max_gpus={}", *pool.max_gpus);
  }
  const std::string whole = note + " partitions=" + lower(join(pool.partitions));
  return whole.size() <= kColumnWidth ? whole : note;
}

Pool parse_pool_note(std::string_view note) {
  Pool pool;
  while (!note.empty()) {
    std::string_view value = take_until(note, ' ');
    const std::string_view key = take_until(value, '=');
    if (key == "account") pool.account = value;
    if (key == "mode") pool.mode = from_name<Mode>(value).value_or(pool.mode);
    if (key == "protect_after") pool.protect_after = parse_whole(value);
    if (key == "order") pool.order = from_name<Order>(value).value_or(pool.order);
    if (key == "windows") pool.windows.resize(1);
    if (key == "max_nodes") pool.max_nodes = parse_whole(value);
    if (key == "max_gpus") pool.max_gpus = parse_whole(value);
    if (key == "partitions") pool.partitions = split(value);
  }
  return pool;
}

}  // namespace nodeslot
