#include "cli/watch/watcher.hpp"

#include "cli/slurm/actions.hpp"
#include "cli/slurm/past_jobs.hpp"
#include "cli/slurm/plugin_probe.hpp"
#include "cli/status/find_pools.hpp"
#include "cli/status/metrics.hpp"
#include "cli/watch/gates.hpp"
#include "common/policy/decision.hpp"

namespace nodeslot {
namespace {

std::string describe(const Queue& queue, const Holds& holds, const Strings& shut) {
  if (holds.protected_waiter) {
    return fmt::format("protecting job {}; holding back {}",
                       queue.waiters[*holds.protected_waiter].id, join(shut, ", "));
  }
  if (!holds.locked_out_waiter) return "gates open";
  return fmt::format("gates open, since job {} is next and Slurm will not update it",
                     queue.waiters[*holds.locked_out_waiter].id);
}

}  // namespace

Watcher::Watcher(double interval, std::string metrics_file)
    : pace_(interval),
      metrics_file_(std::move(metrics_file)),
      state_(load_local_config()),
      queue_depth_(queue_depth(load_local_config().scheduler_parameters)),
      windows_(load_local_config().cluster) {}

bool Watcher::tick() {
  // Kept through damage to the files, as in the plugin.
  bool went_well = log_.attempt("policy", [&] { policy_ = state_.read(); });
  Snapshot* snapshot = nullptr;
  bool is_working = false;
  log_.attempt("slurm", [&] {
    snapshot = &slurm_.read();
    is_working = look_after_pools(*snapshot);
  });
  if (!is_working) {
    went_well = false;
  } else if (heartbeat_until_ - snapshot->now < 5 * pace_.tick) {
    went_well = log_.attempt("heartbeat", [&] {
      state_.beat(snapshot->now + 10 * pace_.tick);
      heartbeat_until_ = snapshot->now + 10 * pace_.tick;
    }) && went_well;
  }
  if (snapshot == nullptr || metrics_file_.empty()) return went_well;
  return log_.attempt("metrics", [&] { write_metrics(*snapshot); }) && went_well;
}

void Watcher::stop() {
  log_.attempt("heartbeat", [&] { state_.beat(0); });
  log_.attempt("slurm", [&] {
    const Snapshot& snapshot = slurm_.read();
    open_gates_by(snapshot.now + 3 * pace_.tick + 2, snapshot);
  });
}

bool Watcher::look_after_pools(Snapshot& snapshot) {
  const std::vector<Pool> pools = policy_ ? enforced_pools(*policy_) : std::vector<Pool>{};
  std::set<std::string> accounts;
  for (const Pool& pool : pools) accounts.insert(pool.account);
  const bool has_waiters = std::any_of(snapshot.jobs.begin(), snapshot.jobs.end(), [&](auto& job) {
    return job.state == Job::State::pending && accounts.contains(job.account);
  });
  const bool has_windows = std::any_of(pools.begin(), pools.end(),
                                       [](const Pool& pool) { return !pool.windows.empty(); });
  snapshot.limits = has_waiters || has_windows || !metrics_file_.empty()
                        ? limits_.read(accounts).limits
                        : std::vector<Limit>{};
  recent_.add(snapshot);
  if (has_waiters && std::any_of(pools.begin(), pools.end(),
                                 [](const Pool& pool) { return pool.order == Order::runs; }))
    learn_from_the_past(accounts, snapshot.now);
  std::erase_if(refused_until_, [&](const auto& job) { return job.second <= snapshot.now; });

  bool went_well = true;
  Strings left_over = gate_reservations(snapshot);
  for (const Pool& pool : pools) {
    went_well = look_after(pool, snapshot) && went_well;
    went_well = windows_.keep(pool, snapshot.limits, snapshot.now, log_) && went_well;
    std::erase(left_over, gate_reservation(pool.name));
  }
  for (const std::string& name : left_over) {
    went_well = log_.attempt(name, [&] { delete_reservation(name); }) && went_well;
  }
  return went_well;
}

// In the background, so that a slow or stopped slurmdbd delays no tick by more than a moment.
void Watcher::learn_from_the_past(const std::set<std::string>& accounts, int64_t now) {
  if (now >= next_history_read_ && !history_.valid()) {
    history_ = std::async(std::launch::async, load_recent_stays, accounts, now);
    history_.wait_for(std::chrono::milliseconds(250));
  }
  if (!history_.valid() || history_.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
    return;
  const bool learned = log_.attempt("history", [&] { recent_.add(history_.get()); });
  next_history_read_ = learned ? kNever : now + 60;
}

bool Watcher::look_after(const Pool& pool, const Snapshot& snapshot) {
  const Policy& policy = policy_.value();
  std::set<uint32_t> runners;
  for (const RunnerUser& user : policy.runner_users) runners.insert(user.uid);
  Queue queue = make_queue(pool, snapshot, runners);
  for (Waiter& waiter : queue.waiters) {
    if (refused_until_.contains(waiter.id)) set_aside_as_unchangeable(waiter);
  }
  const Schedule schedule = make_schedule(queue, recent_.estimates_for(pool.name), snapshot.now);
  const Holds holds = choose_holds(queue, schedule, snapshot.now);
  const Strings wanted = gates_to_shut(pool, holds);
  log_.say("pool " + pool.name,
           fmt::format("pool {}: {}", pool.name, describe(queue, holds, wanted)));

  // The gates first, or a job that goes back behind one could still start.
  const bool gates_are_set = log_.attempt("gate " + pool.name, [&] {
    const bool may_stay_shut = !queue.waiters.empty() && !holds.locked_out_waiter;
    set_gates(gate_reservation(pool.name), wanted, may_stay_shut, snapshot, pace_);
  });
  // Past some hundreds of jobs a pass runs out of time, whatever its depth.
  const uint64_t visible = std::min<uint64_t>(queue_depth_ / 2, 500) / policy.pools.size();
  Circumstances circumstances{snapshot.shut_gates,
                              policy.priority_offset + site_factor_span(policy, pool),
                              std::max<uint64_t>(visible, 16)};
  if (gates_are_set)
    circumstances.shut.insert(circumstances.shut.end(), wanted.begin(), wanted.end());
  return carry_out(pool, job_changes(queue, schedule, holds, circumstances, pace_, snapshot.now),
                   snapshot.now) &&
         gates_are_set;
}

bool Watcher::carry_out(const Pool& pool, const std::vector<JobChange>& changes, int64_t now) {
  // Each failure may have been a wait for a controller that is gone.
  constexpr int kMaxFailures = 3;
  int failures = 0;
  for (const JobChange& change : changes) {
    const uint32_t id = change.update.job;
    if (!log_.attempt("jobs " + pool.name, [&] { update_job(change.update); })) {
      refused_until_[id] = now + pace_.patience;
      if (++failures == kMaxFailures) break;
    } else if (change.gives_up) {
      fmt::print(
          stderr,
          "pool {}: job {} has had room for {} s and Slurm has not started it; letting other "
          "jobs go ahead\n",
          pool.name, id, pace_.patience);
    }
  }
  return failures == 0;
}

void Watcher::write_metrics(Snapshot& snapshot) {
  std::vector<Pool> pools = policy_ ? enforced_pools(*policy_) : std::vector<Pool>{};
  if (add_recorded_pools(pools, snapshot)) slurm_.forget_jobs();
  if (snapshot.now >= next_probe_) {
    has_plugin_ = probe_plugin(load_local_config()) || silent_plugin_.is_active(snapshot.jobs);
    next_probe_ = snapshot.now + 15 * pace_.tick;
  }
  const Control control{
      .is_disabled = !policy_, .is_watched = policy_.has_value(), .has_plugin = has_plugin_};
  replace_file(metrics_file_,
               format_metrics(statuses_of(pools, snapshot, recent_, control), snapshot.now));
}

}  // namespace nodeslot
