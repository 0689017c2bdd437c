#include "cli/provision/drift.hpp"

#include <fmt/core.h>

#include "cli/provision/reconcile.hpp"
#include "cli/provision/sacctmgr_arguments.hpp"
#include "common/policy/active_policy.hpp"

namespace nodeslot {
namespace {

using Level = Finding::Level;

void check_resolution(const Policy& now, const Policy& active, Findings& findings) {
  const auto report = [&](Level level, std::string_view what, const auto& was, const auto& is) {
    if (was == is) return;
    findings.add(level, "drift-cluster",
                 fmt::format("{} was {} at the last apply, and is now {}", what, was, is),
                 "nodeslot apply");
  };
  for (size_t i = 0; i < now.runner_users.size(); ++i) {
    const RunnerUser& user = now.runner_users[i];
    if (user.uid != UINT32_MAX)
      report(Level::broken, "the uid of " + user.name, active.runner_users[i].uid, user.uid);
  }
  for (size_t i = 0; i < now.pools.size(); ++i) {
    report(Level::warning, fmt::format("the size of pool {}", now.pools[i].name),
           active.pools[i].size(), now.pools[i].size());
  }
  // A job that names no partition would reach the new default unseen.
  const Pool* entered = now.pool_of(now.default_partition);
  const bool escapes = entered != nullptr && entered->enforced() &&
                       active.pool_of(active.default_partition) == nullptr;
  report(escapes ? Level::broken : Level::warning, "the default partition",
         quote(active.default_partition), quote(now.default_partition));
}

}  // namespace

void check_drift(Site site, const Policy& active, const std::optional<Policy>& written,
                 const UidLookup& uid_of, Findings& findings) {
  check_resolution(site.policy, active, findings);
  for (const Change& change : plan_changes(site, true, findings)) {
    const Strings command = sacctmgr_arguments(change, site.cluster);
    findings.add(
        is_vital(change) ? Level::broken : Level::warning, "drift-slurmdbd",
        "slurmdbd differs from the active policy: it lacks `sacctmgr " + shell_line(command) + "`",
        "nodeslot apply");
  }
  if (!written) return;
  const std::string in_force = format_active_policy(site.policy);
  site.policy = *written;
  Findings unused;
  resolve_policy(site, uid_of, unused);
  if (format_active_policy(site.policy) != in_force) {
    findings.add(Level::warning, "drift-file", "the policy file differs from the active policy",
                 "nodeslot plan, then nodeslot apply");
  }
}

}  // namespace nodeslot
