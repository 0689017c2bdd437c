"""What the commands cost with 10,000 pending jobs. Runs inside a sandbox."""

import re
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from harness import *
from measure import once


def fill(count):
    def submit(index):
        env = github(PR if index % 2 else {}, NODE_COUNT=1 + index % 4, RUNNER_TRACKING_ID=f"github_{index}",
                     GITHUB_RUN_ID=index // 50)
        run("sbatch", "--exclusive", "--wrap", "sleep 9999", user="gha", env=env, quiet=True)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(submit, range(count)))


def rpcs_of(command):
    run("sdiag", "--reset", quiet=True)
    run(*command, user="slurm", quiet=True)
    return int(re.search(r"slurm +\( *\d+\) count:(\d+)", run("sdiag", quiet=True).stdout)[1])


TICK = ["nodeslot", "watch", "--once"]
STATUS = ["nodeslot", "status"]
COMMANDS = [["squeue"], TICK, STATUS, [*STATUS, "--all"], [*STATUS, "--format=json"], [*STATUS, "--format=prometheus"]]

# Slurm's default pace: a pass over this whole queue takes seconds, and the sandbox asks for one a second.
SLURM_CONF.write_text(re.sub("SchedulerParameters=.*", "", SLURM_CONF.read_text()))
for action in ("stop", "start"):
    run("sandbox", action, "slurmctld", quiet=True)
write_policy(policy(version=2))
run("nodeslot", "apply", "--yes", quiet=True)
fill(100)
wait_for(lambda: jobs("-t", "R"), 90)
short = rpcs_of(TICK)
fill(9900 + len(jobs("-t", "R")))
counts = [rpcs_of(TICK) for _ in range(5)]
print(f"RPCs in a tick: {short} with 100 jobs; with {len(jobs('-t', 'PD'))} pending, at most {max(counts)}, "
      f"and {counts[-1]} in the last of {len(counts)} ticks")
rounds = [[once(command) for command in COMMANDS] for _ in range(15)]
times = [median(each[index][0] for each in rounds) for index in range(len(COMMANDS))]
print("| Command | Median seconds | Over squeue | Peak MB |\n|---|--:|--:|--:|")
for index, command in enumerate(COMMANDS):
    peak = max(each[index][1] for each in rounds)
    print(f"| `{' '.join(command)}` | {times[index]:.3f} | {times[index] / times[0]:.2f} | {peak:.0f} |")
