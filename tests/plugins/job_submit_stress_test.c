// The job_submit plugin under threads, unloading and a shortage of memory.
#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <time.h>

#include "controller_host.h"
#include "failing_memory.h"

enum { THREADS = 4 };

static void survives_repeated_loading(void** state) {
  publish("active.json", good_policy());
  for (int round = 0; round < 50; ++round) {
    assert_int_equal(init() + init(), SLURM_SUCCESS);
    assert_true(is_managed());
    assert_int_equal(fini() + fini() + dlclose(plugin), 0);
    bind_plugin();
  }
}

static atomic_int stop;
static atomic_long by_account[3];  // the first policy's, the second's, and anything else

static void* submit_until_stopped(void* unused) {
  for (uint32_t round = 0; !stop; ++round) {
    job_desc_msg_t job;
    blank_job(&job, GHA);
    job.het_job_offset = round % 2;  // uses the plugin's thread-local state
    const int result = job_submit(&job, GHA, NULL);
    const char* account = result == SLURM_SUCCESS && job.account != NULL ? job.account : "";
    ++by_account[strcmp(account, "ci-h100") == 0 ? 0 : strcmp(account, "ci-h200") == 0 ? 1 : 2];
    release_job(&job);
    if (!refuse_job_of("a") || !was_told_of_refusal(GHA, "a")) ++by_account[2];
  }
  return NULL;
}

static void start_threads(pthread_t* threads) {
  stop = 0;
  for (int i = 0; i < 3; ++i) by_account[i] = 0;
  for (int i = 0; i < THREADS; ++i) pthread_create(&threads[i], NULL, submit_until_stopped, NULL);
}

static int sees_more_jobs_in(int account) {
  const long wanted = by_account[account] + 4 * THREADS;
  for (const time_t deadline = time(NULL) + 60; by_account[account] < wanted; usleep(200)) {
    if (time(NULL) > deadline) return 0;
  }
  return 1;
}

static void join_threads(const pthread_t* threads) {
  stop = 1;
  for (int i = 0; i < THREADS; ++i) pthread_join(threads[i], NULL);
  assert_int_equal(by_account[2], 0);
}

static void every_parallel_submission_sees_one_whole_policy(void** state) {
  char* policies[] = {strdup(good_policy()), strdup(good_policy())};
  strstr(policies[1], "ci-h100")[4] = '2';
  start_with_policy();
  pthread_t threads[THREADS];
  start_threads(threads);
  int swaps = 0;
  do {
    publish("active.json", policies[++swaps % 2]);
    // The first two are left for the hooks to notice; init, as on a reconfigure, saves the wait.
    if (swaps > 2) init();
  } while (sees_more_jobs_in(swaps % 2) && swaps < 60);
  join_threads(threads);
  free(policies[0]);
  free(policies[1]);
  assert_int_equal(swaps, 60);
}

static void can_be_unloaded_under_live_threads(void** state) {
  start_with_policy();
  pthread_t threads[THREADS];
  start_threads(threads);
  const int before = sees_more_jobs_in(0);
  const int closed = fini() + dlclose(plugin);
  const int after = sees_more_jobs_in(0);
  join_threads(threads);
  assert_true(before && after && closed == 0);
  bind_plugin();
}

static void without_memory_a_job_is_unchanged_and_its_client_retries(void** state) {
  start_with_policy();
  char* claims[] = {
      "NODESLOT_CLAIMS=v=1,workflow=a-name-too-long-to-store-inline,node_count=2,score=x,"
      "client=salloc,labels=%5B%22a-label-too-long-to-store-inline%22%5D"};
  long failures = 0;
  for (int failed = 1; failed; failures += failed) {
    job_desc_msg_t job;
    blank_job(&job, GHA);
    job.spank_job_env = claims;
    job.spank_job_env_size = 1;
    job.admin_comment = slurm_xstrdup("{\"site\":[1,{\"a\":[2]}],\"nodeslot\":{\"v\":1}}");
    unsigned char before[sizeof job];
    memcpy(before, &job, sizeof before);
    char* message = NULL;
    fail_allocations(failures, LONG_MAX);
    const int result = job_submit(&job, GHA, &message);
    failed = allow_allocations();
    if (result == SLURM_SUCCESS) {
      assert_string_equal(job.account, "ci-h100");
      assert_contains(job.admin_comment,
                      "{\"site\":[1,{\"a\":[2]}],\"nodeslot\":{\"v\":1,\"pool\"");
    } else {
      assert_true(failed && result == EAGAIN);
      assert_memory_equal(before, &job, sizeof before);
    }
    slurm_xfree((void**)&message);
    release_job(&job);
  }
  assert_true(failures > 10);
}

static void without_memory_the_policy_in_force_stays(void** state) {
  start_with_policy();
  long failures = 0;
  for (int failed = 1; failed; failures += failed) {
    fail_allocations(failures, LONG_MAX);
    const int result = init();
    failed = allow_allocations();
    assert_true(result == SLURM_SUCCESS && is_managed());
  }
  assert_true(failures > 100);
}

int main(int argc, char** argv) {
  plugin_path = argv[1];
  const struct CMUnitTest tests[] = {
      TEST(survives_repeated_loading),
      TEST(every_parallel_submission_sees_one_whole_policy),
      TEST(can_be_unloaded_under_live_threads),
      TEST(without_memory_a_job_is_unchanged_and_its_client_retries),
      TEST(without_memory_the_policy_in_force_stays),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
