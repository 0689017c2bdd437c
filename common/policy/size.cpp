#include "common/policy/size.hpp"

namespace nodeslot {
namespace {

uint32_t nodes_for(std::optional<uint32_t> total, std::optional<uint32_t> per_node) {
  if (!total || per_node.value_or(0) == 0) return 0;
  return static_cast<uint32_t>((uint64_t{*total} + *per_node - 1) / *per_node);
}

}  // namespace

std::optional<NodeRange> asked_nodes(const Shape& shape) {
  const uint32_t listed = shape.listed_nodes.value_or(0);
  if (shape.min_nodes) {
    const uint32_t most = shape.max_nodes.value_or(0);
    // Newer Slurms pick -N nodes out of a longer list.
    const uint32_t least =
        most != 0 && listed > most ? *shape.min_nodes : std::max(*shape.min_nodes, listed);
    return NodeRange{least, std::max(least, most)};
  }
  const uint32_t nodes = std::max({listed, nodes_for(shape.tasks, shape.tasks_per_node),
                                   nodes_for(shape.gpus, shape.gpus_per_node)});
  if (nodes == 0) return std::nullopt;
  return NodeRange{nodes, nodes};
}

bool takes_declared_size(const Request& request) {
  const Shape& shape = request.shape;
  const Client client = request.claims.client;
  return (client == Client::sbatch || client == Client::salloc) && !request.claims.in_job &&
         !request.het_component && !shape.min_nodes && !shape.listed_nodes && !shape.tasks &&
         !shape.tasks_per_gpu && !shape.gpus;
}

std::optional<uint32_t> count_gpus(std::string_view tres) {
  uint64_t total = 0;
  while (!tres.empty()) {
    std::string_view item = take_until(tres, ',');
    if (item.starts_with("gres:") || item.starts_with("gres/")) item.remove_prefix(5);
    if (item.substr(0, item.find_first_of(":=")) != "gpu") continue;
    // With no count, the last field is "gpu" or its type, and one is meant.
    const uint64_t count = parse_whole(item.substr(item.find_last_of(":=") + 1)).value_or(1);
    total += std::min<uint64_t>(count, UINT32_MAX);
  }
  if (total == 0) return std::nullopt;
  return static_cast<uint32_t>(std::min<uint64_t>(total, UINT32_MAX));
}

}  // namespace nodeslot
