#include <iostream>
#include <thread>

#include "cli/commands/commands.hpp"
#include "cli/provision/changes.hpp"
#include "cli/provision/policy_file.hpp"
#include "cli/slurm/sacctmgr.hpp"
#include "cli/state_folder.hpp"
#include "cli/users.hpp"
#include "common/base/error.hpp"

namespace nodeslot {
namespace {

struct Plan {
  Site site;
  Findings findings;
  Commands changes;
  bool publishes = false;
  Commands pruning;

  [[nodiscard]] bool empty() const { return changes.empty() && !publishes && pruning.empty(); }
};

Plan make_plan(Policy policy, const StateFolder& state, const ApplyOptions& options) {
  Plan plan;
  Site& site = plan.site;
  site.policy = std::move(policy);
  site.cluster = load_cluster();
  site.accounting = load_accounting(site.cluster.name());
  site.jobs = load_jobs();
  check_site(site, uid_of, plan.findings);
  plan.changes = plan_changes(site, options.adopt, plan.findings);
  plan.pruning = plan_pruning(site, options.prune, plan.findings);
  plan.publishes = !state.holds(site.policy);
  return plan;
}

void print_findings(const Findings& findings) {
  for (const Finding& finding : findings.all) {
    const bool blocks = finding.level == Finding::Level::blocker;
    FILE* out = blocks ? stderr : stdout;
    // What is broken does not stop an apply, and may be what this one mends.
    const std::string_view label =
        finding.level == Finding::Level::broken ? "warning" : finding.label();
    fmt::print(out, "# {}: {}\n", label, printable(finding.message));
    if (!finding.mend.empty()) fmt::print(out, "#   mend: {}\n", printable(finding.mend));
  }
}

// All but the commands are comments, so the plan reads as a script.
void show(const Plan& plan, const StateFolder& state) {
  print_findings(plan.findings);
  if (plan.findings.any(Finding::Level::blocker)) {
    fail("this policy cannot be applied to this cluster; nothing was changed");
  }
  const auto print = [](const Commands& commands) {
    for (const Strings& command : commands) {
      fmt::print("sacctmgr -i {}\n", printable(shell_line(command)));
    }
  };
  print(plan.changes);
  if (plan.publishes) fmt::print("# publish the active policy as {}\n", state.files().active);
  print(plan.pruning);
  if (plan.empty()) fmt::print("# No changes.\n");
}

void confirm() {
  fmt::print("Apply these changes? [y/N] ");
  std::fflush(stdout);
  std::string answer;
  std::getline(std::cin, answer);
  answer = lower(trim(answer));
  if (answer != "y" && answer != "yes") fail("nothing was changed; answer y, or pass --yes");
}

// sacctmgr can report success for a change that it refused, so the result is read back.
template <class Planner>
void carry_out(Site& site, const Commands& commands, Planner replan) {
  if (commands.empty()) return;
  for (const Strings& command : commands) change_accounting(command);
  site.accounting = load_accounting(site.cluster.name());
  if (const Commands left = replan(); !left.empty()) {
    fail("slurmdbd did not take `sacctmgr {}`", printable(shell_line(left.front())));
  }
}

// slurmdbd passes a change on only to a controller that it can reach.
void wait_for_controller(const Policy& policy) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
  for (Strings unknown; !(unknown = unknown_to_controller(policy)).empty();) {
    if (std::chrono::steady_clock::now() > deadline) {
      fail(
          "slurmctld has not heard of {} from slurmdbd; check that slurmdbd can reach it, and "
          "restart slurmctld",
          unknown.front());
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(250));
  }
}

}  // namespace

int run_plan(const std::string& policy_path, const ApplyOptions& options) {
  Policy policy = load_policy(policy_path);
  const StateFolder state(load_local_config());
  const Plan plan = make_plan(std::move(policy), state, options);
  show(plan, state);
  return plan.empty() ? 0 : 2;
}

int run_apply(const std::string& policy_path, const ApplyOptions& options) {
  Policy policy = load_policy(policy_path);
  const StateFolder state(load_local_config());
  const FileDescriptor lock = state.lock();
  Plan plan = make_plan(std::move(policy), state, options);
  show(plan, state);
  if (plan.empty()) return 0;
  if (!options.yes) confirm();
  if (plan.publishes) state.stage(plan.site.policy);

  Site& site = plan.site;
  Findings unused;
  try {
    carry_out(site, plan.changes, [&] { return plan_changes(site, options.adopt, unused); });
    if (plan.publishes) {
      wait_for_controller(site.policy);
      state.publish();
    }
    if (!plan.pruning.empty()) {
      // The old policy may have put a job in one of these QoS since the plan was made.
      site.jobs = load_jobs();
      Findings kept;
      const Commands pruning = plan_pruning(site, true, kept);
      if (pruning != plan.pruning) print_findings(kept);
      carry_out(site, pruning, [&] { return plan_pruning(site, true, unused); });
    }
  } catch (const Error& error) {
    fail("{}\napply stopped part way; mend the cause and run it again to finish", error.what());
  }
  fmt::print("Applied.\n");
  return 0;
}

int run_disable() {
  StateFolder(load_local_config()).withdraw();
  fmt::print(
      "Disabled: new jobs pass untouched, and queued jobs keep their caps.\n"
      "`nodeslot apply` turns it on again.\n");
  return 0;
}

}  // namespace nodeslot
