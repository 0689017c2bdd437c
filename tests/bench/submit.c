// Submits held jobs through libslurm, one after another, and prints the seconds that it took.
// usage: bench_submit COUNT CLAIMS
#include <slurm/slurm.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char** argv) {
  if (argc != 3) return 1;
  slurm_init(NULL);
  char* environment[] = {"PATH=/usr/bin"};
  job_desc_msg_t job;
  slurm_init_job_desc_msg(&job);
  job.user_id = getuid();
  job.group_id = getgid();
  job.script = "#!/bin/sh\n";
  job.work_dir = "/";
  job.priority = 0;
  job.min_nodes = job.max_nodes = 3;
  job.environment = environment;
  job.env_size = 1;
  job.spank_job_env = &argv[2];
  job.spank_job_env_size = 1;

  const double start = now();
  for (long left = strtol(argv[1], NULL, 10); left > 0; --left) {
    submit_response_msg_t* response = NULL;
    if (slurm_submit_batch_job(&job, &response) != SLURM_SUCCESS) {
      slurm_perror("submit");
      return 1;
    }
    slurm_free_submit_response_response_msg(response);
  }
  printf("%f\n", now() - start);
}
