#!/bin/sh
# For ACTIONS_RUNNER_HOOK_JOB_STARTED: cancels the Slurm jobs that this runner's earlier GitHub
# jobs left behind. A hook that fails would fail the workflow, so this never does.
nodeslot reap --earlier || true
