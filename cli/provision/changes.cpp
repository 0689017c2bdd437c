#include "cli/provision/changes.hpp"

#include <fmt/core.h>

#include "cli/provision/qos_block.hpp"
#include "common/policy/gate.hpp"
#include "common/policy/pool_note.hpp"
#include "common/policy/qos_options.hpp"

namespace nodeslot {
namespace {

using Level = Finding::Level;

Strings operator+(Strings first, const Strings& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// The items of `list` that are (or, with false, are not) in `other`.
Strings filtered(Strings list, const Strings& other, bool in_other) {
  std::erase_if(list, [&](const std::string& item) { return contains(other, item) != in_other; });
  return list;
}

class Planner {
 public:
  Planner(const Site& site, Findings& findings)
      : site_(site),
        db_(site.accounting),
        findings_(findings),
        cluster_("cluster=" + site.cluster.name()),
        // With the cluster's name, since clusters that share a slurmdbd share its accounts.
        mark_("[nodeslot " + site.cluster.name() + "]") {}

  Commands changes(bool adopt) {
    adopt_ = adopt;
    for (const Pool& pool : site_.policy.pools) {
      for (const Tier& tier : pool.tiers) plan_qos(pool, tier);
      plan_left_over_gates(pool);
      // After every QoS exists and every old link is gone, since Slurm refuses a loop.
      commands_.insert(commands_.end(), preempts_.begin(), preempts_.end());
      preempts_.clear();
      if (pool.enforced()) {
        plan_account(pool);
        for (const RunnerUser& user : site_.policy.runner_users) plan_user(pool, user.name);
      } else {
        lift_cap(pool.account);
      }
    }
    return std::move(commands_);
  }

  Commands pruning(bool prune) {
    Strings unused;
    for (const auto& [name, gate] : db_.gates) {
      const auto names = split_qos_name(name);
      if (!names || !owns_qos(name)) continue;
      const Pool* pool = site_.policy.pool_named(names->pool);
      if (pool != nullptr && pool->tier_named(names->tier) != nullptr) continue;
      if (may_go("QoS", name, &Job::qos, prune)) unused.push_back(name);
    }
    delete_qos(unused);
    for (const Association& association : db_.associations) {
      const auto uses = [&](const Pool& pool) { return pool.account == association.account; };
      if (association.user.empty() && association.node_cap && owns_account(association.account) &&
          std::none_of(site_.policy.pools.begin(), site_.policy.pools.end(), uses) &&
          may_go("the cap on account", association.account, &Job::account, prune)) {
        lift_cap(association.account);
      }
    }
    return std::move(commands_);
  }

 private:
  [[nodiscard]] bool owns_qos(const std::string& name) const {
    const auto gate = db_.gates.find(name);
    return gate != db_.gates.end() && gate->second.cluster == site_.cluster.name();
  }

  [[nodiscard]] bool owns_account(const std::string& account) const {
    const auto found = db_.account_descriptions.find(account);
    return found != db_.account_descriptions.end() &&
           found->second.find(mark_) != std::string::npos;
  }

  void require_adopt(std::string_view kind, const std::string& name) {
    if (adopt_) return;
    findings_.add(
        Level::blocker, "not-ours",
        fmt::format("{} {} exists, and nodeslot did not create it for this cluster", kind, name),
        "choose another name, or pass --adopt to let nodeslot change it");
  }

  // Before the QoS, so that an interrupted apply leaves none that looks foreign.
  void plan_gate(const Pool& pool, const std::string& qos) {
    const std::string note = format_pool_note(pool);
    const auto gate = db_.gates.find(qos);
    if (gate == db_.gates.end()) {
      if (db_.qos.contains(qos)) require_adopt("QoS", qos);
      commands_.push_back({"add", "resource", "name=" + qos, server_, "type=license",
                           fmt::format("count={}", kGateCount), cluster_,
                           site_.cluster.quirks.licence_share_is_percentallowed
                               ? "percentallowed=100"
                               : "allowed=100",
                           "Description=" + note});
    } else if (!owns_qos(qos)) {
      findings_.add(
          Level::blocker, "other-cluster",
          fmt::format("QoS {} belongs to nodeslot on cluster {}", qos, quote(gate->second.cluster)),
          "clusters that share a slurmdbd need different pool names");
    } else if (gate->second.note != note) {
      // With the count: given only a description, slurmdbd reads past its query's row and can
      // crash.
      commands_.push_back({"modify", "resource", "where", "name=" + qos, server_, "set",
                           fmt::format("count={}", kGateCount), "Description=" + note});
    }
  }

  // So that every note about a pool says the same.
  void plan_left_over_gates(const Pool& pool) {
    for (const auto& [qos, gate] : db_.gates) {
      const auto names = split_qos_name(qos);
      if (names && names->pool == pool.name && owns_qos(qos) &&
          pool.tier_named(names->tier) == nullptr) {
        plan_gate(pool, qos);
      }
    }
  }

  [[nodiscard]] Strings modify(const Association& association) const {
    if (association.user.empty()) {
      return {"modify", "account", "where", "name=" + association.account, cluster_, "set"};
    }
    // Without a partition, sacctmgr would change the user's association in every partition.
    return {"modify",
            "user",
            "where",
            "name=" + association.user,
            "account=" + association.account,
            cluster_,
            "partition=" + (association.partition.empty() ? "\"\"" : association.partition),
            "set"};
  }

  void plan_qos(const Pool& pool, const Tier& tier) {
    const std::string name = qos_name(pool.name, tier.name);
    const auto live = db_.qos.find(name);
    const bool exists = live != db_.qos.end();
    if (!pool.enforced() && !(exists && owns_qos(name))) return;
    plan_gate(pool, name);

    const QosSettings had = exists ? live->second : QosSettings{};
    const QosSettings wanted = qos_for(pool, tier);
    QosSettings first = wanted;
    first["Preempt"] =
        join(filtered(split(setting(wanted, "Preempt")), split(setting(had, "Preempt")), true));
    const Strings set = {"modify", "qos", "where", "name=" + name, "set"};
    const Strings arguments = qos_arguments(had, first);
    if (!exists) {
      commands_.push_back(Strings{"add", "qos", name} + arguments);
    } else {
      if (!arguments.empty()) commands_.push_back(set + arguments);
      // On 22.05, clearing Preempt leaves a stray link in slurmdbd's cache, which it then takes for
      // a loop whenever another QoS is to preempt this one. Removing the links again drops it.
      if (had.contains("Preempt") && first["Preempt"].empty()) {
        commands_.push_back(set + Strings{"Preempt-=" + had.at("Preempt")});
      }
    }
    if (const Strings rest = qos_arguments(first, wanted); !rest.empty()) {
      preempts_.push_back(set + rest);
    }
  }

  // What adds the pool's QoS to an association's list, or nothing if they are on it.
  [[nodiscard]] Strings listing(const Pool& pool, const Association& association) const {
    Strings missing;
    for (const Tier& tier : pool.tiers) missing.push_back(qos_name(pool.name, tier.name));
    missing = filtered(missing, association.qos, false);
    if (missing.empty()) return {};
    Strings arguments = {"QOS=" + join(association.qos + missing)};
    // A list of one is its own default, which a longer list would lose.
    if (association.default_qos.empty() && association.qos.size() == 1 &&
        association.qos[0] != "normal") {
      arguments.push_back("DefaultQOS=" + association.qos[0]);
    }
    return arguments;
  }

  static std::string cap_argument(std::optional<uint32_t> cap) {
    return "GrpTRES=node=" + (cap ? std::to_string(*cap) : "-1");
  }

  void plan_account(const Pool& pool) {
    const std::string parent_name = pool.parent_account.empty() ? "root" : pool.parent_account;
    const Association* parent = db_.association(parent_name);
    if (parent == nullptr) {
      return findings_.add(Level::blocker, "parent-missing",
                           fmt::format("pool {}'s parent_account {} does not exist on this cluster",
                                       pool.name, parent_name),
                           "sacctmgr add account " + parent_name);
    }
    const auto described = db_.account_descriptions.find(pool.account);
    const bool known = described != db_.account_descriptions.end();
    if (known && !owns_account(pool.account)) {
      require_adopt("account", pool.account);
      commands_.push_back({"modify", "account", "where", "name=" + pool.account, "set",
                           fmt::format("Description={}", trim(described->second + " " + mark_))});
    }

    const Association* own = db_.association(pool.account);
    Strings arguments = listing(pool, own != nullptr ? *own : *parent);
    if (pool.max_nodes != (own != nullptr ? own->node_cap : std::nullopt)) {
      arguments.push_back(cap_argument(pool.max_nodes));
    }
    if (own == nullptr) {
      if (!known) arguments.push_back("Description=" + mark_);
      commands_.push_back(
          Strings{"add", "account", "name=" + pool.account, cluster_, "parent=" + parent_name} +
          arguments);
      return;
    }
    if (!arguments.empty()) commands_.push_back(modify(*own) + arguments);
    if (!pool.parent_account.empty() && own->parent != parent_name) {
      commands_.push_back(modify(*own) + Strings{"parent=" + parent_name});
    }
  }

  void plan_user(const Pool& pool, const std::string& user) {
    if (db_.association(pool.account, user) == nullptr) {
      commands_.push_back({"add", "user", "name=" + user, "account=" + pool.account, cluster_});
    }
    for (const Association& association : db_.associations) {
      if (association.account != pool.account || !equal_ignoring_case(association.user, user) ||
          !association.has_own_qos) {
        continue;
      }
      const Strings arguments = listing(pool, association);
      if (arguments.empty()) continue;
      commands_.push_back(modify(association) + arguments);
      findings_.add(
          Level::broken, "user-qos-list",
          fmt::format("user {}'s own QoS list ({}) hides account {}'s, so Slurm refuses its "
                      "jobs in the missing tiers",
                      user, join(association.qos), pool.account),
          "nodeslot apply adds the tiers to that list");
    }
  }

  void lift_cap(const std::string& account) {
    const Association* own = db_.association(account);
    if (own != nullptr && own->node_cap && owns_account(account)) {
      commands_.push_back(modify(*own) + Strings{cap_argument(std::nullopt)});
    }
  }

  bool may_go(std::string_view what, const std::string& name, std::string Job::*field, bool prune) {
    const auto users = static_cast<uint64_t>(std::count_if(
        site_.jobs.begin(), site_.jobs.end(),
        [&](const Job& job) { return job.state != Job::State::ended && job.*field == name; }));
    if (prune && users == 0) return true;
    findings_.add(Level::note, "left-over",
                  fmt::format("{} {} is no longer in the policy{}", what, name,
                              users > 0 ? " but stays for " + counted(users, "job") : ""),
                  users > 0 ? "run nodeslot apply --prune when they have ended"
                            : "nodeslot apply --prune removes it");
    return false;
  }

  // Unlisted first: on 22.05, deleting a listed QoS corrupts the list.
  void delete_qos(const Strings& names) {
    if (names.empty()) return;
    for (const Association& association : db_.associations) {
      Strings kept = filtered(association.qos, names, false);
      if (!association.has_own_qos || kept == association.qos) continue;
      Strings arguments = {"QOS=" + (kept.empty() ? "\"\"" : join(kept))};
      if (contains(names, association.default_qos)) arguments.emplace_back("DefaultQOS=-1");
      commands_.push_back(modify(association) + arguments);
    }
    for (const std::string& name : names) {
      if (db_.qos.contains(name)) commands_.push_back({"delete", "qos", "name=" + name});
      commands_.push_back({"delete", "resource", "where", "name=" + name, server_});
    }
  }

  const Site& site_;
  const Accounting& db_;
  Findings& findings_;
  std::string cluster_;
  std::string mark_;
  std::string server_ = fmt::format("server={}", kGateServer);
  bool adopt_ = false;
  Commands commands_;
  Commands preempts_;
};

}  // namespace

Commands plan_changes(const Site& site, bool adopt, Findings& findings) {
  return Planner(site, findings).changes(adopt);
}

Commands plan_pruning(const Site& site, bool prune, Findings& findings) {
  return Planner(site, findings).pruning(prune);
}

}  // namespace nodeslot
