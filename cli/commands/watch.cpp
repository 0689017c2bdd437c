#include <cmath>
#include <csignal>
#include <ctime>

#include "cli/commands/commands.hpp"
#include "cli/slurm/actions.hpp"
#include "cli/state_folder.hpp"
#include "cli/status/find_pools.hpp"
#include "cli/status/metrics.hpp"
#include "common/base/error.hpp"
#include "common/policy/gate.hpp"
#include "scheduler/protection.hpp"

namespace nodeslot {
namespace {

class Watcher {
 public:
  explicit Watcher(const WatchOptions& options)
      : state_(load_local_config()),
        // Long enough to miss two ticks; Slurm counts whole seconds.
        lease_(static_cast<int64_t>(std::ceil(3 * options.interval)) + 2),
        metrics_file_(options.metrics_file) {}

  // Returns whether all went well. A failure is left for the next tick to try again.
  bool tick() {
    failed_ = false;
    attempt("slurm", [&] {
      // Kept through damage to the files, as in the plugin.
      attempt("policy", [&] { policy_ = state_.read(); });
      Snapshot snapshot = load_snapshot();
      std::set<std::string> needed;
      if (policy_) {
        for (const Pool& pool : policy_->pools) {
          if (pool.enforced() && protect(*policy_, pool, snapshot))
            needed.insert(gate_reservation(pool.name));
        }
      }
      for (const Reservation& reservation : snapshot.reservations) {
        if (reservation.name.starts_with(gate_reservation("")) && has_gate(reservation.licences) &&
            !needed.contains(reservation.name)) {
          attempt(reservation.name, [&] { delete_reservation(reservation.name); });
        }
      }
      attempt("heartbeat", [&] { state_.beat(snapshot.now + lease_); });
      if (!metrics_file_.empty()) attempt("metrics", [&] { write_metrics(snapshot); });
    });
    return !failed_;
  }

 private:
  // Logs a topic's message only when it changes.
  void log(const std::string& topic, const std::string& message) {
    if (std::exchange(said_[topic], message) != message && !message.empty()) {
      fmt::print(stderr, "{}\n", printable(message));
    }
  }

  template <class Action>
  void attempt(const std::string& topic, Action action) {
    try {
      action();
      log(topic, "");
    } catch (const Error& error) {
      failed_ = true;
      log(topic, error.what());
    }
  }

  // Returns whether the pool's gate is to stay shut.
  bool protect(const Policy& policy, const Pool& pool, const Snapshot& snapshot) {
    std::set<uint32_t> runners;
    for (const RunnerUser& user : policy.runner_users) runners.insert(user.uid);
    const PoolLimits limits = limits_of(policy, pool);
    const Protection choice = choose_protection(PoolQueue(limits, snapshot), runners, snapshot.now);
    if (choice.jobs.empty()) {
      log("pool " + pool.name, fmt::format("pool {}: gates open", pool.name));
      return false;
    }
    log("pool " + pool.name, fmt::format("pool {}: protecting job {}; holding back {}", pool.name,
                                         choice.jobs.front(), join(choice.closed, ", ")));
    // If the job cannot be let through, the gate is not renewed, and so opens by itself.
    attempt("gate " + pool.name, [&] {
      for (const JobUpdate& update : choice.updates) update_job(update);
      shut(pool.name, choice.closed, snapshot);
    });
    return true;
  }

  void shut(const std::string& pool, const Strings& closed, const Snapshot& snapshot) const {
    Strings licences;
    for (const std::string& qos : closed) {
      licences.push_back(fmt::format("{}:{}", gate_licence(qos), kGateCount));
    }
    const Reservation wanted{gate_reservation(pool), join(licences), std::time(nullptr) + lease_};
    const auto& all = snapshot.reservations;
    const auto live = std::find_if(all.begin(), all.end(),
                                   [&](const Reservation& one) { return one.name == wanted.name; });
    if (live != all.end() && live->end_time > snapshot.now) {
      if (closed_gates(snapshot, pool) != closed || live->end_time < wanted.end_time) {
        update_reservation(wanted);
      }
      return;
    }
    // Slurm lists an ended reservation for a while, and will not extend it.
    if (live != all.end()) delete_reservation(wanted.name);
    create_reservation(wanted);
  }

  void write_metrics(Snapshot& snapshot) const {
    std::vector<PoolLimits> pools = policy_ ? enforced_pools(*policy_) : std::vector<PoolLimits>{};
    add_recorded_pools(pools, snapshot);
    replace_file(metrics_file_, format_metrics(statuses_of(pools, snapshot), snapshot.now));
  }

  StateFolder state_;
  int64_t lease_;
  std::string metrics_file_;
  std::optional<Policy> policy_;
  std::map<std::string, std::string> said_;
  bool failed_ = false;
};

}  // namespace

int run_watch(const WatchOptions& options) {
  Watcher watcher(options);
  if (options.once) return watcher.tick() ? 0 : 1;

  // A gate outlives the watcher by its lease, so a restart does not let competitors in.
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGINT);
  sigaddset(&stop, SIGTERM);
  sigprocmask(SIG_BLOCK, &stop, nullptr);
  const auto whole = static_cast<time_t>(options.interval);
  const timespec pause{whole, std::lround((options.interval - static_cast<double>(whole)) * 999e6)};
  do {
    watcher.tick();
  } while (sigtimedwait(&stop, nullptr, &pause) < 0);
  return 0;
}

}  // namespace nodeslot
