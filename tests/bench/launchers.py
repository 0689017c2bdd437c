"""What waiting launchers cost their user under rl_enable with Slurm's defaults. Runs inside a sandbox."""

import argparse
import signal
import sys

from launching import *

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--launchers", type=int, default=12)
parser.add_argument("--seconds", type=int, default=60, help="for how long they wait")
options = parser.parse_args()
if slurm_version() < (23, 2):
    sys.exit("rl_enable needs Slurm 23.02 or later; set SLURM_ROOT")

SLURM_CONF.write_text(SLURM_CONF.read_text() + "SlurmctldParameters=rl_enable\n")
restart_controller()
apply(policy())
blocker = occupy(8)
command = ["nodeslot", "run", "--", "sbatch", "--wait", "--exclusive", "--wrap", "true"]
steps = [Step(command, github(PR, RUNNER_NAME=f"runner_{index}")) for index in range(options.launchers)]
wait_for(lambda: len(alive()) > len(steps), 300)
theirs = alive() - {blocker}

submissions = []
end = time.monotonic() + options.seconds
while (start := time.monotonic()) < end:
    run("sbatch", "--hold", "--wrap", "true", user="gha", env=github(PR), quiet=True, timeout=600)
    submissions.append(time.monotonic() - start)
    time.sleep(5)

start = time.monotonic()
for step in steps:
    step.process.send_signal(signal.SIGINT)
wait_for(lambda: not theirs & alive(), 300)
cancel = time.monotonic() - start
print(f"{len(steps)} launchers: the slowest of {len(submissions)} sbatch calls took {max(submissions):.2f} s (target 2), "
      f"and cancelling all took {cancel:.2f} s (target 10). "
      f"Slurm turned {controller_log().count('rate limit exceeded')} requests away.")
sys.exit(max(submissions) > 2 or cancel > 10)
