// Tiers' options and runner users, against what slurmdbd holds.
#include <fmt/core.h>

#include "cli/provision/site.hpp"

namespace nodeslot {
namespace {

using Level = Finding::Level;

void check_tier_options(const Site& site, const Tier& tier, Findings& findings) {
  for (const QosOption& option : qos_options()) {
    if (option.kind != QosOption::Kind::tres) continue;
    for (const auto& [name, count] : parse_tres(setting(tier.qos, option.name))) {
      if (contains(site.accounting.tres, name)) continue;
      findings.add(
          site.policy.enforces_any() ? Level::blocker : Level::warning, "tres-unknown",
          fmt::format("tier {}'s {} names {}, which Slurm does not track{}", tier.name, option.name,
                      quote(name), did_you_mean(name, site.accounting.tres)),
          "add it to AccountingStorageTRES, or use one of " + join(site.accounting.tres, ", "));
    }
  }
  if (tier.qos.contains("Preempt") && site.cluster.config.text("PreemptType") != "preempt/qos") {
    findings.add(
        Level::warning, "preemption-off",
        fmt::format("tier {} has Preempt, but this cluster does not preempt by QoS", tier.name),
        "set PreemptType=preempt/qos and a PreemptMode in slurm.conf");
  }
}

void check_runner(const Site& site, const RunnerUser& runner, Findings& findings) {
  const auto user = site.accounting.users.find(lower(runner.name));
  bool powerful = runner.uid == 0;
  if (user != site.accounting.users.end()) {
    powerful = powerful || user->second.is_operator;
    for (const Pool& pool : site.policy.pools) {
      powerful = powerful || contains(user->second.coordinates, pool.account);
    }
  }
  if (!powerful) return;
  findings.add(Level::warning, "runner-privileged",
               fmt::format("runner user {} is root, an operator or a coordinator, so a workflow "
                           "could change its own limits",
                           runner.name),
               "run the runners as an ordinary user");
}

}  // namespace

void check_accounting(const Site& site, Findings& findings) {
  for (const Tier& tier : site.policy.pools.at(0).tiers) check_tier_options(site, tier, findings);
  for (const RunnerUser& runner : site.policy.runner_users) check_runner(site, runner, findings);
}

}  // namespace nodeslot
