from harness import *

OBSERVED = policy(pool={"mode": "observe"})


def test_observe_records_and_changes_nothing():
    before = sacctmgr("show", "assoc") + sacctmgr("show", "qos") + sacctmgr("show", "resource")
    apply(OBSERVED)
    assert sacctmgr("show", "assoc") + sacctmgr("show", "qos") + sacctmgr("show", "resource") == before

    result = run("sbatch", "--parsable", "-N10", "--exclusive", *FOREVER, user="gha",
                 env=github(PR, NODE_COUNT=3, NODESLOT_SCORE=5))
    large, unsized = int(result.stdout), sbatch("-H", env=github(PR, NODE_COUNT=3))
    plain = job(sbatch("-N10", "--exclusive", user="researcher"))
    assert result.stderr == ""
    row = wait_state(large, "RUNNING")
    assert all(row[key] == plain[key] for key in ("Account", "QOS", "NumNodes", "PriorityLong", "Licenses"))
    assert (record(large)["mode"], record(large)["tier"]) == ("observe", "pr")
    assert "needs 10 nodes" in record(large)["would_refuse"]
    assert (job(unsized)["NumNodes"], record(unsized)["requested_nodes"]) == ("1", 3)
    run("scontrol", "update", f"job={unsized}", "NumNodes=2", user="gha")


def test_going_back_to_observe_lifts_every_limit():
    apply(policy(pr={"qos": {"MaxJobsPU": 3}}))
    for _ in range(12):
        sbatch("--exclusive", env=github(PR))
    wait_for(lambda: nodes_in_use() == 3)
    apply(OBSERVED)
    wait_for(lambda: nodes_in_use() == 12)
    assert plan(OBSERVED).returncode == 0
