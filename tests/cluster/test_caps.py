import random

import pytest
from harness import *

pytestmark = pytest.mark.usefixtures("usual_policy")


def test_a_mixed_sweep_reaches_the_pool_cap_and_never_passes_it():
    run("scontrol", "update", "partition=gpu", "state=down")
    kinds = [("gha-release", RELEASE, 8), ("gha", PR, 6), ("gha-release", PR, 6), ("gha", {}, 4), ("gha-release", {}, 4)]
    seeded = random.Random(1)
    ids = [
        sbatch(f"-N{seeded.randint(1, most)}", "--exclusive", "--wrap", "sleep 1", user=user, env=github(event))
        for user, event, most in kinds * 4
    ]
    run("scontrol", "update", "partition=gpu", "state=up")
    peaks = {"all": 0, "ns-h100-pr": 0, "ns-h100-default": 0}

    def drained():
        queue = jobs()
        for name in peaks:
            running = [row for row in queue if row["State"] == "RUNNING" and name in ("all", row["QOS"])]
            peaks[name] = max(peaks[name], nodes_of(running))
        return not queue

    wait_for(drained, 120)
    assert peaks["all"] == 8
    assert 0 < peaks["ns-h100-pr"] <= 6 and 0 < peaks["ns-h100-default"] <= 4
    assert {job(each)["State"] for each in ids} == {"COMPLETED"}


def test_a_tier_cap_holds_across_runner_users():
    for user in ["gha", "gha-release"] * 5:
        sbatch("--exclusive", user=user, env=github(PR))
    wait_for(lambda: nodes_in_use() >= 6)
    settle()
    assert nodes_in_use() == 6
    assert {row["UserName"] for row in jobs("-t", "R")} == {"gha", "gha-release"}


def test_another_users_job_runs_unchanged_beside_a_full_pool():
    for _ in range(3):
        sbatch("-N4", "--exclusive", user="gha-release", env=github(RELEASE))
    wait_for(lambda: nodes_in_use() == 8)
    result = run("sbatch", "--parsable", "--exclusive", *FOREVER, user="researcher",
                 env=github(PR, NODE_COUNT=3, NODESLOT_SCORE="bad"))
    theirs = wait_state(int(result.stdout), "RUNNING")
    assert result.stderr == ""
    assert [theirs[key] for key in ("Account", "QOS", "NumNodes", "admin_comment", "Licenses")] == [
        "science", "normal", "1", "(null)", "(null)"]
    run("scontrol", "update", f"job={sbatch('-H', user='researcher')}", "NumNodes=2", user="researcher")


def test_jobs_that_share_a_node_count_once():
    ids = [sbatch("--gres=gpu:1", "-w", "n1", env=github()) for _ in range(6)]
    for each in ids:
        wait_state(each, "RUNNING")
    assert nodes_in_use() == 1


@pytest.mark.parametrize("command", [["sbatch", *FOREVER], ["salloc", "--no-shell"], ["srun", "true"]])
def test_a_job_that_could_never_start_is_refused_with_both_numbers(command):
    client, *rest = command
    assert "needs 7 nodes, but tier pr of pool h100 is capped at 6" in refused(client, "-N7", *rest, env=github(PR))
    assert "needs 9 nodes, but pool h100 is capped at 8" in refused(
        client, "-N9", *rest, user="gha-release", env=github(RELEASE))
    assert jobs() == []


def test_a_percentage_is_of_the_cap_or_else_of_the_partitions():
    show = ["show", "qos", "ns-h100-pr", "format=MaxTRESPerUser,MaxTRESPerAccount"]
    apply(policy(pr={"max_nodes": "45%"}))
    assert sacctmgr(*show) == "node=3|node=3"
    apply(policy(pool={"max_nodes": None}, pr={"max_nodes": "45%"}))
    assert sacctmgr(*show) == "node=5|node=5"
    wait_state(sbatch("-N12", user="gha-release", env=github(RELEASE)), "RUNNING")
