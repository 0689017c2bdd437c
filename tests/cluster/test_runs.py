"""`order: runs`, the default of version 2. The cap has room for one job, so the order of starts is plain to see."""

import pytest
from watching import *

RUN_IDS = itertools.count(7000)


@pytest.fixture(autouse=True)
def applied(slurm_conf, watcher):
    """Asks for `watcher`, which opens the gates afterwards."""
    # A backfill pass that meets a job's nodes still completing can start the second job in line.
    slurm_conf(SchedulerParameters="bf_interval=600,sched_interval=1,batch_sched_delay=0")
    apply(policy(version=2, pool={"max_nodes": 2}, pr={"max_nodes": None}, default={"max_nodes": None}))


def workflow_run(count, *more, nodes=2, **variables):
    env = github(*more, GITHUB_RUN_ID=next(RUN_IDS), **variables)
    return [sbatch(f"-N{nodes}", "--exclusive", env=env) for _ in range(count)]


def started_sweep():
    sweep = workflow_run(20)
    wait_state(sweep[0], "RUNNING")
    return sweep


def running_ids():
    return sorted(int(row["JobID"]) for row in jobs("-t", "R"))


def successors():
    """Ends what runs, and gives what Slurm starts in its place."""
    ending = running_ids()
    run("scancel", *ending)
    return wait_for(lambda: [each for each in running_ids() if each not in ending])


def successors_after_a_tick():
    run("nodeslot", "watch", "--once", user="slurm")
    return successors()


def is_let_through(job_id):
    return gates() and "@nodeslot" not in job(job_id)["Licenses"]


def test_without_a_watcher_jobs_start_by_tier_score_node_count_and_arrival():
    wait_for(lambda: "jobs are not ordered by workflow run" in run("nodeslot", "doctor", quiet=True).stdout)
    sweep = started_sweep()
    workflow_run(1)
    one_node = workflow_run(2, nodes=1)
    scored = workflow_run(1, NODESLOT_SCORE=0.01)
    higher_tier = workflow_run(1, PR)
    assert [successors(), successors()] == [higher_tier, scored]
    successors()
    wait_for(lambda: running_ids() == one_node)
    assert successors() == sweep[1:2]


def test_a_small_run_is_let_through_before_a_sweeps_job_ends_and_goes_before_the_rest():
    sweep = started_sweep()
    small = workflow_run(2)
    run("nodeslot", "watch", "--once", user="slurm")
    assert is_let_through(small[0]) and running_ids() == sweep[:1]
    # No watcher runs now, so the start does not wait for a tick.
    assert successors() == small[:1]
    assert successors_after_a_tick() == small[1:]
    assert successors_after_a_tick() == sweep[1:2]


def test_tier_and_score_come_before_the_size_of_a_run():
    started_sweep()
    small = workflow_run(1)
    scored = workflow_run(3, NODESLOT_SCORE=0.01)
    higher_tier = workflow_run(3, PR)
    expected = higher_tier + scored + small
    assert [successors_after_a_tick() for _ in expected] == [[each] for each in expected]


def test_the_watcher_orders_runs_with_slurmdbd_down_and_after_its_own_restart(watcher, stopped):
    started_sweep()
    with stopped("slurmdbd"):
        for _ in range(2):
            process = watcher()
            small = workflow_run(1)
            wait_for(lambda: is_let_through(small[0]))
            assert successors() == small
            process.kill()
            process.wait()
