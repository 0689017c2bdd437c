#include <slurm/slurm_version.h>
#include <slurm/spank.h>

#include "failing_memory.h"
#include "host.h"

static spank_context_t context;
static spank_err_t setenv_result;
static char forwarded[16384];

spank_context_t spank_context(void) { return context; }

spank_err_t spank_job_control_setenv(spank_t spank, const char* name, const char* value,
                                     int overwrite) {
  assert_true(overwrite);
  snprintf(forwarded, sizeof forwarded, "%s=%s", name, value);
  return setenv_result;
}

spank_err_t spank_job_control_unsetenv(spank_t spank, const char* name) {
  snprintf(forwarded, sizeof forwarded, "unset %s", name);
  return ESPANK_SUCCESS;
}

static void run_hook(int count, char** arguments) {
  spank_f* hook = (spank_f*)symbol("slurm_spank_init_post_opt");
  assert_int_equal(hook(NULL, count, arguments), ESPANK_SUCCESS);
}

static int set_up(void** state) {
  clearenv();
  load_plugin();
  context = S_CTX_LOCAL;
  setenv_result = ESPANK_SUCCESS;
  forwarded[0] = '\0';
  return 0;
}

static int tear_down(void** state) { return dlclose(plugin); }

static void names_itself_to_slurm(void** state) {
  assert_string_equal(symbol("plugin_type"), "spank");
  assert_string_equal(symbol("plugin_name"), "nodeslot");
  assert_int_equal(*(unsigned*)symbol("plugin_version"), SLURM_VERSION_NUMBER);
}

static void takes_the_version_of_any_host(void** state) {
  dlclose(plugin);
  slurm_version = SLURM_VERSION_NUM(40, 5, 1);
  load_plugin();
  assert_int_equal(*(unsigned*)symbol("plugin_version"), slurm_version);
  slurm_version = SLURM_VERSION_NUMBER;
}

static void forwards_the_listed_variables_and_no_other(void** state) {
  setenv("GITHUB_WORKFLOW", " a b ", 1);
  setenv("GITHUB_TOKEN", "secret", 1);
  setenv("SLURM_JOB_ID", "7", 1);
  run_hook(0, NULL);
  assert_string_equal(forwarded, "NODESLOT_CLAIMS=v=1,workflow=a%20b,client=srun,in_job=7");
  assert_string_equal(logged, "");
}

static void bounds_each_value(void** state) {
  static char huge[100000];
  memset(huge, 'x', sizeof huge - 1);
  setenv("GITHUB_REF", huge, 1);
  run_hook(0, NULL);
  assert_in_range(strlen(forwarded), 513, 600);
}

static void clears_an_outer_jobs_claims(void** state) {
  run_hook(0, NULL);
  assert_string_equal(forwarded, "unset NODESLOT_CLAIMS");
}

static void does_nothing_on_a_compute_node(void** state) {
  setenv("GITHUB_REF", "main", 1);
  context = S_CTX_REMOTE;
  run_hook(0, NULL);
  assert_string_equal(forwarded, "");
}

static void names_a_bad_option_and_keeps_the_rest(void** state) {
  char* arguments[] = {"score=S", "labels_env=", "score_env=S"};
  setenv("S", "2", 1);
  run_hook(3, arguments);
  assert_contains(logged, "'score=S'");
  assert_contains(logged, "'labels_env='");
  assert_contains(forwarded, "score=2");
}

static void never_fails_the_job(void** state) {
  setenv("GITHUB_REF", "main", 1);
  setenv_result = ESPANK_ERROR;
  run_hook(0, NULL);
  assert_contains(logged, "cannot forward");
}

static void without_memory_it_forwards_all_or_says_so(void** state) {
  setenv("GITHUB_REF", "refs/heads/a-name-too-long-to-store-inline", 1);
  char* arguments[] = {"score_env=A,B"};
  spank_f* hook = (spank_f*)symbol("slurm_spank_init_post_opt");
  long failures = 0;
  for (int failed = 1; failed; failures += failed) {
    logged[0] = forwarded[0] = '\0';
    // Only one: glibc ends the process if it cannot allocate for a thread's first exception.
    fail_allocations(failures, 1);
    const int result = hook(NULL, 1, arguments);
    failed = allow_allocations();
    assert_int_equal(result, ESPANK_SUCCESS);
    // setenv() gets by without one of its allocations.
    const int gave_up = failed && forwarded[0] == '\0';
    assert_contains(gave_up ? logged : forwarded, gave_up ? "without them" : "inline,client=srun");
  }
  assert_true(failures > 3);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(int argc, char** argv) {
  plugin_path = argv[1];
  const struct CMUnitTest tests[] = {
      TEST(names_itself_to_slurm),
      TEST(takes_the_version_of_any_host),
      TEST(forwards_the_listed_variables_and_no_other),
      TEST(bounds_each_value),
      TEST(clears_an_outer_jobs_claims),
      TEST(does_nothing_on_a_compute_node),
      TEST(names_a_bad_option_and_keeps_the_rest),
      TEST(never_fails_the_job),
      TEST(without_memory_it_forwards_all_or_says_so),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
