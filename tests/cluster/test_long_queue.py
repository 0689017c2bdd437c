"""`order: runs` with a long queue."""

import pytest
from watching import *


def test_a_queue_within_default_queue_depth_hides_no_other_users_job_and_keeps_slurms_reasons(slurm_conf, watcher):
    # Only the quick pass can start anything.
    slurm_conf(SchedulerParameters="default_queue_depth=50,sched_interval=3600,bf_interval=-1,batch_sched_delay=0")
    apply(policy(version=2, default={"max_nodes": None}))
    first = running("-N8", "--exclusive", env=github())
    ids = [sbatch("-N8", "--exclusive", env=github()) for _ in range(40)]
    run("nodeslot", "watch", "--once")
    watcher()
    running("--exclusive", user="researcher")

    answer = nodeslot_json("why", ids[-1])["jobs"][0]
    assert (job(ids[-1])["Reason"], answer["cause"], answer["jobs_ahead"]) == ("AssocGrpNodeLimit", "pool-full", 39)
    run("scancel", *ids[:-1], first)
    wait_state(ids[-1], "RUNNING")


@pytest.mark.parametrize("disabled", [False, True])
def test_jobs_that_release_0_2_parked_are_freed(watcher, disabled):
    apply(policy(version=2))
    until = int(time.time()) + 3600
    parked, put_off_again, own = (sbatch(time.strftime("--begin=%FT%T", time.localtime(begin)), env=github())
                                  for begin in (until, until + 60, until))
    for each in (parked, put_off_again):
        noted = {**record(each), "watch": f"since={record(each)['submit_time']} parked_until={until}"}
        set_comment(each, json.dumps({"nodeslot": noted}, separators=(",", ":")))
    if disabled:
        run("nodeslot", "disable")
    watcher()
    wait_state(parked, "RUNNING")
    settle()
    assert [job(each)["Reason"] for each in (put_off_again, own)] == ["BeginTime"] * 2


def test_status_groups_by_run_and_why_estimates_from_slurmdbd(slurm_conf, watcher):
    slurm_conf(MinJobAge=2)
    apply(policy(version=2))
    past = sbatch("--wrap", "sleep 2", env=github(PR))
    wait_for(lambda: str(past) not in run("squeue", "-h", "-t", "all", "-o", "%i", quiet=True).stdout.split(), 90)
    watcher()
    running("-N6", "--exclusive", env=github(PR))
    sweep = [sbatch("-N3", "--exclusive", env=github(PR)) for _ in range(9)]
    sbatch("-N2", "--exclusive", env=github(PR, GITHUB_RUN_ID=7, NODESLOT_SCORE=1))
    wait_for(lambda: nodeslot_json("status")["pools"][0]["watched"])
    runs = nodeslot_json("status")["pools"][0]["runs"]
    assert [(row["run_id"], row["jobs_running"], row["jobs_waiting"]) for row in runs] == [("7", 0, 1), ("4242", 1, 9)]
    assert "4242  example/bench  Nightly sweep      6        1        9" in nodeslot("status").stdout
    starts = [nodeslot_json("why", each)["jobs"][0]["estimated_start"] for each in (sweep[0], sweep[-1])]
    assert time.time() - 60 < starts[0] < starts[1] and "Estimated start: " in nodeslot("why", sweep[-1]).stdout
