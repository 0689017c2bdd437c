#include <fmt/core.h>

#include "cli/provision/site.hpp"
#include "common/policy/decision.hpp"

namespace nodeslot {
namespace {

constexpr auto kBlocker = Finding::Level::blocker;

void resolve_pool(const Site& site, Pool& pool, Findings& findings) {
  Strings known;
  for (const Partition& partition : site.cluster.partitions) known.push_back(partition.name);
  for (const std::string& name : pool.partitions) {
    if (contains(known, name)) continue;
    findings.add(kBlocker, "partition-missing",
                 fmt::format("pool {} names partition {}, which does not exist{}", pool.name,
                             quote(name), did_you_mean(name, known)),
                 "use one of " + join(known, ", "));
  }
  pool.partition_nodes = static_cast<uint32_t>(site.cluster.nodes_of(pool.partitions).size());
  if (site_factor_span(site.policy, pool) + site.policy.priority_offset > kSiteFactorLimit) {
    findings.add(kBlocker, "site-factor-range",
                 fmt::format("pool {}'s site factors would not fit in a Slurm priority", pool.name),
                 "lower max_score or priority_offset");
  }
}

}  // namespace

void resolve_policy(Site& site, const UidLookup& uid_of, Findings& findings) {
  std::map<uint32_t, std::string> seen;
  for (RunnerUser& user : site.policy.runner_users) {
    const auto uid = uid_of(user.name);
    user.uid = uid.value_or(UINT32_MAX);
    if (!uid) {
      findings.add(kBlocker, "user-missing",
                   fmt::format("runner user {} does not exist on this host", quote(user.name)),
                   "create the user, or fix runner_users");
    } else if (const auto [first, fresh] = seen.emplace(*uid, user.name); !fresh) {
      findings.add(
          kBlocker, "user-twice",
          fmt::format("runner users {} and {} are both uid {}", first->second, user.name, *uid),
          "keep one of them in runner_users");
    }
  }
  for (Pool& pool : site.policy.pools) resolve_pool(site, pool, findings);
  site.policy.default_partition.clear();
  for (const Partition& partition : site.cluster.partitions) {
    if (partition.is_default) site.policy.default_partition = partition.name;
  }
}

}  // namespace nodeslot
