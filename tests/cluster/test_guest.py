"""CI on a cluster that it shares: what it would lose, and who goes first."""

import re

import yaml
from harness import *


def test_what_ci_would_lose_is_named_until_it_is_kept(undo):
    sacctmgr("modify", "qos", "normal", "set", "MaxWall=00:30:00")
    undo("sacctmgr", "-i", "modify", "qos", "normal", "set", "MaxWall=-1")
    sacctmgr("modify", "user", "gha", "set", "MaxTRES=gres/gpu=4")
    undo("sacctmgr", "-i", "modify", "user", "gha", "set", "MaxTRES=gres/gpu=-1")
    sacctmgr("modify", "account", "science", "set", "GrpJobs=50")
    undo("sacctmgr", "-i", "modify", "account", "science", "set", "GrpJobs=-1")
    run("scontrol", "create", "reservation", "ReservationName=demo", "accounts=science", "nodes=n12", "start=now", "duration=10")
    undo("scontrol", "delete", "ReservationName=demo")

    text = plan(policy(pool={"mode": "observe"})).stdout
    for line in ['`qos: {MaxWall: "00:30:00"}`', '`qos: {MaxTRESPerJob: "gres/gpu=4"}`', "`parent_account: science`"]:
        assert line in text
    apply(policy())
    assert "MaxWall=00:30:00 of QoS normal" in run("nodeslot", "doctor").stdout
    run(*re.search("scontrol update .*", text)[0].split())
    assert "reservation demo" not in plan(policy()).stdout
    wait_state(sbatch("--reservation=demo", "-t1", env=github()), "RUNNING")
    cancel_all()

    POLICY_FILE.unlink()
    run("nodeslot", "init", "-p", "gpu")
    assert "loses" not in apply(POLICY_FILE.read_text().replace("mode: observe", "mode: enforce")).stdout
    for too_much in ["-t31", "--gpus=5"]:
        assert "QOSMax" in refused("sbatch", too_much, *FOREVER, env=github())
    assert job(sbatch("-H", "-t30", "--gpus=4", env=github()))["QOS"] == "ns-gpu-default"


def test_the_shared_cluster_recipe_puts_researchers_first_and_keeps_the_order(undo, watcher):
    section = (PROJECT / "docs/recipes.md").read_text().split("## A shared cluster")[1]
    recipe = yaml.safe_load(re.search(r"```yaml\n(.*?)```", section, re.S)[1])
    recipe["pools"]["h100"]["partitions"] = ["gpu"]
    sacctmgr("add", "account", "engineering")
    assert "in partition gpu, CI goes first" in apply(recipe).stdout
    run(*re.search("    (sacctmgr .*)", section)[1].split())
    undo("sacctmgr", "-i", "modify", "qos", "normal", "set", "Priority=0")
    text = plan(recipe).stdout
    assert "in partition gpu, other users' jobs go first" in text and "warning" not in text

    # One node comes free, so the jobs start one by one.
    one_node = ["--exclusive", "-N1"]
    wait_state(sbatch("--exclusive", "-N11", user="researcher"), "RUNNING")
    running = sbatch(*one_node, user="researcher")
    wait_state(running, "RUNNING")
    watcher()
    nightly = sbatch(*one_node, env=github())
    pr = sbatch(*one_node, env=github(PR))
    research = sbatch(*one_node, user="researcher")
    for expected in [research, pr, nightly]:
        settle()
        run("scancel", running)
        wait_state(running := expected, "RUNNING")
