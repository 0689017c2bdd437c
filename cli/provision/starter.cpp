#include "cli/provision/starter.hpp"

#include <fmt/core.h>

#include "common/base/error.hpp"

namespace nodeslot {
namespace {

std::vector<Strings> group_partitions(const Cluster& cluster, const Strings& wanted) {
  std::vector<Strings> groups;
  for (const Partition& partition : cluster.partitions) {
    if (partition.nodes.empty() || (!wanted.empty() && !contains(wanted, partition.name))) continue;
    Strings merged;
    std::erase_if(groups, [&](const Strings& group) {
      const NodeSet nodes = cluster.nodes_of(group);
      const bool overlaps = std::any_of(nodes.begin(), nodes.end(), [&](uint32_t node) {
        return partition.nodes.contains(node);
      });
      if (overlaps) merged.insert(merged.end(), group.begin(), group.end());
      return overlaps;
    });
    merged.push_back(partition.name);
    groups.push_back(std::move(merged));
  }
  return groups;
}

std::string pool_name(const std::string& partition, const Strings& taken) {
  std::string stem = lower(partition).substr(0, 32);
  std::replace_if(
      stem.begin(), stem.end(), [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  std::string name = stem;
  for (int copy = 2; contains(taken, name); ++copy) name = fmt::format("{}_{}", stem, copy);
  return name;
}

// Quoted, since YAML would read a name such as `null` as something else.
std::string yaml_list(const Strings& names) {
  return fmt::format("[\"{}\"]", join(names, "\", \""));
}

}  // namespace

std::string starter_policy(const Site& site, const Strings& runner_users,
                           const Strings& partitions) {
  Strings known;
  for (const Partition& partition : site.cluster.partitions) known.push_back(partition.name);
  for (const std::string& name : partitions) {
    if (!contains(known, name))
      fail("no partition {}; use one of {}", quote(name), join(known, ", "));
  }
  std::string text = fmt::format(
      "# See nodeslot.yaml(5). `nodeslot apply` puts it in force.\nversion: 2\n\n"
      "# Every job of these Unix users is managed. Nobody else's is touched.\nrunner_users: "
      "{}\n\npools:\n",
      yaml_list(runner_users));
  Strings names;
  for (const Strings& group : group_partitions(site.cluster, partitions)) {
    const size_t nodes = site.cluster.nodes_of(group).size();
    names.push_back(pool_name(group.front(), names));
    text += fmt::format(
        "  \"{0}\":\n    partitions: {1}\n    account: ci-{0}\n"
        "    max_nodes: {2}  # of {3}; a guess, which `nodeslot report` will test\n"
        "    mode: observe  # records decisions and changes nothing; then switch to enforce\n",
        names.back(), yaml_list(group), std::max<size_t>(nodes * 2 / 3, 1), nodes);
  }
  if (names.empty()) fail("this cluster has no partition with nodes");
  // Slurm scales by the highest QoS priority, so a higher one would shrink the site's own.
  const uint64_t top = top_qos_priority(site);
  const uint64_t step = top > 1 ? std::clamp<uint64_t>(top / 3, 1, INT32_MAX / 3) : 100;
  return text + fmt::format(
                    "\n# The first match wins.\ntiers:\n"
                    "  - {{name: push, when: {{event: [push, release]}}, priority: {}}}\n"
                    "  - {{name: pr, when: {{event: pull_request}}, priority: {}}}\n"
                    "  - {{name: default, priority: {}}}\n",
                    3 * step, 2 * step, step);
}

Strings slurm_conf_lines(Site site) {
  const Config& config = site.cluster.config;
  Strings lines;
  const auto extend = [&](std::string_view key, const Strings& additions) {
    Strings items = split(config.text(key));
    std::erase(items, "none");
    const size_t had = items.size();
    for (const std::string& item : additions) {
      const auto is_set = [&](const std::string& own) {
        return lower(own).find(item.substr(0, item.find('='))) != std::string::npos;
      };
      if (std::none_of(items.begin(), items.end(), is_set)) items.push_back(item);
    }
    if (items.size() > had) lines.push_back(fmt::format("{}={}", key, join(items)));
  };
  const auto require = [&](std::string_view key, std::string_view value) {
    if (config.text(key) != value) lines.push_back(fmt::format("{}={}", key, value));
  };
  extend("JobSubmitPlugins", {"nodeslot"});
  require("AccountingStorageType", "accounting_storage/slurmdbd");
  extend("AccountingStorageEnforce", {"limits", "qos"});
  require("PriorityType", "priority/multifactor");
  for (Pool& pool : site.policy.pools) pool.mode = Mode::enforce;
  if (const uint64_t weight = qos_weight_needed(site);
      weight > config.number("PriorityWeightQOS")) {
    // With room for a larger cap or another tier.
    lines.push_back(fmt::format("PriorityWeightQOS={}",
                                std::min<uint64_t>((weight / 500 + 1) * 1000, UINT32_MAX - 2)));
  }
  extend("SchedulerParameters", {"default_queue_depth=2000"});
  return lines;
}

}  // namespace nodeslot
