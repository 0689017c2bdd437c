#include "cli/status/find_pools.hpp"

#include "common/policy/pool_note.hpp"
#include "common/policy/qos_options.hpp"

namespace nodeslot {

std::vector<PoolLimits> enforced_pools(const Accounting& accounting, std::string_view cluster_name,
                                       const Cluster& cluster) {
  std::vector<PoolLimits> pools;
  // In order of name, so a pool's QoS come together.
  for (const auto& [qos, gate] : accounting.gates) {
    const auto names = split_qos_name(qos);
    const auto settings = accounting.qos.find(qos);
    const Pool note = parse_pool_note(gate.note);
    // PrivateData can hide the account, and then the records must serve.
    const Association* account = accounting.association(note.account);
    if (!names || gate.cluster != cluster_name || settings == accounting.qos.end() ||
        !note.enforced() || note.partitions.empty() || account == nullptr) {
      continue;
    }
    if (pools.empty() || pools.back().name != names->pool) {
      pools.push_back(
          {std::string(names->pool), note.account, {}, account->node_cap, note.protect_after, {}});
      for (const Partition& partition : cluster.partitions) {
        if (contains(note.partitions, lower(partition.name)))
          pools.back().partitions.push_back(partition.name);
      }
    }
    pools.back().tiers[qos] = {std::string(names->tier),
                               static_cast<uint32_t>(settings->second.priority()),
                               settings->second.node_limit("MaxTRESPerAccount")};
  }
  return pools;
}

std::vector<PoolLimits> enforced_pools(const Policy& policy) {
  std::vector<PoolLimits> pools;
  for (const Pool& pool : policy.pools) {
    if (pool.enforced()) pools.push_back(limits_of(policy, pool));
  }
  return pools;
}

void add_recorded_pools(std::vector<PoolLimits>& pools, Snapshot& snapshot) {
  std::set<std::string, std::less<>> known;
  for (const PoolLimits& pool : pools) known.insert(pool.name);
  std::map<std::string, PoolLimits> found;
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
    PoolLimits& pool = found[record->pool];
    if (is_latest(job.account)) {
      pool = {record->pool,     job.account,           std::move(pool.partitions),
              record->pool_cap, record->protect_after, std::move(pool.tiers),
              record->mode};
    }
    if (is_latest(job.qos)) pool.tiers[job.qos] = {record->tier, 0, record->tier_cap};
    for (std::string& partition : split(job.partitions)) {
      if (!contains(pool.partitions, partition)) pool.partitions.push_back(std::move(partition));
    }
  }
  for (auto& [name, pool] : found) pools.push_back(std::move(pool));
}

}  // namespace nodeslot
