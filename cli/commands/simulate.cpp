#include <cmath>
#include <ctime>

#include "cli/commands/commands.hpp"
#include "cli/provision/policy_file.hpp"
#include "cli/simulate/comparison.hpp"
#include "cli/slurm/sacct.hpp"
#include "common/base/error.hpp"
#include "common/base/files.hpp"

namespace nodeslot {
namespace {

const Pool& pool_to_simulate(const Policy& policy, const std::string& name) {
  if (name.empty() && policy.pools.size() == 1) return policy.pools.front();
  if (const Pool* pool = policy.pool_named(name)) return *pool;
  Strings names;
  for (const Pool& pool : policy.pools) names.push_back(pool.name);
  if (name.empty()) fail("choose a pool with --pool: {}", join(names, ", "));
  fail("the policy has no pool {}; its pools are {}", quote(name), join(names, ", "));
}

std::vector<uint32_t> caps_to_simulate(const Pool& pool, const SimulateOptions& options) {
  if (options.max_nodes.size() > 1 && !options.jobs_file.empty()) {
    fail("--jobs writes the starts under one cap; give --max-nodes one number");
  }
  if (!options.max_nodes.empty()) return options.max_nodes;
  if (!pool.max_nodes) fail("pool {} has no max_nodes; give its size with --max-nodes", pool.name);
  if (*pool.max_nodes > kMostSimulatedNodes) {
    fail("simulate takes a cap of at most {} nodes; see --max-nodes", kMostSimulatedNodes);
  }
  return {*pool.max_nodes};
}

// A trace that --jobs wrote has the column already.
std::string with_starts(Table table, const Comparison& result) {
  const auto column = static_cast<size_t>(
      std::find_if(table.header.begin(), table.header.end(),
                   [](const std::string& name) { return equal_ignoring_case(name, "start"); }) -
      table.header.begin());
  if (column == table.header.size()) table.header.emplace_back("start");
  for (size_t i = 0; i < table.rows.size(); ++i) {
    const auto& start = result.starts[i];
    table.rows[i].resize(table.header.size());
    table.rows[i][column] = start ? std::to_string(*start) : "";
  }
  return table.csv();
}

// Not replace_file(): the path may be a link, a pipe or /dev/stdout.
void write_output(const std::string& path, std::string_view text) {
  FILE* file = std::fopen(path.c_str(), "we");
  if (file == nullptr) fail_with_errno("write", path);
  const bool written = std::fwrite(text.data(), 1, text.size(), file) == text.size();
  if (std::fclose(file) != 0 || !written) fail_with_errno("write", path);
}

}  // namespace

int run_simulate(const std::string& policy_path, const SimulateOptions& options) {
  if (options.trace.empty() && options.since == 0) {
    fail("give --trace FILE, or --since TIME for the cluster's own history");
  }
  const Policy policy = load_policy(policy_path);
  const Pool& pool = pool_to_simulate(policy, options.pool);
  const std::vector<uint32_t> caps = caps_to_simulate(pool, options);
  Trace trace = options.trace.empty()
                    ? trace_of_history(load_runs(std::time(nullptr) - std::llround(options.since)),
                                       pool, policy.max_score)
                    : read_trace(options.trace, pool, policy.max_score);
  const Comparisons all = compare(pool, trace, caps, {options.runners, options.max_parallel});
  if (!options.jobs_file.empty()) {
    write_output(options.jobs_file, with_starts(std::move(trace.table), all.by_cap.front()));
  }
  if (!options.svg_file.empty()) write_output(options.svg_file, comparisons_as_svg(all));
  fmt::print("{}",
             (options.format == Format::json ? comparisons_as_json : comparisons_as_tables)(all));
  return 0;
}

}  // namespace nodeslot
