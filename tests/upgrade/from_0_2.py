"""Run by tools/test-upgrade, in a sandbox that has release 0.2. Upgrades it to $NEW_BUILD under a full queue."""

from watching import *

CAP = 8
FINISH = ROOT / "tmp/finish"
POLICY = {"version": 2, "runner_users": ["gha"],
          "pools": {"h100": {"partitions": ["gpu"], "account": "ci", "max_nodes": CAP}},
          "tiers": [{"name": "pr", "when": {"event": "pull_request"}, "priority": 200}, {"name": "default", "priority": 100}]}


def submit(nodes, run_id, score=0):
    return sbatch(f"-N{nodes}", "--exclusive", "--wrap", f"until test -e {FINISH}; do sleep 1; done; sleep 1",
                  env=github(PR, GITHUB_RUN_ID=run_id, NODESLOT_SCORE=score))


def parked():
    return [row for row in jobs("-t", "PD") if row["Reason"] == "BeginTime"]


def is_lifted(job_id):
    return "@nodeslot" not in job(job_id)["Licenses"]


def placements():
    return {row["JobID"]: (row["State"], row["Account"], row["QOS"]) for row in jobs()}


def planned_commands(content):
    result = plan(content)
    assert result.returncode in (0, 2)
    return [line for line in result.stdout.splitlines() if line.strip() and not line.startswith("#")]


def check_commands(lifted):
    assert plan(POLICY).returncode == 0
    run("nodeslot", "doctor")
    assert "nodeslot_plugin_active 1" in nodeslot("status", "--format=prometheus").stdout
    assert f"Needs 6 nodes. Pool h100 has 3 of {CAP} free" in why(lifted)
    assert nodeslot_json("report")["by_pool"][0]["jobs"] == len(jobs())


def history():
    text = run("sacct", "-anPXD", "-o", "JobIDRaw,State,NNodes,Start,End", env={"SLURM_TIME_FORMAT": "%s"}, quiet=True).stdout
    return [line.split("|") for line in text.splitlines()]


def test_upgrade_under_queued_jobs():
    # 0.2 parks the jobs past half of this depth.
    SLURM_CONF.write_text(SLURM_CONF.read_text().replace("default_queue_depth=2000", "default_queue_depth=40"))
    restart_controller()
    assert " 0.2." in run("nodeslot", "--version").stdout
    apply(POLICY)
    watcher = spawn("nodeslot", "watch", "--interval=1s", user="slurm")
    wait_state(submit(5, run_id=1), "RUNNING")
    lifted = submit(6, run_id=2, score=5)
    wait_for(lambda: is_lifted(lifted))
    for _ in range(24):
        submit(4, run_id=3)
    wait_for(lambda: parked() and gates() and is_lifted(lifted))
    before = placements()
    assert [state for state, *_ in before.values()].count("RUNNING") == 1

    print("-- New commands, with the old plugin and watcher")
    # As a package does: the running programs keep the old files.
    run("cp", "-r", "--remove-destination", *(Path(os.environ["NEW_BUILD"], name) for name in ("bin", "lib", "plugins")), ROOT)
    assert " 0.2." not in run("nodeslot", "--version").stdout
    check_commands(lifted)
    by_ci_system = {**POLICY, "tiers": [{**POLICY["tiers"][0], "when": {"event": "pull_request", "ci": "github"}}, POLICY["tiers"][1]]}
    active = ACTIVE.read_text()
    too_early = apply(by_ci_system, check=False)
    assert too_early.returncode == 1 and "restart slurmctld" in too_early.stdout + too_early.stderr and ACTIVE.read_text() == active
    POLICY["pools"]["h100"]["timeout"] = "6h"
    assert planned_commands(POLICY) == []
    apply(POLICY)
    assert placements() == before and parked()
    submit(4, run_id=5)
    before = placements()

    print("-- slurmctld and the watcher restart")
    watcher.terminate()
    watcher.wait(60)
    SLURM_CONF.write_text(SLURM_CONF.read_text().replace("default_queue_depth=40", "default_queue_depth=2000"))
    restart_controller_with_a_queue()
    assert parked()
    watcher = spawn("nodeslot", "watch", "--interval=1s", user="slurm")
    wait_for(lambda: not parked())
    assert placements() == before
    assert plan(POLICY).returncode == 0 and planned_commands(by_ci_system) == []
    apply(by_ci_system)
    run("nodeslot", "doctor")
    # The old watcher's lift must not outrank a higher score.
    higher = submit(6, run_id=6, score=9)
    wait_for(lambda: is_lifted(higher))
    count = len(jobs())

    FINISH.touch()
    wait_for(lambda: [row[1] for row in history()] == ["COMPLETED"] * count, 300)
    spans = {int(job_id): (int(nodes), int(start), int(end)) for job_id, _, nodes, start, end in history()}
    peak = max(sum(nodes for nodes, start, end in spans.values() if start <= moment < end) for _, moment, _ in spans.values())
    assert peak == CAP and spans[higher][1] < spans[lifted][1]
    wait_for(lambda: not gates())
    assert watcher.poll() is None
