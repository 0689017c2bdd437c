#include "cli/status/metrics.hpp"

#include <fmt/core.h>

namespace nodeslot {
namespace {

std::string metric_label(std::string_view name, std::string_view value) {
  std::string out = fmt::format("{}=\"", name);
  for (const char c : printable(value)) out.append(c == '"' || c == '\\' ? "\\" : "") += c;
  return out + '"';
}

// A metric's samples must stand together, under one heading.
class Gauges {
 public:
  void add(const std::string& name, std::string_view help, std::string_view labels, int64_t value) {
    std::string& text = families_[name];
    if (text.empty())
      text = fmt::format("# HELP nodeslot_{0} {1}\n# TYPE nodeslot_{0} {2}\n", name, help,
                         name.ends_with("_total") ? "counter" : "gauge");
    text += fmt::format("nodeslot_{}{} {}\n", name, labels, value);
  }

  void add_usage(const std::string& scope, std::string_view labels, const Usage& usage) {
    add(scope + "_nodes_in_use", "Nodes in use; a shared node counts once.", labels, usage.in_use);
    if (usage.cap)
      add(scope + "_node_cap", "The most nodes allowed; absent without a cap.", labels, *usage.cap);
    add(scope + "_gpus_in_use", "GPUs in use, as Slurm charges them.", labels, usage.gpus_in_use);
    if (usage.gpu_cap)
      add(scope + "_gpu_cap", "The most GPUs allowed; absent without a cap.", labels,
          *usage.gpu_cap);
    add(scope + "_jobs_running", "Running jobs.", labels, usage.running);
    add(scope + "_jobs_waiting", "Pending jobs.", labels, usage.waiting);
    add(scope + "_nodes_waiting", "Nodes that the pending jobs ask for.", labels,
        usage.nodes_waiting);
    add(scope + "_oldest_wait_seconds", "The longest wait of a job that could start.", labels,
        usage.oldest_wait);
  }

  [[nodiscard]] std::string str() const {
    std::string out;
    for (const auto& [name, text] : families_) out += text;
    return out;
  }

 private:
  std::map<std::string, std::string> families_;
};

}  // namespace

std::string format_metrics(const std::vector<PoolStatus>& pools, int64_t now) {
  Gauges gauges;
  gauges.add("snapshot_timestamp_seconds", "When the queue was read.", "", now);
  if (!pools.empty()) {
    gauges.add(
        "plugin_active",
        "0 while the job_submit plugin is inert or not listed, so that new jobs are not capped.",
        "", pools.front().control.has_plugin ? 1 : 0);
  }
  for (const PoolStatus& pool : pools) {
    const std::string name = metric_label("pool", pool.pool->name);
    const std::string labels = "{" + name + "}";
    gauges.add_usage("pool", labels, pool.usage);
    const std::tuple<std::string, int64_t, const char*> facts[] = {
        {"nodes", pool.nodes, "Nodes in the pool's partitions."},
        {"nodes_down", pool.down, "Nodes that are down or drained."},
        {"nodes_borrowed", pool.borrowed, "Idle nodes that were lent to it, above its cap."},
        {"enforced", pool.pool->enforced() && !pool.control.is_disabled,
         "1 in enforce mode, 0 in observe mode or while nodeslot is disabled."},
        {"paused", pool.is_paused, "1 while the pool is paused."},
        {"window_active", pool.is_in_window, "1 while a window lowers the pool's caps."},
        {"jobs_bumped", pool.bumped, "Pending jobs that an operator has put first."},
        {"watched", pool.control.is_watched, "1 while a watcher is running."},
        {"standing_aside", pool.aside.has_value(), "1 while the watcher leaves a plain cap."}};
    for (const auto& [fact, value, help] : facts) gauges.add("pool_" + fact, help, labels, value);
    if (pool.borrowed_seconds) {
      gauges.add("pool_borrowed_node_seconds_total", "Since the watcher started.", labels,
                 *pool.borrowed_seconds);
    }
    for (const TierStatus& tier : pool.tiers) {
      const std::string both = fmt::format("{{{},{}}}", name, metric_label("tier", tier.name));
      gauges.add_usage("tier", both, tier.usage);
      gauges.add("tier_gate_closed", "1 while the tier is held back for a job that goes first.",
                 both, tier.gate_closed ? 1 : 0);
    }
  }
  return gauges.str();
}

}  // namespace nodeslot
