// One function for each subcommand. Each returns its exit status, or throws Error for status 1.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace nodeslot {

enum class Format : uint8_t { table, json, prometheus, csv, markdown };

struct InitOptions {
  std::vector<std::string> users;
  std::vector<std::string> partitions;
};
int run_init(const std::string& policy_path, const InitOptions& options);

int run_check(const std::string& policy_path);

struct ApplyOptions {
  bool adopt = false;
  bool prune = false;
  bool yes = false;
};
int run_plan(const std::string& policy_path, const ApplyOptions& options);
int run_apply(const std::string& policy_path, const ApplyOptions& options);
int run_disable();
int run_purge(bool yes);

struct ExplainOptions {
  std::string user;
  std::string partition;
  std::string nodes;
  std::string account;
  std::string qos;
  std::optional<uint32_t> gpus;
  std::string client = "sbatch";
  std::optional<uint32_t> partition_nodes;
  Format format = Format::table;
};
int run_explain(const std::string& policy_path, const ExplainOptions& options);

struct WatchOptions {
  double interval = 2;
  bool once = false;
  std::string metrics_file;
};
int run_watch(const WatchOptions& options);

struct PauseOptions {
  std::string pool;
  std::string reason;
  bool wait = false;
};
int run_pause(const PauseOptions& options);
int run_resume(const std::string& pool_name);

struct BumpOptions {
  std::string job;
  std::string run;
};
int run_bump(const BumpOptions& options);

struct ReapOptions {
  bool earlier = false;
  bool dry_run = false;
  double timeout = 30;
};
int run_reap(const ReapOptions& options);

// The part of `run` that needs libslurm. A `max_wait` of 0 is no limit.
int run_follower(const std::string& launch, double max_wait);

struct DoctorOptions {
  bool preflight = false;
  bool controller_only = false;
  std::string plugin_folder;
  Format format = Format::table;
};
int run_doctor(const std::string& policy_path, const DoctorOptions& options);

struct StatusOptions {
  bool all = false;
  Format format = Format::table;
};
int run_status(const StatusOptions& options);

struct WhyOptions {
  std::string job;
  std::string run;
  bool follow = false;
  double interval = 5;
  Format format = Format::table;
};
int run_why(const WhyOptions& options);

struct ReportOptions {
  std::optional<std::string> since;
  std::optional<std::string> until;
  std::vector<std::string> pools;
  std::vector<std::string> repositories;
  std::vector<std::string> sections;
  std::string svg_file;
  Format format = Format::table;
};
int run_report(const ReportOptions& options);

constexpr uint32_t kMostSimulatedNodes = 10'000;
struct SimulateOptions {
  std::string trace;
  std::optional<std::string> since;
  std::string pool;
  std::vector<uint32_t> max_nodes;
  double timeout = 0;
  uint32_t cluster_nodes = 0;
  std::string others;
  uint32_t runners = UINT32_MAX;
  uint32_t max_parallel = UINT32_MAX;
  std::string jobs_file;
  std::string svg_file;
  Format format = Format::table;
};
int run_simulate(const std::string& policy_path, const SimulateOptions& options);

}  // namespace nodeslot
