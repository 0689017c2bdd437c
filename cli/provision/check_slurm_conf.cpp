// Settings in slurm.conf that defeat a cap or slow the queue.
#include <fmt/core.h>

#include "cli/provision/loaded_plugin.hpp"
#include "cli/provision/site.hpp"

namespace nodeslot {
namespace {

using Level = Finding::Level;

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
  const size_t listed = plugin_listings(config);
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
  const uint64_t depth = queue_depth(join(parameters));
  const auto waiting =
      static_cast<uint64_t>(std::count_if(site.jobs.begin(), site.jobs.end(), [](const Job& job) {
        return job.state == Job::State::pending && job.priority != 0 && job.reason != "BeginTime" &&
               split_qos_name(job.qos);
      }));
  if (waiting > depth) {
    findings.add(
        Level::warning, "queue-depth",
        fmt::format("{} CI jobs wait, but the scheduler looks at only {} as jobs come and go, so "
                    "others' jobs can wait beside idle nodes",
                    waiting, depth),
        fmt::format("set default_queue_depth={} in SchedulerParameters; or use `order: runs`, "
                    "under which the watcher keeps a long queue out of its sight",
                    std::max<uint64_t>(2000, 2 * waiting)));
  }
  if (contains(parameters, "bf_licenses") && site.policy.protects_any()) {
    findings.add(
        Level::warning, "backfill-licences",
        "with bf_licenses, backfill reserves nodes for jobs that a gate holds back",
        "take bf_licenses out of SchedulerParameters, or set order: jobs and protect_after: never");
  }
  if (contains(parameters, "enable_user_top")) {
    findings.add(Level::warning, "user-top",
                 "with enable_user_top, a workflow can reorder its user's jobs by `scontrol top`",
                 "take enable_user_top out of SchedulerParameters");
  }
}

}  // namespace

void check_slurm_conf(const Site& site, Findings& findings) {
  check_config(site, findings);
  check_scheduler(site, findings);
}

}  // namespace nodeslot
