"""What the fault tests share."""

import shutil

from harness import *


class Load:
    """Jobs that keep a pool at its cap through a fault. None may be lost, and no cap passed."""

    def __init__(self, cap=8):
        self.cap, self.ids = cap, []
        for _ in range(3):
            self.submit()
        self.check()

    def submit(self):
        self.ids.append(sbatch("-N4", "--exclusive", user="gha-release", env=github(RELEASE)))
        assert (job(self.ids[-1])["Account"], record(self.ids[-1])["tier"]) == ("ci", "release")

    def check(self):
        """Ends the oldest job, and sees the cap filled again and no more, with every other job still queued."""
        self.submit()
        run("scancel", self.ids.pop(0))
        wait_for(lambda: nodes_in_use("-A", "ci") >= self.cap, 90)
        # Once this starts, the scheduler has been through every job above it.
        wait_state(sbatch("--wrap", "true", user="researcher"), "COMPLETED")
        assert nodes_in_use("-A", "ci") == self.cap
        assert {str(each) for each in self.ids} <= {row["JobID"] for row in jobs("-t", "R,PD")}


def after_each_change(folder, action):
    """Gives an environment in which shell code `action` runs after each change that apply makes in slurmdbd."""
    shim = folder / "sacctmgr"
    shim.write_text(f'#!/bin/sh\n{shutil.which("sacctmgr")} "$@" || exit\n[ "$1" != -i ] || {action}\n')
    shim.chmod(0o755)
    return {"PATH": f"{folder}:{os.environ['PATH']}"}
