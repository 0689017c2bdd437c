#include "cli/status/find_pools.hpp"

#include <utility>

#include "common/policy/pool_note.hpp"

namespace nodeslot {
namespace {

void take_caps(const std::vector<Limit>& limits, Pool& pool) {
  if (pool.windows.empty()) {
    const Caps caps = enforced_caps(pool, limits);
    std::tie(pool.max_nodes, pool.max_gpus) = std::tie(caps.nodes, caps.gpus);
  }
  for (const Limit& limit : limits) {
    const auto most = static_cast<uint32_t>(std::min<int64_t>(limit.most, UINT32_MAX));
    const Tier* capped = limit.capped_tier(pool);
    for (Tier& tier : pool.tiers) {
      if (&tier == capped) tier.max_nodes = std::min(tier.max_nodes.value_or(most), most);
      if (limit.resource == Resource::gpus && limit.scope == Limit::Scope::each_account &&
          limit.name == qos_name(pool.name, tier.name))
        tier.max_gpus = most;
    }
  }
}

Tier bare_tier(std::string_view name, uint32_t priority, std::optional<uint32_t> cap = {}) {
  return {.name = std::string(name), .when = {}, .priority = priority, .max_nodes = cap, .qos = {}};
}

}  // namespace

std::set<std::string> noted_accounts(const std::map<std::string, Gate>& gates) {
  std::set<std::string> accounts;
  for (const auto& [qos, gate] : gates) accounts.insert(parse_pool_note(gate.note).account);
  return accounts;
}

std::vector<Pool> enforced_pools(const std::map<std::string, Gate>& gates,
                                 const EnforcedLimits& enforced, std::string_view cluster_name,
                                 const Cluster& cluster) {
  std::vector<Pool> pools;
  // In order of name, so a pool's QoS come together.
  for (const auto& [qos, gate] : gates) {
    const auto names = split_qos_name(qos);
    const auto priority = enforced.qos_priorities.find(qos);
    Pool noted = parse_pool_note(gate.note);
    // PrivateData can hide the account, and then the records must serve.
    if (!names || gate.cluster != cluster_name || priority == enforced.qos_priorities.end() ||
        !noted.enforced() || noted.partitions.empty() ||
        !enforced.accounts.contains(noted.account)) {
      continue;
    }
    if (pools.empty() || pools.back().name != names->pool) {
      noted.name = names->pool;
      const Strings lowercase = std::exchange(noted.partitions, {});
      for (const Partition& partition : cluster.partitions) {
        if (contains(lowercase, lower(partition.name))) noted.partitions.push_back(partition.name);
      }
      noted.partition_nodes = static_cast<uint32_t>(cluster.nodes_of(noted.partitions).size());
      pools.push_back(std::move(noted));
    }
    pools.back().tiers.push_back(bare_tier(names->tier, priority->second));
  }
  for (Pool& pool : pools) take_caps(enforced.limits, pool);
  return pools;
}

std::vector<Pool> enforced_pools(const Policy& policy) {
  std::vector<Pool> pools = policy.pools;
  std::erase_if(pools, [](const Pool& pool) { return !pool.enforced(); });
  return pools;
}

bool add_recorded_pools(std::vector<Pool>& pools, Snapshot& snapshot) {
  std::set<std::string, std::less<>> known;
  for (const Pool& pool : pools) known.insert(pool.name);
  std::map<std::string, Pool> found;
  std::map<std::string, uint32_t> latest;  // job id, by pool and by QoS
  for (Job& job : snapshot.jobs) {
    const auto names = split_qos_name(job.qos);
    if (job.state == Job::State::ended || (names && known.contains(names->pool))) continue;
    const auto record = job.record();
    if (!record || record->pool.empty() || record->tier.empty() || known.contains(record->pool))
      continue;
    job.account = "pool " + record->pool;
    job.qos = qos_name(record->pool, record->tier);
    const auto is_latest = [&](const std::string& key) {
      return (latest[key] = std::max(latest[key], job.id)) == job.id;
    };
    Pool& pool = found[record->pool];
    if (is_latest(job.account)) {
      std::tie(pool.name, pool.account, pool.max_nodes, pool.protect_after, pool.mode) = std::tie(
          record->pool, job.account, record->pool_cap, record->protect_after, record->mode);
    }
    if (is_latest(job.qos)) {
      std::erase_if(pool.tiers, [&](const Tier& tier) { return tier.name == record->tier; });
      pool.tiers.push_back(bare_tier(record->tier, 0, record->tier_cap));
    }
    for (std::string& partition : split(job.partitions)) {
      if (!contains(pool.partitions, partition)) pool.partitions.push_back(std::move(partition));
    }
  }
  for (auto& [name, pool] : found) {
    std::erase_if(snapshot.limits, [&recorded = pool](const Limit& limit) {
      const auto names = split_qos_name(limit.name);
      return !recorded.enforced() && names && names->pool == recorded.name;
    });
    for (Limit& limit : caps_as_limits(pool)) snapshot.limits.push_back(std::move(limit));
    pools.push_back(std::move(pool));
  }
  return !found.empty();
}

}  // namespace nodeslot
