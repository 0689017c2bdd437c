// What every host program gives a plugin: a log, and loading with all symbols bound at once.
#pragma once

#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <slurm/slurm_version.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// After the headers that it relies on.
#include <cmocka.h>

static const char* plugin_path;
static void* plugin;
static char logged[8192];
static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;

void slurm_error(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  pthread_mutex_lock(&log_lock);
  const size_t used = strlen(logged);
  vsnprintf(logged + used, sizeof logged - used, format, arguments);
  pthread_mutex_unlock(&log_lock);
  va_end(arguments);
}
void slurm_info(const char* format, ...) __attribute__((alias("slurm_error")));

static uint32_t slurm_version = SLURM_VERSION_NUMBER;

static void load_plugin(void) {
  *(uint32_t*)dlsym(dlopen(SLURMS_PLUGIN, RTLD_NOW), "plugin_version") = slurm_version;
  plugin = dlopen(plugin_path, RTLD_NOW);
  if (plugin == NULL) fail_msg("%s", dlerror());
  logged[0] = '\0';
}

static void* symbol(const char* name) {
  void* found = dlsym(plugin, name);
  if (found == NULL) fail_msg("%s is not exported", name);
  return found;
}

static void assert_contains(const char* text, const char* part) {
  if (text == NULL || strstr(text, part) == NULL)
    fail_msg("no '%s' in '%s'", part, text ? text : "");
}
