"""`order: runs` with more waiting jobs than Slurm's scheduler looks at."""

from watching import *


def test_a_long_queue_does_not_hide_another_users_job(slurm_conf, watcher):
    # Only the quick pass, which looks at the first 40 jobs, can start anything.
    slurm_conf(SchedulerParameters="default_queue_depth=40,sched_interval=3600,bf_interval=-1,batch_sched_delay=0")
    apply(policy(version=2, default={"max_nodes": None}))
    first = running("-N8", "--exclusive", env=github())
    ids = [sbatch("-N8", "--exclusive", env=github()) for _ in range(60)]
    theirs = sbatch("--exclusive", user="researcher")
    assert job(theirs)["State"] == "PENDING"
    watcher()
    wait_state(theirs, "RUNNING")

    answer = nodeslot_json("why", ids[-1])["jobs"][0]
    assert (job(ids[-1])["Reason"], answer["cause"], answer["jobs_ahead"]) == ("BeginTime", "pool-full", 59)
    run("scancel", *ids[:-1], first)
    wait_state(ids[-1], "RUNNING")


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
