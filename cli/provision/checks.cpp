#include <fmt/core.h>

#include "cli/provision/site.hpp"
#include "common/policy/qos_options.hpp"

namespace nodeslot {
namespace {

using Level = Finding::Level;

// What would stop an enforced pool is only a warning while the pool is observed.
Level fatal_for(const Pool& pool) { return pool.enforced() ? Level::blocker : Level::warning; }

void check_config(const Site& site, Findings& findings) {
  const Config& config = site.cluster.config;
  const Strings enforced = config.words("AccountingStorageEnforce");
  if (!contains(enforced, "limits") || !contains(enforced, "qos")) {
    findings.add(
        site.policy.enforces_any() ? Level::blocker : Level::warning, "limits-not-enforced",
        fmt::format("Slurm does not enforce limits (AccountingStorageEnforce={}), so no cap "
                    "would hold",
                    join(enforced)),
        "add limits,qos to AccountingStorageEnforce in slurm.conf and restart slurmctld; "
        "from then on every user needs an account");
  }
  const Strings plugins = config.words("JobSubmitPlugins");
  const auto listed = std::count(plugins.begin(), plugins.end(), "nodeslot") +
                      std::count(plugins.begin(), plugins.end(), "job_submit/nodeslot");
  if (listed == 0) {
    findings.add(Level::broken, "job-submit-missing",
                 "slurmctld does not load the job_submit plugin, so no job is managed",
                 "add nodeslot to JobSubmitPlugins in slurm.conf and restart slurmctld");
  } else if (listed > 1) {
    findings.add(Level::warning, "job-submit-twice", "JobSubmitPlugins lists nodeslot twice",
                 "keep the last one and restart slurmctld");
  } else if (!plugins.back().ends_with("nodeslot")) {
    findings.add(
        Level::warning, "job-submit-order",
        fmt::format("job_submit plugin {} runs after nodeslot, so a partition, account or QoS "
                    "that it sets can take a job past its caps",
                    plugins.back()),
        "list nodeslot last in JobSubmitPlugins and restart slurmctld");
  }
}

void check_scheduler(const Site& site, Findings& findings) {
  if (!site.policy.enforces_any()) return;
  if (site.cluster.quirks.miscounts_het_jobs) {
    findings.add(Level::warning, "het-miscount",
                 "Slurm 26.05 undercounts an account's nodes after a het job is submitted, so the "
                 "next job to start can pass its caps",
                 "keep het jobs out of capped pools, or refuse them in job_submit.lua");
  }
  const Strings parameters = site.cluster.config.words("SchedulerParameters");
  uint64_t depth = 100;  // Slurm's default
  for (std::string_view value : parameters) {
    if (take_until(value, '=') == "default_queue_depth") depth = parse_whole(value).value_or(depth);
  }
  const auto waiting =
      static_cast<uint64_t>(std::count_if(site.jobs.begin(), site.jobs.end(), [](const Job& job) {
        return job.state == Job::State::pending && job.priority != 0 && split_qos_name(job.qos);
      }));
  if (waiting > depth) {
    findings.add(
        Level::warning, "queue-depth",
        fmt::format("{} CI jobs wait, but the scheduler looks at only {} as jobs come and go, so "
                    "others' jobs can wait beside idle nodes",
                    waiting, depth),
        fmt::format("set default_queue_depth={} in SchedulerParameters",
                    std::max<uint64_t>(2000, 2 * waiting)));
  }
  if (contains(parameters, "bf_licenses") && site.policy.protects_any()) {
    findings.add(Level::warning, "backfill-licences",
                 "with bf_licenses, backfill reserves nodes for jobs that a gate holds back",
                 "take bf_licenses out of SchedulerParameters, or set protect_after: never");
  }
  if (contains(parameters, "enable_user_top")) {
    findings.add(Level::warning, "user-top",
                 "with enable_user_top, a workflow can reorder its user's jobs by `scontrol top`",
                 "take enable_user_top out of SchedulerParameters");
  }
}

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

// A partition's QoS takes the place of the job's and the account's, limit by limit.
void check_partition_qos(const Site& site, const Pool& pool, const Partition& partition,
                         Findings& findings) {
  const auto found = site.accounting.qos.find(partition.qos);
  if (found == site.accounting.qos.end()) return;
  const QosSettings& limits = found->second;
  const auto report = [&](Level level, std::string_view has, std::string_view beats,
                          const std::string& clear) {
    findings.add(level, "partition-qos",
                 fmt::format("partition {}'s QoS {} has {}, which overrides {}", partition.name,
                             partition.qos, has, beats),
                 fmt::format("sacctmgr modify qos {} set {}", partition.qos, clear));
  };
  const std::string pool_cap = fmt::format("pool {}'s cap", pool.name);
  if (pool.max_nodes && node_limit(limits, "GrpTRES")) {
    report(fatal_for(pool), "GrpTRES=node", pool_cap, "GrpTRES=node=-1");
  }
  if (pool.max_nodes && parse_real(setting(limits, "LimitFactor")).value_or(1) != 1) {
    report(fatal_for(pool), "LimitFactor", pool_cap, "LimitFactor=-1");
  }
  for (const Tier& tier : pool.tiers) {
    if (contains(split(setting(tier.qos, "Flags")), "OverPartQOS")) continue;
    const std::string or_flag =
        fmt::format("; or give tier {} `qos: {{Flags: OverPartQOS}}`", tier.name);
    if (tier.max_nodes && node_limit(limits, "MaxTRESPerAccount")) {
      report(fatal_for(pool), "MaxTRESPerAccount=node", fmt::format("tier {}'s cap", tier.name),
             "MaxTRESPerAccount=node=-1" + or_flag);
    }
    for (const auto& [option, value] : tier.qos) {
      const bool is_limit = option.starts_with("Max") || option.starts_with("Grp");
      if (!is_limit || option.find("TRES") != std::string::npos || !limits.contains(option))
        continue;
      report(Level::warning, option, fmt::format("tier {}'s", tier.name),
             fmt::format("{}=-1{}", option, or_flag));
    }
  }
}

// From 23.02, an allowed or denied account takes in the accounts below it.
Strings names_for_account(const Site& site, const Pool& pool) {
  Strings names = {pool.account};
  if (!site.cluster.quirks.accounts_inherit_access) return names;
  const Association* own = site.accounting.association(pool.account);
  std::string parent = !pool.parent_account.empty() ? pool.parent_account
                       : own != nullptr             ? own->parent
                                                    : "root";
  while (!parent.empty() && !contains(names, parent)) {
    names.push_back(parent);
    const Association* above = site.accounting.association(parent);
    parent = above != nullptr ? above->parent : "";
  }
  return names;
}

// Slurm ignores the deny list where there is an allow list.
bool admits(const Strings& allow, const Strings& deny, const Strings& names) {
  const Strings& list = allow.empty() ? deny : allow;
  const bool listed =
      std::find_first_of(list.begin(), list.end(), names.begin(), names.end()) != list.end();
  return listed != allow.empty();
}

void check_access(const Site& site, const Pool& pool, const Partition& partition,
                  Findings& findings) {
  const auto report = [&](std::string check, std::string_view kind, bool by_allow,
                          const std::string& names) {
    findings.add(fatal_for(pool), std::move(check),
                 fmt::format("partition {}'s {}{} shuts out {}, so pool {}'s jobs could not start",
                             partition.name, by_allow ? "Allow" : "Deny", kind, names, pool.name),
                 by_allow ? fmt::format("add {} to its Allow{} in slurm.conf", names, kind)
                          : fmt::format("take {} out of its Deny{} in slurm.conf", names, kind));
  };
  Strings shut_out;
  for (const Tier& tier : pool.tiers) {
    const std::string qos = qos_name(pool.name, tier.name);
    if (!admits(partition.allow_qos, partition.deny_qos, {qos})) shut_out.push_back(qos);
  }
  if (!shut_out.empty()) report("allow-qos", "Qos", !partition.allow_qos.empty(), join(shut_out));
  if (!admits(partition.allow_accounts, partition.deny_accounts, names_for_account(site, pool))) {
    report("allow-accounts", "Accounts", !partition.allow_accounts.empty(), pool.account);
  }
}

bool runner_can_use(const Site& site, const Partition& partition) {
  const auto& all = site.accounting.associations;
  return std::any_of(all.begin(), all.end(),
                     [&](const Association& association) {
                       const auto& runners = site.policy.runner_users;
                       return admits(partition.allow_accounts, partition.deny_accounts,
                                     {association.account}) &&
                              std::any_of(
                                  runners.begin(), runners.end(), [&](const RunnerUser& runner) {
                                    return equal_ignoring_case(runner.name, association.user);
                                  });
                     }) ||
         (partition.allow_accounts.empty() && partition.deny_accounts.empty());
}

void check_side_doors(const Site& site, const Pool& pool, Findings& findings) {
  const NodeSet nodes = site.cluster.nodes_of(pool.partitions);
  for (const Partition& other : site.cluster.partitions) {
    if (contains(pool.partitions, other.name) || !runner_can_use(site, other)) continue;
    const auto shared =
        static_cast<uint64_t>(std::count_if(other.nodes.begin(), other.nodes.end(),
                                            [&](uint32_t node) { return nodes.contains(node); }));
    if (shared > 0) {
      findings.add(Level::warning, "partition-overlap",
                   fmt::format("partition {} reaches {} of pool {}, and jobs there are not counted "
                               "against its caps",
                               other.name, counted(shared, "node"), pool.name),
                   fmt::format("add {} to the pool's partitions, or deny it to the runner users' "
                               "accounts",
                               other.name));
    }
    if (contains(pool.partitions, other.alternate)) {
      findings.add(
          Level::warning, "partition-alternate",
          fmt::format("partition {} has Alternate={}, so while it is drained or inactive its "
                      "jobs enter pool {} uncounted",
                      other.name, other.alternate, pool.name),
          fmt::format("remove the Alternate, or add {} to the pool's partitions", other.name));
    }
  }
}

void check_cap_is_reachable(const Site& site, const Pool& pool, Findings& findings) {
  const NodeSet nodes = site.cluster.nodes_of(pool.partitions);
  const auto up = static_cast<uint32_t>(std::count_if(
      nodes.begin(), nodes.end(), [&](uint32_t node) { return site.cluster.is_up(node); }));
  if (nodes.empty() || pool.max_nodes.value_or(0) <= up) return;
  findings.add(Level::warning, "cap-above-nodes",
               fmt::format("pool {}'s cap is {}, but only {} of its {} are up; larger jobs wait",
                           pool.name, pool.size(), up, counted(nodes.size(), "node")),
               "return the nodes to service (sinfo -R), or lower max_nodes");
}

}  // namespace

void check_cluster(const Site& site, Findings& findings) {
  check_config(site, findings);
  check_scheduler(site, findings);
  for (const Tier& tier : site.policy.pools.at(0).tiers) check_tier_options(site, tier, findings);
  for (const RunnerUser& runner : site.policy.runner_users) check_runner(site, runner, findings);
  for (const Pool& pool : site.policy.pools) {
    for (const std::string& name : pool.partitions) {
      const Partition* partition = site.cluster.partition(name);
      if (partition == nullptr) continue;
      check_partition_qos(site, pool, *partition, findings);
      check_access(site, pool, *partition, findings);
    }
    check_side_doors(site, pool, findings);
    check_cap_is_reachable(site, pool, findings);
  }
}

}  // namespace nodeslot
