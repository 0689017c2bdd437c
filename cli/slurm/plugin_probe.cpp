#include "cli/slurm/plugin_probe.hpp"

#include <thread>

#include "cli/slurm/process.hpp"
#include "common/policy/active_policy.hpp"

namespace nodeslot {

// By sbatch, since libslurm prints a plugin's message and does not return it.
std::optional<PluginState> probe_plugin(const LocalConfig& config) {
  const Outcome outcome =
      run_program({"env", "-u", "SBATCH_CLUSTERS", "-u", "SLURM_CLUSTERS", "sbatch", "--test-only",
                   "--job-name=" + std::string(kProbeJobName) + config.cluster, "--time=1",
                   "--chdir=/", "--export=NONE", "--wrap=true"},
                  std::chrono::seconds(30));
  return find_plugin_state(outcome.err);
}

std::optional<PluginState> probe_plugin_for(uint64_t digest, const LocalConfig& config) {
  auto plugin = probe_plugin(config);
  if (!plugin || plugin->digest == digest) return plugin;
  std::this_thread::sleep_for(2 * kPolicyRefresh);
  return probe_plugin(config);
}

}  // namespace nodeslot
