#include "scheduler/queue.hpp"

#include "common/policy/gate.hpp"
#include "scheduler/het_bounces.hpp"
#include "scheduler/model_builder.hpp"
#include "scheduler/obstacles.hpp"

namespace nodeslot {
namespace {

class QueueReader {
 public:
  QueueReader(const Pool& pool, const Snapshot& snapshot, const std::set<uint32_t>& runner_uids)
      : pool_(pool),
        snapshot_(snapshot),
        runner_uids_(runner_uids),
        builder_(pool, snapshot),
        bounces_(snapshot) {}

  Queue read() {
    std::vector<Waiter> waiters;
    for (auto& [id, components] : sort_jobs()) waiters.push_back(waiter_of(components));

    std::vector<Started> running;
    std::vector<Started> ended;
    std::vector<Started> foreign;
    for (const Job& job : snapshot_.jobs) {
      if (!job.has_started || !knows_nodes_of(job)) continue;
      const auto tier = tier_of(job);
      const bool runs = job.state == Job::State::running;
      if (tier || runs) (!tier ? foreign : runs ? running : ended).push_back(started_of(job, tier));
    }
    if (snapshot_.hides_jobs) add_hidden_jobs(foreign);
    count_outside_use(running, foreign);

    Capacity others(std::make_shared<const PoolModel>(std::move(builder_.model())));
    for (const Started& job : foreign) others.take(job.demand, job.nodes);
    Queue queue{&pool_,
                others,
                std::move(running),
                std::move(ended),
                std::move(waiters),
                std::move(delayed_)};
    for (const Started& job : queue.running) queue.capacity.take(job.demand, job.nodes);
    set_aside_unstartable(queue, others, snapshot_.now);
    return queue;
  }

 private:
  [[nodiscard]] std::optional<uint32_t> tier_of(const Job& job) const {
    const auto names = job.account == pool_.account ? split_qos_name(job.qos) : std::nullopt;
    const Tier* tier = names && names->pool == pool_.name ? pool_.tier_named(names->tier) : nullptr;
    if (tier == nullptr) return std::nullopt;
    return static_cast<uint32_t>(tier - pool_.tiers.data());
  }

  // Nodes and jobs are read one after the other, and a node may be added in between.
  [[nodiscard]] bool knows_nodes_of(const Job& job) const {
    return job.nodes.empty() || *job.nodes.rbegin() < snapshot_.cluster.nodes.size();
  }

  // Gives the pool's pending jobs, each het job's components together, and notes the rest.
  std::map<uint32_t, std::vector<const Job*>> sort_jobs() {
    std::map<uint32_t, std::vector<const Job*>> pending;
    for (const Job& job : snapshot_.jobs) {
      const bool is_ours = tier_of(job).has_value();
      const bool is_managed = split_qos_name(job.qos).has_value();
      if (job.state == Job::State::running && is_managed) note_possible_parent(job);
      if (job.het_id != 0 && is_managed && !is_ours) in_other_pools_.insert(job.het_id);
      if (!is_ours) continue;
      if (job.state == Job::State::pending) {
        pending[job.het_id != 0 ? job.het_id : job.id].push_back(&job);
      } else if (job.has_started && job.array_id != 0) {
        array_progress_[job.array_id] = std::max(array_progress_[job.array_id], job.start_time);
      }
    }
    return pending;
  }

  void note_possible_parent(const Job& job) {
    running_ids_.insert(job.id);
    if (!knows_nodes_of(job)) return;
    for (const uint32_t node : job.nodes) {
      running_on_[{snapshot_.cluster.nodes[node].name, job.uid}] = &job;
    }
  }

  // By its record or, for a client that sends no claims, by the node that it was submitted from.
  [[nodiscard]] uint32_t parent_of(const Job& job, const Record& record) const {
    if (record.parent_job && running_ids_.contains(*record.parent_job)) return *record.parent_job;
    const auto host = running_on_.find({job.submit_host, job.uid});
    const bool inside = host != running_on_.end() && host->second->start_time <= job.submit_time &&
                        record.identity[Claim::run_id].empty();
    return inside ? host->second->id : 0;
  }

  Waiter waiter_of(std::vector<const Job*>& components) {
    std::sort(components.begin(), components.end(),
              [](const Job* a, const Job* b) { return a->id < b->id; });
    const Job& first = *components.front();
    const Record record = first.record().value_or(Record{});
    const uint32_t tier = tier_of(first).value_or(0);
    Waiter waiter{.id = first.id,
                  .demand = builder_.add_pending(components),
                  .tasks = first.task_throttle != 0
                               ? std::min(first.pending_tasks, first.task_throttle)
                               : first.pending_tasks,
                  .tier = tier,
                  .tier_priority = pool_.tiers[tier].priority,
                  .priority = first.priority - read_watch_note(first.admin_comment).lift,
                  .score = static_cast<int32_t>(score_steps(record.score)),
                  .origin = origin_of(record.identity, first.uid, first.submission_id()),
                  .parent = parent_of(first, record),
                  .job = &first};
    for (const Part& part : builder_.model().demands[waiter.demand].parts)
      waiter.nodes += part.nodes;
    for (const Job* job : components) add_component(*job, waiter);

    waiter.is_bumped = first.site_factor > kSiteFactorLimit + kSiteFactorLimit / 100;
    if (waiter.is_bumped) waiter.tier_priority = UINT32_MAX;
    waiter.is_runners = runner_uids_.empty() || runner_uids_.contains(first.uid);
    // Two pools that each kept room for one het job and held another would wait for each other.
    waiter.may_be_protected = waiter.is_runners && !in_other_pools_.contains(first.het_id);
    // Only a het job's first component has the licence, and Slurm adds none to a request `a|b`.
    waiter.may_be_held = waiter.may_be_protected && waiter.parent == 0 &&
                         (first.het_id == 0 || first.het_id == first.id) &&
                         !contains(first.licences, '|');
    return waiter;
  }

  void add_component(const Job& job, Waiter& waiter) {
    const auto bounced = bounces_.first_submission(job);
    if (bounced && job.eligible_time > snapshot_.now) delayed_.emplace(waiter.id, job.id);
    const WatchNote note = read_watch_note(job.admin_comment);
    // A requeue starts the wait again, and so does a begin time of the user's.
    const bool was_parked =
        note.since >= job.submit_time && note.since != 0 &&
        (job.eligible_time <= snapshot_.now || job.eligible_time == note.parked_until);
    const int64_t eligible = was_parked ? note.since : std::max(job.submit_time, job.eligible_time);
    // An array that is starting tasks is not starving.
    waiter.since = std::max({waiter.since, bounced.value_or(eligible),
                             job.array_id != 0 ? array_progress_[job.array_id] : 0});
    if (waiter.obstacle == Obstacle::none) {
      waiter.obstacle = stated_obstacle(job, snapshot_, bounced || was_parked);
    }
  }

  Started started_of(const Job& job, std::optional<uint32_t> tier) {
    const Record record = (tier ? job.record() : std::nullopt).value_or(Record{});
    return {job.id,
            builder_.add_started(job),
            tier.value_or(0),
            job.submit_time,
            job.start_time,
            origin_of(record.identity, job.uid, job.submission_id()),
            {job.nodes.begin(), job.nodes.end()},
            job.het_id != 0};
  }

  void add_hidden_jobs(std::vector<Started>& foreign) {
    NodeSet seen;
    for (const Job& job : snapshot_.jobs) {
      if (job.state == Job::State::running) seen.insert(job.nodes.begin(), job.nodes.end());
    }
    const uint32_t demand = builder_.add_hidden();
    for (uint32_t node = 0; node < snapshot_.cluster.nodes.size(); ++node) {
      if (snapshot_.cluster.nodes[node].busy && !seen.contains(node))
        foreign.push_back({.demand = demand, .origin = {}, .nodes = {node}});
    }
  }

  // A parent account's other members use whatever Slurm counts and these jobs do not explain.
  void count_outside_use(const std::vector<Started>& running, const std::vector<Started>& foreign) {
    PoolModel& model = builder_.model();
    Capacity seen(std::make_shared<const PoolModel>(model));
    for (const auto* jobs : {&running, &foreign}) {
      for (const Started& job : *jobs) seen.take(job.demand, job.nodes);
    }
    for (uint32_t i = 0; i < model.meters.size(); ++i) {
      Meter& meter = model.meters[i];
      meter.used_elsewhere = std::max<int64_t>(meter.limit.in_use.value_or(0) - seen.used(i), 0);
    }
  }

  const Pool& pool_;
  const Snapshot& snapshot_;
  const std::set<uint32_t>& runner_uids_;
  ModelBuilder builder_;
  HetBounces bounces_;
  std::set<uint32_t> running_ids_;
  std::map<std::pair<std::string_view, uint32_t>, const Job*> running_on_;  // by node and uid
  std::set<uint32_t> in_other_pools_;                                       // het ids
  std::map<uint32_t, int64_t> array_progress_;  // when each last started a task
  std::multimap<uint32_t, uint32_t> delayed_;
};

}  // namespace

Queue make_queue(const Pool& pool, const Snapshot& snapshot,
                 const std::set<uint32_t>& runner_uids) {
  return QueueReader(pool, snapshot, runner_uids).read();
}

void set_aside_as_unchangeable(Waiter& waiter) {
  waiter.is_runners = false;
  if (waiter.obstacle != Obstacle::none) return;
  waiter.obstacle = Obstacle::given_up;
  waiter.is_locked_out = has_gate(waiter.job->licences);
}

}  // namespace nodeslot
