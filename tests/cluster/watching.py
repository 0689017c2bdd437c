"""What the watcher's tests share."""

import itertools

from harness import *

PROTECT_AFTER = 3
LONGEST_JOB = 4
# A few ticks, and the second that Slurm takes over each of ending and starting a job.
SLACK = 8
BOUND = PROTECT_AFTER + LONGEST_JOB + SLACK


def watched(**changes):
    return policy(**{**changes, "pool": {"protect_after": f"{PROTECT_AFTER}s", **changes.get("pool", {})}})


def gates():
    """The QoS that are held back now."""
    lines = run("scontrol", "-o", "show", "reservation", quiet=True).stdout.splitlines()
    licences = [line.split("Licenses=")[1].split()[0] for line in lines if "State=ACTIVE" in line]
    return {item.split("@")[0] for text in licences for item in text.replace(";", ",").split(",")}


class Stream:
    """One-node jobs, with a backlog, that keep arriving by sbatch and salloc. Their ends are staggered."""

    def __init__(self, width, user="gha-release", env=github(RELEASE)):
        self.width, self.user, self.env = width, user, env
        self.lengths = itertools.cycle([LONGEST_JOB, 2.2, 3.4, 1.3, 2.8])
        self.clients, self.next_arrival = [], 0
        for _ in range(8 * width):
            self.submit()
        wait_for(lambda: nodes_in_use() == width)

    def submit(self):
        run("sbatch", "--exclusive", "--wrap", f"sleep {next(self.lengths)}", user=self.user, env=self.env, quiet=True)

    def flow(self):
        if time.monotonic() < self.next_arrival:
            return
        self.next_arrival = time.monotonic() + 4 / self.width
        self.submit()
        self.clients.append(spawn("salloc", "--exclusive", "sleep", next(self.lengths), user=self.user, env=self.env))

    def wait_of(self, job_id):
        """Seconds from submission to start, by Slurm's clock; None if it is still pending past the bound."""
        submit = record(job_id)["submit_time"]

        def outcome():
            self.flow()
            state, start = run("squeue", "-h", "-t", "all", "-j", job_id, "-o", "%T %S",
                               env={"SLURM_TIME_FORMAT": "%s"}, quiet=True).stdout.split()[:2]
            if state == "RUNNING":
                return [int(start) - submit]
            return time.time() > submit + BOUND + 2 and [None]

        return wait_for(outcome, 90)[0]
