// What the commands know of a cluster, as plain data. Slurm's sentinels stop before this.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/policy.hpp"
#include "common/record.hpp"

namespace nodeslot {

// Indexes into Cluster::nodes.
using NodeSet = std::set<uint32_t>;

struct Node {
  std::string name;
  bool up = true;  // could take a job, now or when its jobs end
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
};

// The running controller's slurm.conf.
struct Config {
  std::map<std::string, std::string> values;  // by lowercase key

  [[nodiscard]] std::string text(std::string_view key) const;
  [[nodiscard]] Strings words(std::string_view key) const;  // lowercase
  [[nodiscard]] uint64_t number(std::string_view key) const;
};

struct Cluster {
  Config config;
  std::vector<Node> nodes;
  std::vector<Partition> partitions;

  [[nodiscard]] std::string name() const { return lower(config.text("ClusterName")); }
  [[nodiscard]] bool is_at_least(std::string_view version) const {
    return config.text("SLURM_VERSION") >= version;
  }
  [[nodiscard]] bool is_up(uint32_t node) const { return node < nodes.size() && nodes[node].up; }
  [[nodiscard]] const Partition* partition(std::string_view name) const;
  [[nodiscard]] NodeSet nodes_of(const Strings& partition_names) const;
};

struct Job {
  enum class State : uint8_t { pending, running, ended };

  uint32_t id = 0;
  uint32_t het_id = 0;    // the first component's id, or 0
  uint32_t array_id = 0;  // or 0
  uint32_t uid = 0;
  State state = State::pending;
  bool has_started = false;
  bool has_dependency = false;
  std::string reason = "None";
  std::string state_name;
  std::string label;  // as squeue shows it: 12, 12_3, 12_[4-9] or 12+1
  std::string name;
  std::string submit_host;
  std::string partitions;
  std::string account;
  std::string qos;
  std::string licences;
  std::string admin_comment;
  uint32_t priority = 0;   // 0 while it is held
  uint32_t min_nodes = 1;  // once it runs, the nodes that it has
  NodeSet nodes;
  NodeSet required_nodes;
  NodeSet excluded_nodes;
  int64_t submit_time = 0;
  int64_t eligible_time = 0;
  int64_t start_time = 0;
  int64_t end_time = 0;

  // The id that sbatch printed.
  [[nodiscard]] uint32_t submission_id() const {
    return het_id != 0 ? het_id : array_id != 0 ? array_id : id;
  }
  [[nodiscard]] std::optional<Record> record() const { return read_record(admin_comment); }
};

// One stay of a job in the queue, as sacct has it. A requeue starts another. A time of 0 has not
// come.
struct Run {
  uint32_t job = 0;
  int64_t eligible_time = 0;
  int64_t start_time = 0;
  int64_t end_time = 0;
  Strings nodes;
  std::optional<Record> record;
};

struct JobUpdate {
  uint32_t job = 0;
  std::optional<std::string> licences;
  bool start_now = false;

  bool operator==(const JobUpdate&) const = default;
};

struct Reservation {
  std::string name;
  std::string licences;
  int64_t end_time = 0;
};

struct Snapshot {
  Cluster cluster;  // without its config
  std::vector<Job> jobs;
  std::vector<Reservation> reservations;
  int64_t now = 0;
};

struct Gate {
  std::string cluster;
  std::string note;
};

struct Association {
  std::string account;
  std::string user;  // empty for the account's own
  std::string partition;
  std::string parent;
  std::optional<uint32_t> node_cap;  // GrpTRES=node
  Strings qos;                       // in effect, inherited or not
  bool has_own_qos = false;
  std::string default_qos;
};

struct SlurmUser {
  std::string default_account;
  bool is_operator = false;
  Strings coordinates;
};

// What slurmdbd holds. QoS, accounts and users are shared by all its clusters.
struct Accounting {
  std::map<std::string, QosSettings> qos;
  std::map<std::string, std::string> account_descriptions;
  std::vector<Association> associations;  // of this cluster
  std::map<std::string, SlurmUser> users;
  Strings tres;
  std::map<std::string, Gate> gates;  // by QoS

  // The one without a partition.
  [[nodiscard]] const Association* association(std::string_view account,
                                               std::string_view user = {}) const;
};

}  // namespace nodeslot
