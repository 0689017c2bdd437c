"""What the overhead and memory benchmarks share."""

import re
import shutil
import sys

from harness import *

BUILD = Path(os.environ.get("NODESLOT_BUILD", PROJECT / "build"))
ENV = github(PR, NODE_COUNT=3, NODESLOT_SCORE=4.75)


def in_sandbox(script, argument):
    return subprocess.Popen([PROJECT / "tools/sandbox", "--nodes", "3", sys.executable, script, argument],
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def set_up():
    """Gives the claims of a usual job, as the SPANK plugin sends them."""
    shutil.copy(BUILD / "tests/bench_submit", ROOT / "bin")
    apply(policy())
    job_id = sbatch("-o", "claims", "--wrap", "printenv SLURM_SPANK_NODESLOT_CLAIMS", env=ENV)
    wait_state(job_id, "COMPLETED")
    return "NODESLOT_CLAIMS=" + (home() / "claims").read_text().strip()


def restart_with(plugins):
    run("sandbox", "stop", "slurmctld", quiet=True)
    SLURM_CONF.write_text(re.sub("#?JobSubmitPlugins=.*", f"JobSubmitPlugins={plugins}" if plugins else "#JobSubmitPlugins=", SLURM_CONF.read_text()))
    run("sandbox", "start", "slurmctld", quiet=True)


def submit(count, claims):
    """The seconds that it took."""
    return float(run("bench_submit", count, claims, user="gha", quiet=True).stdout)
