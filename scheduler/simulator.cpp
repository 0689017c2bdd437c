#include "scheduler/simulator.hpp"

#include <deque>
#include <numeric>
#include <queue>

#include "scheduler/planner.hpp"

namespace nodeslot {
namespace {

template <class Value>
using LeastFirst = std::priority_queue<Value, std::vector<Value>, std::greater<>>;

// A job's place in the order of arrival.
using Arrival = uint32_t;

// An empty queue on a cluster of the cap's size, and the waiter that each job would be in it.
struct EmptyPool {
  Queue queue;
  std::vector<Waiter> kinds;
  Indexes kind_of;  // by arrival
};

EmptyPool make_empty_pool(const Pool& pool, std::span<const TraceJob> jobs) {
  Snapshot snapshot{.cluster = {}, .jobs = {}, .reservations = {}, .limits = caps_as_limits(pool)};
  Partition& partition = snapshot.cluster.partitions.emplace_back();
  partition.name = "simulated";
  for (uint32_t node = 0; node < pool.size(); ++node) {
    snapshot.cluster.nodes.push_back({.name = {}, .size = {1, 0, 0}});
    partition.nodes.insert(node);
  }
  std::map<std::tuple<uint32_t, uint32_t, int64_t>, uint32_t> kinds;
  Indexes kind_of;
  for (const TraceJob& traced : jobs) {
    const auto [at, fresh] =
        kinds.try_emplace({traced.tier, traced.nodes, traced.time_limit}, kinds.size());
    kind_of.push_back(at->second);
    if (!fresh) continue;
    Job& job = snapshot.jobs.emplace_back();
    job.id = at->second + 1;
    job.partitions = partition.name;
    job.account = pool.account;
    job.qos = qos_name(pool.name, pool.tiers[traced.tier].name);
    job.priority = 1;
    job.min_nodes = traced.nodes;
    job.resources = {traced.nodes, 0, 0};
    job.exclusive = true;
    job.time_limit = traced.time_limit;
  }
  EmptyPool empty{make_queue({}, pool, snapshot), {}, std::move(kind_of)};
  empty.kinds.swap(empty.queue.waiters);
  for (Waiter& kind : empty.kinds) kind.job = nullptr;
  return empty;
}

// GitHub's part: hands jobs to runners in order of arrival.
class Dispatcher {
 public:
  Dispatcher(std::span<const TraceJob> jobs, Runners runners) : jobs_(jobs), runners_(runners) {}

  void arrive(Arrival job) {
    Run& run = runs_[jobs_[job].origin.run];
    run.jobs.push_back(job);
    if (run.jobs.size() - run.ended <= runners_.max_parallel) ready_.push(job);
  }

  void end(Arrival job) {
    --busy_;
    Run& run = runs_[jobs_[job].origin.run];
    const size_t next = run.ended++ + runners_.max_parallel;
    if (next < run.jobs.size()) ready_.push(run.jobs[next]);
  }

  std::optional<Arrival> take() {
    if (ready_.empty() || busy_ == runners_.count) return std::nullopt;
    const Arrival job = ready_.top();
    ready_.pop();
    ++busy_;
    return job;
  }

 private:
  struct Run {
    std::vector<Arrival> jobs;
    size_t ended = 0;
  };

  std::span<const TraceJob> jobs_;
  Runners runners_;
  std::unordered_map<uint64_t, Run> runs_;
  LeastFirst<Arrival> ready_;
  uint32_t busy_ = 0;
};

struct Choice {
  std::vector<Arrival> starts;
  int64_t look_again = kNever;  // even if no job arrives or ends
};

// Keeps the watcher's view of the queue up to date. It learns a run time only from end().
class PlannedPool {
 public:
  PlannedPool(const Pool& pool, std::span<const TraceJob> jobs)
      : jobs_(jobs),
        empty_(make_empty_pool(pool, jobs)),
        queue_(empty_.queue),
        free_nodes_(pool.size()) {}

  void submit(Arrival job, int64_t now) {
    Waiter waiter = empty_.kinds[empty_.kind_of[job]];
    waiter.id = job + 1;
    waiter.since = now;
    waiter.score = jobs_[job].score;
    waiter.origin = jobs_[job].origin;
    waiter.priority = slurm_priority(waiter);
    hidden_.push_back(waiter);
  }

  void end(Arrival job, int64_t now) {
    const auto ended = std::find_if(queue_.running.begin(), queue_.running.end(),
                                    [&](const Started& one) { return one.id == job + 1; });
    const auto nodes = static_cast<uint32_t>(ended->nodes.size());
    queue_.capacity.release(ended->demand, ended->nodes);
    free_nodes_ += nodes;
    estimates_.learn(ended->origin, nodes, ended->submit_time, now - ended->start_time);
    remember(std::move(*ended));
    queue_.running.erase(ended);
  }

  Choice choose(int64_t now) {
    Choice choice;
    do {
      for (; can_show_more(); hidden_.pop_front()) {
        queue_.waiters.push_back(hidden_.front());
        ++shown_by_run_[hidden_.front().origin.run];
      }
      hid_jobs_ = hid_jobs_ || !hidden_.empty();
      if (std::any_of(queue_.waiters.begin(), queue_.waiters.end(),
                      [&](const Waiter& waiter) { return waiter.nodes <= free_nodes_; })) {
        follow(make_schedule(queue_, rank(queue_, estimates_, now), now), now, choice);
      }
    } while (can_show_more());
    return choice;
  }

  [[nodiscard]] bool hid_jobs() const { return hid_jobs_; }

 private:
  [[nodiscard]] bool can_show_more() const {
    if (jobs_.size() <= kLongestExactTrace) return !hidden_.empty();
    return !hidden_.empty() && queue_.waiters.size() < kMostShownJobs &&
           (shown_by_run_.size() < kMostShownRuns ||
            shown_by_run_.contains(hidden_.front().origin.run));
  }

  [[nodiscard]] int64_t slurm_priority(const Waiter& waiter) const {
    const Pool& pool = *queue_.pool;
    const int64_t size = pool.size();
    const int64_t tie = pool.tie_break == TieBreak::smaller  ? size - waiter.nodes
                        : pool.tie_break == TieBreak::larger ? waiter.nodes - 1
                                                             : 0;
    return (int64_t{waiter.tier_priority} << 31) + size * waiter.score + tie;
  }

  // The ranking asks only for the latest arrival of each tier and size.
  void remember(Started job) {
    const auto alike = std::find_if(queue_.ended.begin(), queue_.ended.end(),
                                    [&](const auto& one) { return one.demand == job.demand; });
    if (alike == queue_.ended.end()) {
      queue_.ended.push_back(std::move(job));
    } else if (alike->submit_time < job.submit_time) {
      *alike = std::move(job);
    }
  }

  void follow(Schedule schedule, int64_t now, Choice& choice) {
    // The watcher plans at every tick, so it lets held jobs go when an estimate proves too short.
    int64_t room_expected = kNever;
    for (const Turn& turn : schedule.turns) {
      if (turn.verdict == Verdict::reserved)
        room_expected = std::min(room_expected, turn.start_time);
      if (turn.verdict != Verdict::held) continue;
      choice.look_again = std::max(room_expected, now + 1);
      break;
    }
    for (Start& start : schedule.starts) {
      Waiter& waiter = queue_.waiters[start.waiter];
      queue_.capacity.take(waiter.demand, start.nodes);
      free_nodes_ -= waiter.nodes;
      queue_.running.push_back({waiter.id, waiter.demand, waiter.tier, waiter.since, now,
                                waiter.origin, std::move(start.nodes)});
      choice.starts.push_back(waiter.id - 1);
      waiter.tasks = 0;
      if (--shown_by_run_[waiter.origin.run] == 0) shown_by_run_.erase(waiter.origin.run);
    }
    std::erase_if(queue_.waiters, [](const Waiter& waiter) { return waiter.tasks == 0; });
  }

  std::span<const TraceJob> jobs_;
  EmptyPool empty_;
  Queue& queue_;
  uint32_t free_nodes_;
  std::deque<Waiter> hidden_;
  std::unordered_map<uint64_t, uint32_t> shown_by_run_;
  Estimates estimates_;
  bool hid_jobs_ = false;
};

class PlainCap {
 public:
  PlainCap(const Pool& pool, std::span<const TraceJob> jobs)
      : empty_(make_empty_pool(pool, jobs)), lines_(empty_.kinds.size()) {}

  void submit(Arrival job, int64_t /*now*/) {
    lines_[empty_.kind_of[job]].emplace_back(submitted_++, job);
  }

  void end(Arrival job, int64_t /*now*/) {
    empty_.queue.capacity.release(demand_of(job), running_.extract(job).mapped());
  }

  Choice choose(int64_t now) {
    Choice choice;
    Capacity& capacity = empty_.queue.capacity;
    LeastFirst<Place> heads;
    for (const auto& line : lines_) {
      if (!line.empty()) heads.push(line.front());
    }
    while (!heads.empty()) {
      const Arrival job = heads.top().second;
      heads.pop();
      Fit fit = capacity.fit(demand_of(job), now);
      if (fit.blocker) continue;
      capacity.take(demand_of(job), fit.nodes);
      running_[job] = std::move(fit.nodes);
      choice.starts.push_back(job);
      auto& line = lines_[empty_.kind_of[job]];
      line.pop_front();
      if (!line.empty()) heads.push(line.front());
    }
    return choice;
  }

  static bool hid_jobs() { return false; }

 private:
  using Place = std::pair<uint32_t, Arrival>;  // in Slurm's queue

  [[nodiscard]] uint32_t demand_of(Arrival job) const {
    return empty_.kinds[empty_.kind_of[job]].demand;
  }

  EmptyPool empty_;
  std::vector<std::deque<Place>> lines_;  // by kind: if the first does not fit, none does
  std::unordered_map<Arrival, Indexes> running_;
  uint32_t submitted_ = 0;
};

template <class Scheduler>
Simulation replay(const Pool& pool, std::span<const TraceJob> trace, Runners runners) {
  Indexes rows(trace.size());
  std::iota(rows.begin(), rows.end(), 0);
  std::stable_sort(rows.begin(), rows.end(), [&](uint32_t a, uint32_t b) {
    return trace[a].submit_time < trace[b].submit_time;
  });
  std::vector<TraceJob> jobs;
  jobs.reserve(rows.size());
  for (const uint32_t row : rows) jobs.push_back(trace[row]);

  Scheduler scheduler(pool, jobs);
  Dispatcher dispatcher(jobs, runners);
  LeastFirst<std::pair<int64_t, Arrival>> ends;
  Simulation simulation{std::vector<int64_t>(jobs.size(), kNever)};
  int64_t look_again = kNever;
  for (Arrival next = 0; next < jobs.size() || !ends.empty();) {
    const int64_t now = std::min({next < jobs.size() ? jobs[next].submit_time : INT64_MAX,
                                  ends.empty() ? INT64_MAX : ends.top().first,
                                  look_again == kNever ? INT64_MAX : look_again});
    for (; !ends.empty() && ends.top().first == now; ends.pop()) {
      scheduler.end(ends.top().second, now);
      dispatcher.end(ends.top().second);
    }
    while (next < jobs.size() && jobs[next].submit_time == now) dispatcher.arrive(next++);
    while (const auto job = dispatcher.take()) scheduler.submit(*job, now);
    const Choice choice = scheduler.choose(now);
    for (const Arrival job : choice.starts) {
      simulation.starts[rows[job]] = now;
      ends.emplace(now + jobs[job].seconds, job);
    }
    look_again = choice.look_again;
  }
  simulation.hid_jobs = scheduler.hid_jobs();
  return simulation;
}

}  // namespace

uint32_t largest_job(const Pool& pool, uint32_t tier) {
  return std::min(pool.size(), tier_cap(pool, pool.tiers[tier]).value_or(UINT32_MAX));
}

Simulation simulate_planner(const Pool& pool, std::span<const TraceJob> jobs, Runners runners) {
  return replay<PlannedPool>(pool, jobs, runners);
}

Simulation simulate_plain_cap(const Pool& pool, std::span<const TraceJob> jobs, Runners runners) {
  Pool plain = pool;
  for (Tier& tier : plain.tiers) tier.max_nodes.reset();
  return replay<PlainCap>(plain, jobs, runners);
}

}  // namespace nodeslot
