"""Changes of policy that would hide running jobs from the caps."""

from faults import *


def capped(name="h100", **changes):
    content = policy(pool={"max_nodes": 6, **changes})
    return {**content, "pools": {name: content["pools"]["h100"]}}


def test_a_rename_or_a_moved_partition_waits_for_the_old_jobs():
    apply(capped())
    old = sbatch("-N6", "--exclusive", env=github(PR))
    wait_state(old, "RUNNING")
    moved = capped(partitions=["cpu"])
    moved["pools"]["other"] = {"partitions": ["gpu"], "account": "other", "max_nodes": 6}
    before = ACTIVE.read_text(), sacctmgr("show", "transaction")
    for content in capped(account="ci2"), capped("a100"), moved:
        result = apply(content, check=False)
        assert result.returncode == 1 and f"could pass them: {old}\n" in result.stderr
    assert (ACTIVE.read_text(), sacctmgr("show", "transaction")) == before
    assert run(*result.stderr.split("`")[1].split(), "-h", "-o%i").stdout == f"{old}\n"

    cancel_all()
    apply(capped("a100", account="ci2"))
    ids = [sbatch("-N6", "--exclusive", env=github(PR)) for _ in range(2)]
    assert wait_state(ids[0], "RUNNING")["Account"] == "ci2"
    settle()
    assert nodes_in_use() == 6


def test_a_job_that_arrives_during_a_rename_is_named(tmp_path):
    apply(capped())
    write_policy(capped(account="late"))
    env = after_each_change(tmp_path, "as-user gha sbatch -H --wrap true")
    assert "# warning: pool h100's caps do not count" in run("nodeslot", "apply", "--yes", env=env).stdout
    apply(capped(account="late", max_nodes=5))


def test_observe_turns_to_enforce_while_jobs_run():
    apply(capped(mode="observe"))
    wait_state(sbatch("-N6", "--exclusive", env=github(PR)), "RUNNING")
    assert "has 1 earlier job under another account" in apply(capped()).stdout
    assert job(sbatch("-H", env=github(PR)))["Account"] == "ci"
