#include "scheduler/limits.hpp"

#include <fmt/core.h>

#include <array>

namespace nodeslot {
namespace {

using Owner = Limit::Owner;
using Scope = Limit::Scope;

// Lower goes first.
int precedence(const Membership& job, const Limit& limit) {
  if (limit.owner == Owner::account) return 3;
  if (limit.name != job.qos) return 1;
  return limit.overrides_partition ? 0 : 2;
}

bool replaces(const Membership& job, const Limit& first, const Limit& second) {
  return first.resource == second.resource && first.scope == second.scope &&
         precedence(job, first) < precedence(job, second);
}

}  // namespace

bool Limit::is_on_account_of(const Pool& pool) const {
  return owner == Owner::account && name == pool.account && !uid && scope == Scope::all;
}

bool Limit::is_cap_of(const Pool& pool) const {
  return is_on_account_of(pool) && resource == Resource::nodes;
}

const Tier* Limit::capped_tier(const Pool& pool) const {
  const auto names = owner == Owner::qos ? split_qos_name(name) : std::nullopt;
  const bool is_cap =
      resource == Resource::nodes && (scope == Scope::each_account || scope == Scope::each_user);
  return names && is_cap && names->pool == pool.name ? pool.tier_named(names->tier) : nullptr;
}

std::string Limit::describe() const {
  constexpr std::array kTresOptions = {"GrpTRES", "MaxTRESPerAccount", "MaxTRESPerUser",
                                       "MaxTRESPerJob"};
  constexpr std::array kJobOptions = {"GrpJobs", "MaxJobsPerAccount", "MaxJobsPerUser", ""};
  constexpr std::array kUnits = {"node", "CPU", "megabyte", "GPU", "job"};
  const auto& options = resource == Resource::jobs ? kJobOptions : kTresOptions;
  return fmt::format(
      "{}{} {}'s {} of {}", uid ? "its user's share of " : "",
      owner == Owner::qos ? "QoS" : "account", printable(name),
      options.at(static_cast<size_t>(scope)),
      counted(static_cast<uint64_t>(most), kUnits.at(static_cast<size_t>(resource))));
}

std::vector<Limit> caps_as_limits(const Pool& pool) {
  std::vector<Limit> limits;
  if (!pool.enforced()) return limits;
  const auto add = [&](Limit limit, Caps caps) {
    for (const auto& [resource, cap] :
         {std::pair{Resource::nodes, caps.nodes}, {Resource::gpus, caps.gpus}}) {
      if (!cap) continue;
      std::tie(limit.resource, limit.most) = std::pair(resource, *cap);
      limits.push_back(limit);
    }
  };
  add({.name = pool.account, .accounts = {pool.account}}, {pool.max_nodes, pool.max_gpus});
  for (const Tier& tier : pool.tiers) {
    add({Owner::qos, qos_name(pool.name, tier.name), Scope::each_account},
        {tier_cap(pool, tier), tier.max_gpus});
  }
  return limits;
}

Caps enforced_caps(const Pool& pool, const std::vector<Limit>& limits) {
  Caps caps;
  for (const Limit& limit : limits) {
    if (!limit.is_on_account_of(pool)) continue;
    const auto most = static_cast<uint32_t>(std::min<int64_t>(limit.most, UINT32_MAX));
    if (limit.resource == Resource::nodes) caps.nodes = most;
    if (limit.resource == Resource::gpus) caps.gpus = most;
  }
  return caps;
}

bool is_paused(const Pool& pool, const std::vector<Limit>& limits) {
  return std::any_of(limits.begin(), limits.end(), [&](const Limit& limit) {
    return limit.is_on_account_of(pool) && limit.resource == Resource::jobs && limit.most == 0;
  });
}

bool counts_against(const Membership& job, const Limit& limit) {
  if (limit.owner == Owner::qos) return limit.name == job.qos || limit.name == job.partition_qos;
  return contains(limit.accounts, job.account) && limit.uid.value_or(job.uid) == job.uid;
}

std::vector<const Limit*> limits_in_effect(const Membership& job,
                                           const std::vector<Limit>& limits) {
  std::vector<const Limit*> counted_by;
  for (const Limit& limit : limits) {
    if (counts_against(job, limit)) counted_by.push_back(&limit);
  }
  std::vector<const Limit*> in_effect;
  for (const Limit* limit : counted_by) {
    const auto hides_it = [&](const Limit* other) { return replaces(job, *other, *limit); };
    if (std::none_of(counted_by.begin(), counted_by.end(), hides_it)) in_effect.push_back(limit);
  }
  return in_effect;
}

}  // namespace nodeslot
