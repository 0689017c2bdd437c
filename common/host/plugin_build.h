// All that the loader takes from nodeslot/RELEASE.so, the plugin's build for one Slurm release.
// Loaders and builds of different nodeslot releases meet here, so a change needs a new symbol name.
#pragma once

#include <stdint.h>

#define NODESLOT_BUILD_SYMBOL "nodeslot_build_v1"

struct nodeslot_build {
  uint32_t slurm_version;  // SLURM_VERSION_NUMBER of its headers
  // The name of a struct that the running Slurm lays out differently, or NULL.
  const char* (*changed_struct)(void);
  void (*start)(void);
  // In both, `message` may be NULL.
  int (*submit)(void* job, char** message);
  int (*modify)(void* update, uint32_t caller, char** message);
};
