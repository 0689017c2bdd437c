// A cluster's nodes, partitions and settings, as plain data. Slurm's sentinels stop before this.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "common/base/text.hpp"
#include "common/policy/resources.hpp"

namespace nodeslot {

// Indexes into Cluster::nodes.
using NodeSet = std::set<uint32_t>;

struct Node {
  std::string name;
  bool up = true;  // could take a job, now or when its jobs end
  bool busy = false;
  Resources size = {};
  Strings features = {};
  Strings gpu_types = {};
};

struct Partition {
  std::string name;
  NodeSet nodes;
  bool is_default = false;
  bool up = true;
  std::string qos;
  std::string alternate;
  // An empty allow list allows all.
  Strings allow_qos;
  Strings deny_qos;
  Strings allow_accounts;
  Strings deny_accounts;
  uint32_t priority_tier = 1;
};

// Whom a reservation admits, in lowercase. A name after a '-' is shut out.
struct ReservationAccess {
  std::string name;
  Strings users;
  Strings accounts;
  Strings qos;
};

// The running controller's slurm.conf.
struct Config {
  std::map<std::string, std::string> values;  // by lowercase key

  [[nodiscard]] std::string text(std::string_view key) const;
  [[nodiscard]] Strings words(std::string_view key) const;  // lowercase
  [[nodiscard]] uint64_t number(std::string_view key) const;
};

// How the running Slurm release differs from others. The adapter decides these.
struct Quirks {
  bool licence_share_is_percentallowed = false;  // sacctmgr knows no absolute share
  bool accounts_inherit_access = false;  // AllowAccounts and DenyAccounts take in sub-accounts
  bool miscounts_het_jobs = false;
  bool refuses_jobs_at_a_gate = false;    // in place of queueing them
  bool ignores_empty_licences = false;    // an update cannot take a job's last licence away
  bool update_recounts_tasks = false;     // any update resizes a job with tasks per node or GPU
  bool crashes_on_new_licences = false;   // when a job asks for one, until it is reconfigured
  bool requeue_forgets_licences = false;  // the job still shows them, and does not wait for them
};

// A number in lowercase SchedulerParameters.
std::optional<uint64_t> scheduler_parameter(std::string_view parameters, std::string_view name);

struct Cluster {
  Config config;
  Quirks quirks;
  std::vector<Node> nodes;
  std::vector<Partition> partitions;
  std::map<std::string, uint32_t> gate_totals = {};  // the licences that slurmctld has, by QoS
  std::vector<ReservationAccess> reservation_access = {};

  [[nodiscard]] std::string name() const { return lower(config.text("ClusterName")); }
  [[nodiscard]] bool is_up(uint32_t node) const { return node < nodes.size() && nodes[node].up; }
  [[nodiscard]] const Partition* partition(std::string_view name) const;
  [[nodiscard]] NodeSet nodes_of(const Strings& partition_names) const;
};

}  // namespace nodeslot
