// slurmctld, through libslurm. Each function throws Error, which says if slurmctld is down.
#pragma once

#include "cli/facts/cluster.hpp"
#include "cli/slurm/jobs.hpp"
#include "cli/slurm/snapshot_reader.hpp"

namespace nodeslot {

// From the local slurm.conf, so it needs no daemon.
struct LocalConfig {
  std::string state_save_location;
  uint32_t slurm_uid = 0;
  std::string cluster;  // lowercase
  Strings plugin_folders;
  std::string plugstack;  // empty where the configuration was fetched and is in no file
  std::string scheduler_parameters = {};
  bool serves_configless = false;
};
LocalConfig load_local_config();

// The names in a list such as "n[1-3]".
Strings expand_hosts(const std::string& list);

// Its times are in seconds since 1970.
Config load_config();
Cluster load_cluster();
Layout load_layout();
// For a caller that asks again and again.
Layout load_layout(HiddenNodes& hidden);

// The QoS, licences and associations that the policy needs and slurmctld lacks.
Strings unknown_to_controller(const Policy& policy);

// Has it read slurm.conf, and what slurmdbd holds, afresh.
void reconfigure_controller();

}  // namespace nodeslot
