#include "scheduler/pool_queue.hpp"

#include <array>

#include "common/policy/gate.hpp"

namespace nodeslot {
namespace {

// Whether Slurm's reason is one that ends as other jobs end. It can be stale, so it only ever
// rules a job out.
bool clears_as_jobs_end(const Job& job) {
  const std::string& reason = job.reason;
  const auto has = [&](const char* part) { return reason.find(part) != std::string::npos; };
  if (reason == "Licenses") return has_gate(job.licences) || job.licences.empty();
  // The last two linger for a moment after a job has become eligible.
  if (contains(std::array{"None", "Priority", "Resources", "BeginTime", "Cleaning"}, reason))
    return true;
  const bool shared_limit = has("Grp") || has("PerUser") || has("PerAccount") || has("MaxJobs");
  const bool spent_budget = has("Wall") || (has("Minutes") && !has("RunMinutes"));
  return shared_limit && !spent_budget;
}

// When a cap lets only part of a het job start, Slurm kills that part, gives it a new submit time
// and delays it for a credential's lifetime. That is starvation too, so its wait goes on.
class Bounces {
 public:
  explicit Bounces(const Snapshot& snapshot) : now_(snapshot.now) {
    for (const Job& job : snapshot.jobs) {
      if (job.het_id != 0 && job.eligible_time <= job.submit_time + 1)
        partly_due_.insert(job.het_id);
    }
  }

  // When the job was first submitted, if it has bounced.
  [[nodiscard]] std::optional<int64_t> first_submission(const Job& job) const {
    constexpr int64_t kLifetime = 120;
    const auto record = job.het_id != 0 ? job.record() : std::nullopt;
    if (!record || job.eligible_time > now_ + kLifetime + 1) return std::nullopt;
    // A bounce in its first second looks like --begin, but that delays every component.
    const int64_t delay = job.eligible_time - job.submit_time;
    const bool at_once =
        (delay == kLifetime || delay == kLifetime + 1) && partly_due_.contains(job.het_id);
    if (!at_once && job.submit_time <= record->submit_time + 1) return std::nullopt;
    return record->submit_time;
  }

 private:
  int64_t now_;
  std::set<uint32_t> partly_due_;
};

// The nodes that are up in each partition list, worked out once.
class Reach {
 public:
  explicit Reach(const Cluster& cluster) : cluster_(cluster) {}

  // Nothing if none of the partitions is up. A job runs in one, so this is the largest.
  const std::optional<NodeSet>& of(const std::string& partitions) {
    const auto [at, fresh] = cache_.try_emplace(partitions);
    if (!fresh) return at->second;
    for (const std::string& name : split(partitions)) {
      const Partition* partition = cluster_.partition(name);
      if (partition == nullptr || !partition->up) continue;
      NodeSet nodes = partition->nodes;
      std::erase_if(nodes, [&](uint32_t node) { return !cluster_.is_up(node); });
      if (!at->second || nodes.size() > at->second->size()) at->second = std::move(nodes);
    }
    return at->second;
  }

 private:
  const Cluster& cluster_;
  std::map<std::string, std::optional<NodeSet>> cache_;
};

Obstacle obstacle_of(const Job& job, const Snapshot& snapshot, Reach& reach, Waiter& waiter) {
  const auto& nodes = reach.of(job.partitions);
  auto usable = static_cast<uint32_t>(nodes ? nodes->size() : 0);
  waiter.usable_nodes = std::max(waiter.usable_nodes, usable);
  if (job.priority == 0) return Obstacle::held;
  if (job.has_dependency) return Obstacle::dependency;
  if (job.eligible_time > snapshot.now && !contains(waiter.put_off, job.id))
    return Obstacle::not_due;
  if (!nodes) return Obstacle::partition_down;
  for (const uint32_t node : job.excluded_nodes) usable -= nodes->contains(node) ? 1 : 0;
  const auto is_up = [&](uint32_t node) { return snapshot.cluster.is_up(node); };
  if (usable < job.min_nodes ||
      (job.required_nodes.size() <= job.min_nodes &&
       !std::all_of(job.required_nodes.begin(), job.required_nodes.end(), is_up))) {
    waiter.usable_nodes = usable;
    return Obstacle::too_few_nodes;
  }
  return clears_as_jobs_end(job) ? Obstacle::none : Obstacle::other;
}

// A cap that was lowered is the most lasting obstacle, so it is the one to name.
void check_totals(const PoolLimits& limits, Waiter& waiter) {
  if (waiter.obstacle == Obstacle::none && waiter.nodes > waiter.usable_nodes) {
    waiter.obstacle = Obstacle::too_few_nodes;
  }
  for (const auto& [qos, nodes] : waiter.nodes_by_qos) {
    if (nodes > limits.tiers.at(std::string(qos)).cap.value_or(UINT32_MAX)) {
      waiter.obstacle = Obstacle::over_tier_cap;
    }
  }
  if (waiter.nodes > limits.cap.value_or(UINT32_MAX)) waiter.obstacle = Obstacle::over_pool_cap;
}

std::vector<Waiter> find_waiters(const PoolQueue& queue, const Snapshot& snapshot) {
  // An array that is starting tasks is not starving.
  std::map<uint32_t, int64_t> array_progress;
  for (const Job* job : queue.started) {
    if (job->array_id == 0) continue;
    array_progress[job->array_id] = std::max(array_progress[job->array_id], job->start_time);
  }
  Reach reach(snapshot.cluster);
  const Bounces bounces(snapshot);
  std::map<uint32_t, Waiter> by_id;
  for (const Job& job : snapshot.jobs) {
    const auto tier = queue.limits.tiers.find(job.qos);
    if (job.state != Job::State::pending || job.account != queue.limits.account ||
        tier == queue.limits.tiers.end()) {
      continue;
    }
    Waiter& waiter = by_id[job.het_id != 0 ? job.het_id : job.id];
    if (waiter.job == nullptr || job.id < waiter.job->id) {
      waiter.job = &job;
      waiter.tier_priority = tier->second.priority;
    }
    waiter.nodes += job.min_nodes;
    waiter.nodes_by_qos[job.qos] += job.min_nodes;
    const auto bounced = bounces.first_submission(job);
    if (bounced && job.eligible_time > snapshot.now) waiter.put_off.push_back(job.id);
    waiter.since =
        std::max({waiter.since, bounced.value_or(std::max(job.submit_time, job.eligible_time)),
                  job.array_id != 0 ? array_progress[job.array_id] : 0});
    const Obstacle obstacle = obstacle_of(job, snapshot, reach, waiter);
    if (waiter.obstacle == Obstacle::none) waiter.obstacle = obstacle;
  }
  std::vector<Waiter> waiters;
  waiters.reserve(by_id.size());
  for (auto& [id, waiter] : by_id) {
    if (queue.limits.mode == Mode::enforce) check_totals(queue.limits, waiter);
    waiters.push_back(std::move(waiter));
  }
  std::stable_sort(waiters.begin(), waiters.end(), [](const Waiter& a, const Waiter& b) {
    return a.job->priority > b.job->priority;
  });
  return waiters;
}

}  // namespace

PoolLimits limits_of(const Policy& /*policy*/, const Pool& pool) {
  PoolLimits limits{pool.name,          pool.account, pool.partitions, pool.max_nodes,
                    pool.protect_after, {},           pool.mode};
  for (const Tier& tier : pool.tiers) {
    limits.tiers[qos_name(pool.name, tier.name)] = {tier.name, tier.priority, tier_cap(pool, tier)};
  }
  return limits;
}

PoolQueue::PoolQueue(const PoolLimits& pool, const Snapshot& snapshot)
    : limits(pool), nodes(snapshot.cluster.nodes_of(pool.partitions)) {
  NodeSet busy;
  for (const Job& job : snapshot.jobs) {
    const bool running = job.state == Job::State::running;
    if (running) busy.insert(job.nodes.begin(), job.nodes.end());
    if (job.account != limits.account || !job.has_started) continue;
    if (limits.tiers.contains(job.qos)) started.push_back(&job);
    if (!running) continue;
    used.insert(job.nodes.begin(), job.nodes.end());
    used_by_qos[job.qos].insert(job.nodes.begin(), job.nodes.end());
  }
  for (const uint32_t node : nodes) {
    if (!snapshot.cluster.is_up(node)) continue;
    ++up;
    idle += busy.contains(node) ? 0 : 1;
  }
  waiters = find_waiters(*this, snapshot);
}

uint32_t PoolQueue::used_by(std::string_view qos) const {
  const auto found = used_by_qos.find(qos);
  return found == used_by_qos.end() ? 0 : static_cast<uint32_t>(found->second.size());
}

}  // namespace nodeslot
