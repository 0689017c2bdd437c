"""Each test shows a plain cap first: until the first tick, Slurm alone chooses."""

import pytest
from watching import *

CAP = 4
RUN_IDS = itertools.count(8000)


@pytest.fixture(autouse=True)
def no_backfill(slurm_conf, watcher):
    """A backfill pass could start the second job in line. Asks for `watcher`, which opens the gates afterwards."""
    slurm_conf(SchedulerParameters="bf_interval=600,sched_interval=1,batch_sched_delay=0")


def capped(**pool):
    apply(policy(version=2, pool={"max_nodes": CAP, **pool}, default={"max_nodes": None}))


def workflow_run(count, *options, **variables):
    env = github(GITHUB_RUN_ID=next(RUN_IDS), **variables)
    return [sbatch("--exclusive", *options, env=env) for _ in range(count)]


def flood():
    small_runs = [workflow_run(1)[0] for _ in range(3 * CAP)]
    wait_for(lambda: nodes_in_use() == CAP)
    return small_runs


def running_ids():
    return {int(row["JobID"]) for row in jobs("-t", "R")}


def successor_of(job_id):
    before = running_ids()
    run("scancel", job_id)
    return min(wait_for(lambda: running_ids() - before))


def tick():
    run("nodeslot", "watch", "--once", user="slurm")


def test_a_large_job_is_rescued_before_its_time_out():
    capped()
    # Its workflow is known to be quick, so it can still finish.
    wait_state(workflow_run(1, f"-N{CAP}", "--wrap", "sleep 1", GITHUB_WORKFLOW="Large")[0], "COMPLETED")
    small = flood()
    [patient] = workflow_run(1, f"-N{CAP}", GITHUB_WORKFLOW="Large")
    small += [workflow_run(1)[0] for _ in range(CAP)]
    assert all(successor_of(each) in small for each in small[:CAP])

    [hurried] = workflow_run(1, f"-N{CAP}", GITHUB_WORKFLOW="Large", NODESLOT_TIMEOUT="30s")
    submitted = record(hurried)["submit_time"]
    wait_past(submitted + 15)
    tick()
    *others, last = running_ids()
    for each in others:
        run("scancel", each)
        wait_for(lambda: not jobs("-t", "CG"))
    assert successor_of(last) == hurried and job(patient)["State"] == "PENDING"
    start = run("squeue", "-h", "-j", hurried, "-o", "%S", env={"SLURM_TIME_FORMAT": "%s"}).stdout
    assert int(start) < submitted + 30


def test_a_repository_gets_its_share_of_a_flooded_pool():
    capped()
    flooding = flood()
    theirs = workflow_run(2 * CAP, GITHUB_REPOSITORY="example/other")

    def next_start_is_theirs():
        return successor_of(min(running_ids() & set(flooding))) in theirs

    assert not next_start_is_theirs()
    # Nor does the order by run help them, since their run is the larger.
    tick()
    assert not next_start_is_theirs()
    capped(shares={"example/*": 1})
    for _ in range(CAP // 2):
        tick()
        assert next_start_is_theirs()
    tick()
    assert not next_start_is_theirs()
