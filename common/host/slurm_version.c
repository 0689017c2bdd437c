#define _GNU_SOURCE
#include "common/host/slurm_version.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

extern long slurm_api_version(void) __attribute__((weak));

static int find_slurms_plugin(struct dl_phdr_info* library, size_t size, void* path) {
  (void)size;
  const char* name = strrchr(library->dlpi_name, '/');
  if (name == NULL || (strncmp(name, "/auth_", 6) != 0 && strncmp(name, "/select_", 8) != 0))
    return 0;
  *(const char**)path = library->dlpi_name;
  return 1;
}

// Slurm keeps a plugin loaded only if it has Slurm's exact version.
static uint32_t version_of_loaded_plugin(void) {
  const char* path = NULL;
  dl_iterate_phdr(find_slurms_plugin, (void*)&path);
  void* plugin = path != NULL ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  if (plugin == NULL) return 0;
  const uint32_t* symbol = dlsym(plugin, "plugin_version");
  const uint32_t version = symbol != NULL ? *symbol : 0;
  dlclose(plugin);
  return version;
}

// Each release raises the API's number by one. From 23.11, which has 40, one comes every half year.
static uint32_t release_of_api(void) {
  const uint32_t api = slurm_api_version != NULL ? (uint32_t)slurm_api_version() >> 16 : 0;
  if (api < 38) return 0;
  if (api == 38) return 22 << 16 | 5 << 8;
  if (api == 39) return 23 << 16 | 2 << 8;
  return (23 + (api - 39) / 2) << 16 | (api % 2 == 0 ? 11U : 5U) << 8;
}

uint32_t host_slurm_version(void) {
  const uint32_t version = version_of_loaded_plugin();
  return version != 0 ? version : release_of_api();
}
