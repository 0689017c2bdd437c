import yaml
from harness import *


def test_init_writes_an_observing_policy_and_lines_that_suit_the_site(slurm_conf, undo):
    sacctmgr("add", "qos", "urgent", "priority=90")
    own = {"JobSubmitPlugins": "logging", "AccountingStorageEnforce": "associations", "PriorityWeightQOS": 1000,
           "PriorityWeightAge": 50000, "SchedulerParameters": "bf_interval=1,sched_interval=1"}
    slurm_conf(**own)
    run("scontrol", "create", "partition=GPU-long", "nodes=n[1-4]")
    advice = run("nodeslot", "init").stdout
    written = yaml.safe_load(POLICY_FILE.read_text())
    assert written["version"] == 2
    assert written["runner_users"] == ["gha"] and max(tier["priority"] for tier in written["tiers"]) == 90
    assert {name: (pool["partitions"], pool["max_nodes"], pool["mode"]) for name, pool in written["pools"].items()} == {
        "gpu": (["gpu", "GPU-long"], 8, "observe"), "cpu": (["cpu"], 1, "observe")}
    assert "\noptional spank_nodeslot.so\n" in advice

    lines = dict(line.split("=", 1) for line in advice.splitlines() if line[:1].isupper())
    assert lines["JobSubmitPlugins"] == "logging,nodeslot" and lines["AccountingStorageEnforce"] == "associations,limits,qos"
    assert lines["SchedulerParameters"] == "bf_interval=1,sched_interval=1,default_queue_depth=2000"
    slurm_conf(**{**own, **lines})
    # In the file, since apply reconfigures some releases.
    with SLURM_CONF.open("a") as conf:
        conf.write("PartitionName=GPU-long Nodes=n[1-4]\n")
    restart_controller()
    text = apply(POLICY_FILE.read_text().replace("mode: observe", "mode: enforce")).stdout
    assert "a lower tier can overtake" not in text and "shrinks" not in text
    assert job(sbatch("-H", "-p", "GPU-long", env=github(PR)))["QOS"] == "ns-gpu-pr"
    assert job(sbatch("-H", env=github({**PR, "GITHUB_EVENT_NAME": "merge_group"})))["QOS"] == "ns-gpu-push"
    assert {pool["timeout"] for pool in written["pools"].values()} == {"6h"} and "time-out" not in text
    assert nodeslot_json("status")["pools"][1]["partitions"] == ["gpu", "GPU-long"]


def test_init_overwrites_nothing_and_names_what_it_cannot_find(tmp_path):
    path = tmp_path / "new.yaml"
    assert "no partition 'gpus'; use one of" in refused("nodeslot", "init", "--policy", path, "-p", "gpus", user=None)
    result = run("nodeslot", "init", "--policy", path, "-p", "cpu", "--user", "ghost")
    assert "runner user 'ghost' does not exist" in result.stderr and "slurm.conf needs no change" in result.stdout
    before = path.read_text()
    assert "exists; move it away" in refused("nodeslot", "init", "--policy", path, user=None)
    assert path.read_text() == before and list(yaml.safe_load(before)["pools"]) == ["cpu"]
