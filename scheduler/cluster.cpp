#include "scheduler/cluster.hpp"

namespace nodeslot {

std::string Config::text(std::string_view key) const {
  const auto found = values.find(lower(key));
  return found == values.end() || found->second == "(null)" ? "" : found->second;
}

Strings Config::words(std::string_view key) const { return split(lower(text(key))); }

uint64_t Config::number(std::string_view key) const { return parse_whole(text(key)).value_or(0); }

std::optional<uint64_t> scheduler_parameter(std::string_view parameters, std::string_view name) {
  while (!parameters.empty()) {
    std::string_view value = take_until(parameters, ',');
    if (take_until(value, '=') == name) return parse_whole(value);
  }
  return std::nullopt;
}

const Partition* Cluster::partition(std::string_view name) const {
  const auto found = std::find_if(partitions.begin(), partitions.end(),
                                  [&](const Partition& one) { return one.name == name; });
  return found == partitions.end() ? nullptr : &*found;
}

NodeSet Cluster::nodes_of(const Strings& partition_names) const {
  NodeSet set;
  for (const Partition& one : partitions) {
    if (contains(partition_names, one.name)) set.insert(one.nodes.begin(), one.nodes.end());
  }
  return set;
}

}  // namespace nodeslot
