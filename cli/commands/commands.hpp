// One function for each subcommand. Each returns its exit status, or throws Error for status 1.
#pragma once

#include <optional>
#include <string>

namespace nodeslot {

enum class Format : uint8_t { table, json };

int run_check(const std::string& policy_path);

struct ApplyOptions {
  bool adopt = false;
  bool prune = false;
  bool yes = false;
};
int run_plan(const std::string& policy_path, const ApplyOptions& options);
int run_apply(const std::string& policy_path, const ApplyOptions& options);
int run_disable();

struct ExplainOptions {
  std::string user;
  std::string partition;
  std::string nodes;
  std::string client = "sbatch";
  std::optional<uint32_t> partition_nodes;
  Format format = Format::table;
};
int run_explain(const std::string& policy_path, const ExplainOptions& options);

struct WatchOptions {
  double interval = 10;
  bool once = false;
};
int run_watch(const WatchOptions& options);

struct ReapOptions {
  bool earlier = false;
  bool dry_run = false;
  double timeout = 30;
};
int run_reap(const ReapOptions& options);

}  // namespace nodeslot
