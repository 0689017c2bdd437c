#include "cli/slurm/controller.hpp"

#include <cerrno>
#include <ctime>
#include <filesystem>
#include <memory>
#include <span>

#include "cli/slurm/libslurm.hpp"
#include "cli/slurm/process.hpp"
#include "cli/slurm/quirks.hpp"
#include "common/base/error.hpp"
#include "common/policy/gate.hpp"

namespace nodeslot {
namespace {

// Calls one of libslurm's loaders, and owns what it gives.
template <class Message, class Loader>
auto load(void (*release)(Message*), Loader loader) {
  start_libslurm();
  Message* message = nullptr;
  if (loader(&message) != SLURM_SUCCESS) fail_to_read("slurmctld", slurm_strerror(errno));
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

std::string scontrol_show(Strings what) {
  what.insert(what.begin(), {"scontrol", "show"});
  return ask("slurmctld", what, std::chrono::seconds(30));
}

// By scontrol, since the layout of slurm_conf_t changes with each release and its text does not.
Config load_config() {
  const std::string text = scontrol_show({"config"});
  Config config;
  for (const std::string& line : split(text, '\n')) {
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

std::string label_of(const slurm_job_info_t& info) {
  if (info.het_job_id != 0) return fmt::format("{}+{}", info.het_job_id, info.het_job_offset);
  if (info.array_task_str != nullptr)
    return fmt::format("{}_[{}]", info.array_job_id, info.array_task_str);
  return info.array_task_id != NO_VAL ? fmt::format("{}_{}", info.array_job_id, info.array_task_id)
                                      : std::to_string(info.job_id);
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
  job.array_id = info.array_job_id;
  job.has_started = job.state != Job::State::pending && !view(info.nodes).empty();
  job.has_dependency = !view(info.dependency).empty();
  job.reason = view(reason_name(info.state_reason));
  job.state_name = view(slurm_job_state_string(state));
  job.label = label_of(info);
  job.name = view(info.name);
  job.submit_host = view(info.alloc_node);
  job.partitions = view(info.partition);
  job.account = view(info.account);
  job.qos = view(info.qos);
  job.licences = view(info.licenses);
  job.admin_comment = view(info.admin_comment);
  job.priority = info.priority;
  job.min_nodes = info.num_nodes;
  if (job.has_started) job.nodes = node_set(info.node_inx);
  job.required_nodes = node_set(info.req_node_inx);
  job.excluded_nodes = node_set(info.exc_node_inx);
  job.submit_time = info.submit_time;
  job.eligible_time = info.eligible_time;
  job.start_time = info.start_time;
  job.end_time = info.end_time;
  return job;
}

// Hidden partitions too, and none of a federation's other clusters.
constexpr uint16_t kShow = SHOW_ALL | SHOW_LOCAL;

template <class Loader>
std::vector<Job> jobs_from(Loader loader) {
  const auto message = load(slurm_free_job_info_msg, loader);
  std::vector<Job> jobs;
  jobs.reserve(message->record_count);
  for (const slurm_job_info_t& info : std::span(message->job_array, message->record_count)) {
    jobs.push_back(job_of(info));
  }
  return jobs;
}

Cluster load_layout() {
  Cluster cluster;
  const auto nodes =
      load(slurm_free_node_info_msg, [](auto** out) { return slurm_load_node(0, out, kShow); });
  for (const node_info_t& info : std::span(nodes->node_array, nodes->record_count)) {
    cluster.nodes.push_back(node_of(info));
  }
  const auto partitions = load(slurm_free_partition_info_msg,
                               [](auto** out) { return slurm_load_partitions(0, out, kShow); });
  for (const auto& info : std::span(partitions->partition_array, partitions->record_count)) {
    cluster.partitions.push_back(partition_of(info));
  }
  return cluster;
}

}  // namespace

LocalConfig load_local_config() {
  start_libslurm();
  const auto folder = std::filesystem::path(view(slurm_conf.slurm_conf)).parent_path();
  const std::string_view plugstack = view(slurm_conf.plugstack);
  return {.state_save_location = std::string(view(slurm_conf.state_save_location)),
          .slurm_uid = slurm_conf.slurm_user_id,
          .cluster = lower(view(slurm_conf.cluster_name)),
          .plugin_folders = split(view(slurm_conf.plugindir), ':'),
          .plugstack = folder.string().starts_with("/proc/")
                           ? ""
                           : folder / (plugstack.empty() ? "plugstack.conf" : plugstack)};
}

Strings expand_hosts(const std::string& list) {
  Strings names;
  auto* hosts = slurm_hostlist_create(list.c_str());
  if (hosts == nullptr) return names;
  while (char* name = slurm_hostlist_shift(hosts)) {
    names.emplace_back(name);
    std::free(name);
  }
  slurm_hostlist_destroy(hosts);
  return names;
}

Cluster load_cluster() {
  Cluster cluster = load_layout();
  cluster.config = load_config();
  cluster.quirks = quirks_of(cluster.config.text("SLURM_VERSION"));
  return cluster;
}

std::vector<Job> load_jobs() {
  return jobs_from([](auto** out) { return slurm_load_jobs(0, out, kShow); });
}

std::vector<Job> load_jobs_of(uint32_t uid) {
  return jobs_from([&](auto** out) { return slurm_load_job_user(out, uid, kShow); });
}

Strings unknown_to_controller(const Policy& policy) {
  Strings unknown;
  for (const Pool& pool : policy.pools) {
    if (!pool.enforced()) continue;
    const std::string known =
        lower(scontrol_show({"assoc_mgr", "flags=qos,assoc", "accounts=" + pool.account}) +
              scontrol_show({"licenses"}));
    const auto need = [&](const std::string& name, const std::string& sign) {
      if (known.find(lower(sign)) == std::string::npos) unknown.push_back(name);
    };
    for (const Tier& tier : pool.tiers) {
      const std::string qos = qos_name(pool.name, tier.name);
      need(qos, fmt::format("QOS={}(", qos));
      need(gate_licence(qos), "LicenseName=" + gate_licence(qos));
    }
    for (const RunnerUser& user : policy.runner_users) {
      need(fmt::format("{}'s place in account {}", user.name, pool.account),
           fmt::format("Account={} UserName={}(", pool.account, user.name));
    }
  }
  return unknown;
}

Snapshot load_snapshot() {
  Snapshot snapshot{load_layout(), load_jobs(), {}, 0};
  const auto message = load(slurm_free_reservation_info_msg,
                            [](auto** out) { return slurm_load_reservations(0, out); });
  for (const reserve_info_t& info : std::span(message->reservation_array, message->record_count)) {
    snapshot.reservations.push_back(
        {std::string(view(info.name)), std::string(view(info.licenses)), info.end_time});
  }
  snapshot.now = std::time(nullptr);
  return snapshot;
}

}  // namespace nodeslot
