// Which Slurm has loaded a plugin. It needs only libc and no Slurm header.
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// As SLURM_VERSION_NUMBER, or 0 if it cannot be told. The micro version is 0 in a program that has
// yet to load a plugin of Slurm's own; slurmctld always has.
uint32_t host_slurm_version(void);

#ifdef __cplusplus
}
#endif
