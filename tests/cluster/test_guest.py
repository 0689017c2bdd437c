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


def test_init_and_the_readme_give_the_line_that_puts_other_users_first(undo):
    POLICY_FILE.unlink(missing_ok=True)
    line = re.search("sacctmgr .*", run("nodeslot", "init", "-p", "gpu").stdout)[0]
    assert f"`{line}`" in (PROJECT / "README.md").read_text()
    enforced = POLICY_FILE.read_text().replace("mode: observe", "mode: enforce")
    apply(enforced)
    undo("sacctmgr", "-i", "modify", "qos", "normal", "set", "Priority=0")

    def first_to_start(*users):
        """Of one job each, submitted in this order, for the only node that they may use."""
        node = ["--exclusive", "-w", "n1"]
        running = sbatch(*node, user="researcher")
        wait_state(running, "RUNNING")
        for user in users:
            sbatch(*node, user=user, env=github(RELEASE, NODESLOT_SCORE=10))
        run("scancel", running)
        (winner,) = wait_for(lambda: jobs("-t", "R"))
        cancel_all()
        return winner["UserName"]

    assert first_to_start("researcher", "gha") == "gha"
    run(*line.split())
    text = plan(enforced).stdout
    assert "other users' jobs go first" in text and "can overtake" not in text
    assert first_to_start("gha", "researcher") == "researcher"


def test_a_qos_that_past_jobs_named_and_a_preempt_list_that_a_rename_strands(slurm_conf):
    slurm_conf(PreemptType="preempt/qos", PreemptMode="CANCEL", MinJobAge=2)
    for name in ("spare", "cheap"):
        sacctmgr("add", "qos", name, "UsageFactor=0")
    sacctmgr("add", "qos", "urgent", "Preempt=spare,cheap")
    sacctmgr("modify", "user", "gha", "where", "account=science", "set", "QOS+=spare,cheap")

    def run_and_forget(qos):
        job_id = sbatch("-q", qos, "--wrap", "true", env=github())
        wait_for(lambda: run("sacct", "-nPX", "-j", job_id, "-o", "State,User", quiet=True).stdout == "COMPLETED|gha\n")
        wait_for(lambda: not jobs("-t", "all"), 90)

    run("nodeslot", "disable")
    assert "QoS spare" not in plan(policy()).stdout
    wait_for(lambda: run("sbatch", "--test-only", "-q", "spare", *FOREVER, user="gha", check=False).stderr.startswith("sbatch: Job"))
    run_and_forget("spare")
    text = apply(policy()).stdout
    assert "QoS spare, so QoS urgent cannot preempt" in text and "UsageFactor=0 of QoS spare" in text and "cheap" not in text
    run_and_forget("cheap")
    assert "QoS cheap, so QoS urgent cannot preempt" in run("nodeslot", "doctor").stdout

    sacctmgr("modify", "qos", "urgent", "set", "Preempt=ns-h100-default")
    text = plan(policy(default={"name": "rest"}), "--prune").stdout
    assert re.search("warning: QoS urgent's Preempt list names QoS ns-h100-default.*ns-h100-rest", text)
