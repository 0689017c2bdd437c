#include "cli/slurm/controller.hpp"

#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>

#include <cerrno>
#include <memory>
#include <span>

#include "cli/slurm/process.hpp"
#include "common/error.hpp"

extern "C" slurm_conf_t slurm_conf;

namespace nodeslot {
namespace {

// Not at start-up: without a slurm.conf it exits, and `check` and `explain` need none.
void connect() { [[maybe_unused]] static const bool done = (slurm_init(nullptr), true); }

[[noreturn]] void controller_down(std::string_view cause) {
  fail("cannot read from slurmctld; is it up? ({})", cause);
}

// Calls one of libslurm's loaders, and owns what it gives.
template <class Message, class Loader>
auto load(void (*release)(Message*), Loader loader) {
  connect();
  Message* message = nullptr;
  if (loader(&message) != SLURM_SUCCESS) controller_down(slurm_strerror(errno));
  return std::unique_ptr<Message, void (*)(Message*)>(message, release);
}

// Slurm lists node indexes as first, last, first, last, -1.
NodeSet node_set(const int32_t* ranges) {
  NodeSet set;
  for (; ranges != nullptr && ranges[0] >= 0; ranges += 2) {
    for (int32_t i = ranges[0]; i <= ranges[1]; ++i)
      set.insert(set.end(), static_cast<uint32_t>(i));
  }
  return set;
}

// By scontrol, since the layout of slurm_conf_t changes with each release and its text does not.
Config load_config() {
  const Outcome outcome = run_program({"scontrol", "show", "config"}, std::chrono::seconds(30));
  if (!outcome.succeeded) controller_down(outcome.complaint());
  Config config;
  for (const std::string& line : split(outcome.out, '\n')) {
    std::string_view value = line;
    const std::string key = lower(trim(take_until(value, '=')));
    config.values.emplace(key, trim(value));
  }
  return config;
}

Strings allow_list(const char* text) {
  Strings names = split(lower(view(text)));
  return contains(names, "all") ? Strings{} : names;
}

Partition partition_of(const partition_info_t& info) {
  return {.name = std::string(view(info.name)),
          .nodes = node_set(info.node_inx),
          .is_default = (info.flags & PART_FLAG_DEFAULT) != 0,
          .up = (info.state_up & PARTITION_SCHED) != 0,
          .qos = lower(view(info.qos_char)),
          .alternate = std::string(view(info.alternate)),
          .allow_qos = allow_list(info.allow_qos),
          .deny_qos = split(lower(view(info.deny_qos))),
          .allow_accounts = allow_list(info.allow_accounts),
          .deny_accounts = split(lower(view(info.deny_accounts)))};
}

Node node_of(const node_info_t& info) {
  const uint32_t base = info.node_state & NODE_STATE_BASE;
  const bool out = (info.node_state & (NODE_STATE_DRAIN | NODE_STATE_FAIL | NODE_STATE_MAINT)) != 0;
  return {std::string(view(info.name)),
          info.name != nullptr && !out && base != NODE_STATE_DOWN && base != NODE_STATE_FUTURE};
}

Job job_of(const slurm_job_info_t& info) {
  const uint32_t state = info.job_state & JOB_STATE_BASE;
  Job job;
  job.id = info.job_id;
  job.het_id = info.het_job_id;
  job.uid = info.user_id;
  job.state = state == JOB_PENDING                             ? Job::State::pending
              : state == JOB_RUNNING || state == JOB_SUSPENDED ? Job::State::running
                                                               : Job::State::ended;
  job.account = view(info.account);
  job.qos = view(info.qos);
  job.min_nodes = info.num_nodes;
  job.record = read_record(view(info.admin_comment));
  return job;
}

}  // namespace

LocalConfig load_local_config() {
  connect();
  return {std::string(view(slurm_conf.state_save_location)), slurm_conf.slurm_user_id};
}

Cluster load_cluster() {
  Cluster cluster;
  cluster.config = load_config();
  const auto nodes =
      load(slurm_free_node_info_msg, [](auto** out) { return slurm_load_node(0, out, SHOW_ALL); });
  for (const node_info_t& info : std::span(nodes->node_array, nodes->record_count)) {
    cluster.nodes.push_back(node_of(info));
  }
  const auto partitions = load(slurm_free_partition_info_msg,
                               [](auto** out) { return slurm_load_partitions(0, out, SHOW_ALL); });
  for (const auto& info : std::span(partitions->partition_array, partitions->record_count)) {
    cluster.partitions.push_back(partition_of(info));
  }
  return cluster;
}

std::vector<Job> load_jobs() {
  const auto message = load(slurm_free_job_info_msg, [](auto** out) {
    return slurm_load_jobs(0, out, SHOW_ALL | SHOW_LOCAL);
  });
  std::vector<Job> jobs;
  for (const slurm_job_info_t& info : std::span(message->job_array, message->record_count)) {
    jobs.push_back(job_of(info));
  }
  return jobs;
}

}  // namespace nodeslot
