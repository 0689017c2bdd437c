import pytest
from watching import *

BIG = {"user": "gha-release", "env": github(RELEASE)}


def test_without_the_watcher_a_large_job_starves():
    apply(watched())
    assert Stream(8).wait_of(sbatch("-N6", "--exclusive", **BIG)) is None


@pytest.mark.parametrize("content, width, size", [
    pytest.param(watched(), 8, ["-N6"], id="pool cap"),
    pytest.param(watched(release={"max_nodes": 6}), 6, ["-N5"], id="tier cap"),
    pytest.param(watched(pool={"max_nodes": None}), 12, ["-N9"], id="no cap"),
    pytest.param(watched(), 8, ["-N3", "--exclusive", ":", "-N3"], id="het job"),
])
def test_a_large_job_starts_within_the_bound(watcher, content, width, size):
    apply(content)
    watcher()
    stream = Stream(width)
    large = sbatch(*size, "--exclusive", **BIG)
    wait = stream.wait_of(large)
    assert wait is not None and wait <= BOUND
    wait_for(lambda: nodes_in_use() == width)


def test_a_het_job_that_slurm_put_off_is_brought_forward(watcher):
    apply(watched())
    blocker = sbatch("-N4", "--exclusive", **BIG)
    wait_state(blocker, "RUNNING")
    het = sbatch("-N3", "--exclusive", ":", "-N3", "--exclusive", **BIG)
    wait_for(lambda: job(het)["Reason"] == "BeginTime")
    watcher()
    wait_for(gates)
    run("scancel", blocker)
    wait_state(het, "RUNNING")
    wait_for(lambda: "sleep" in run("ps", "-u", "gha-release", "-o", "comm=", check=False, quiet=True).stdout)


def test_starved_jobs_go_oldest_first_under_two_watchers(watcher):
    apply(watched())
    watchers = [watcher(), watcher()]
    Stream(8)
    log = home("gha-release") / "order"
    # Slurm's own order would be the reverse.
    ids = [sbatch(f"-N{nodes}", "--exclusive", "--wrap", f"echo {nodes} >> {log}", **BIG) for nodes in (7, 6, 5)]
    for each in ids:
        wait_state(each, "COMPLETED")
    assert log.read_text().split() == ["7", "6", "5"]
    assert len(jobs("-t", "PD")) > 8
    assert [process.poll() for process in watchers] == [None, None]
