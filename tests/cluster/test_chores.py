import pytest
from watching import *

BIG = {"user": "gha-release", "env": github(RELEASE)}


def pool():
    return nodeslot_json("status")["pools"][0]


def metric(name):
    lines = nodeslot("status", "--format=prometheus").stdout.splitlines()
    return next(line.split()[1] for line in lines if line.startswith(f'nodeslot_pool_{name}{{'))


@pytest.fixture
def operator(undo):
    sacctmgr("modify", "user", "researcher", "set", "adminlevel=operator")
    undo("sacctmgr", "-i", "modify", "user", "researcher", "set", "adminlevel=none")
    return "researcher"


def test_a_pause_drains_the_pool_and_outlasts_a_restart_and_an_apply(operator, undo):
    apply(policy(pr={"qos": {"GrpJobs": 3}}))
    sacctmgr("modify", "account", "ci", "set", "GrpJobs=7")
    undo("sacctmgr", "-i", "modify", "account", "ci", "set", "GrpJobs=-1")
    first = running(**BIG)
    assert "use one of h100" in refused("nodeslot", "pause", "h200", user=operator)
    refused("nodeslot", "pause", "h100", user="gha")
    pausing = spawn("nodeslot", "pause", "h100", "--reason", "It's \"Driver\" day", "--wait", user=operator)
    wait_for(lambda: pool()["paused"])
    waiting = [sbatch(env=github(PR)), sbatch("--array=1-2", env=github())]
    assert pausing.poll() is None
    run("scancel", first)
    assert pausing.wait(45) == 0

    restart_controller()
    apply(policy(pr={"qos": {"GrpJobs": 4}}))
    settle()
    assert jobs("-t", "R") == [] and metric("paused") == "1"
    assert "Pool h100 is paused: It's \"Driver\" day." in nodeslot("why", waiting[0]).stdout
    assert [row["cause"] for row in pool()["queue"]] == ["paused"] * 2

    nodeslot("resume", "h100", user=operator)
    wait_for(lambda: len(jobs("-t", "R")) == 3)
    assert sacctmgr("show", "assoc", "account=ci", "format=GrpJobs,MaxJobs").splitlines()[0] == "7|"
    assert "not paused" in nodeslot("resume", "h100").stdout and plan(policy(pr={"qos": {"GrpJobs": 4}})).returncode == 0


def test_a_bumped_run_goes_before_a_higher_tier(operator, watcher):
    apply(policy(version=2))
    blockers = [running("-N4", "--exclusive", **BIG) for _ in range(2)]
    higher = sbatch("-N2", "--exclusive", **BIG)
    urgent = sbatch("-N6", "--exclusive", env=github(PR, GITHUB_RUN_ID=7))
    assert "for root, SlurmUser and Slurm's operators" in refused("nodeslot", "bump", urgent)
    assert "is in an enforced pool" in refused("nodeslot", "bump", sbatch("-H", user="researcher"), user=None)
    assert "is waiting" in refused("nodeslot", "bump", blockers[0], user=None)
    nodeslot("bump", "--run=7", user=operator)
    restart_controller_with_a_queue()
    assert [row["bumped"] for row in pool()["queue"]] == [True, False] and metric("jobs_bumped") == "1"
    assert "An operator has bumped it" in nodeslot("why", urgent).stdout

    later = sbatch("-N4", "--exclusive", **BIG)
    watcher()
    wait_for(gates)
    run("scancel", blockers[0])
    wait_state(higher, "RUNNING")  # it fits beside the bumped job
    run("scancel", blockers[1])
    wait_state(urgent, "RUNNING")
    assert job(later)["State"] == "PENDING"


def test_a_window_lowers_the_cap_and_a_larger_job_waits_for_its_end():
    # Two time zones twelve hours apart stand in for the passing of time.
    hour = time.gmtime().tm_hour
    inside, outside = {"TZ": "UTC0"}, {"TZ": "FAR-12"}
    write_policy(policy(pool={"windows": [{"hours": f"{(hour + 23) % 24:02}:00-{(hour + 2) % 24:02}:00", "max_nodes": 3}]}))
    run("nodeslot", "apply", "--yes", env=outside)
    first = running("-N5", "--exclusive", **BIG)
    assert (pool()["cap"], pool()["window_active"]) == (8, False)

    run("nodeslot", "watch", "--once", env=inside)
    wait_for(lambda: pool()["cap"] == 3)
    large = sbatch("-N4", "--exclusive", **BIG)
    assert job(first)["State"] == "RUNNING" and metric("window_active") == "1"
    assert run("nodeslot", "plan", env=inside, check=False).returncode == 0
    run("scancel", first)
    running("-N3", "--exclusive", **BIG)
    assert "pool h100 is capped at 3 nodes, so it waits for the cap to rise" in nodeslot("why", large).stdout

    run("nodeslot", "watch", "--once", env=outside)
    wait_state(large, "RUNNING")
