#!/bin/sh
# For ACTIONS_RUNNER_HOOK_JOB_COMPLETED: cancels the Slurm jobs of the GitHub job that is ending.
# A hook that fails would fail the workflow, so this never does.
nodeslot reap || true
