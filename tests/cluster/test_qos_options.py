from harness import *

# What the policy says, the column that sacctmgr shows it in, and what it shows.
OPTIONS = [
    ("maxwalldurationperjob", "1-2", "MaxWall", "1-02:00:00"),
    ("MaxJobs", 11, "MaxJobsPU", "11"),
    ("MaxJobsPA", 12, "MaxJobsPA", "12"),
    ("MaxSubmitJobs", 13, "MaxSubmitJobsPU", "13"),
    ("MAXSUBMITJOBSPERACCOUNT", 14, "MaxSubmitJobsPA", "14"),
    ("MaxTRES", "gres/gpu=16,node=5", "MaxTRESPerJob", "gres/gpu=16,node=5"),
    ("MaxTRESPerNode", {"mem": "2T", "cpu": 8}, "MaxTRESPerNode", "cpu=8,mem=2T"),
    ("MaxTRESPU", "cpu=4096", "MaxTRESPU", "cpu=4096,node=6"),
    ("MaxTRESPA", "mem=1536", "MaxTRESPA", "mem=1.50G,node=6"),
    ("MaxTRESMinsPerJob", "cpu=100000", "MaxTRESMins", "cpu=100000"),
    ("MinCPUs", 1, "MinTRES", "cpu=1"),
    ("GrpJobs", 15, "GrpJobs", "15"),
    ("GrpSubmitJobs", 16, "GrpSubmit", "16"),
    ("GrpJobsAccrue", 17, "GrpJobsAccrue", "17"),
    ("MaxJobsAccruePU", 18, "MaxJobsAccruePU", "18"),
    ("MaxJobsAccruePA", 19, "MaxJobsAccruePA", "19"),
    ("GrpTRES", ["gres/gpu=40", "cpu=64"], "GrpTRES", "cpu=64,gres/gpu=40"),
    ("GrpTRESMins", "node=900000", "GrpTRESMins", "node=900000"),
    ("GrpTRESRunMins", "cpu=5000000", "GrpTRESRunMins", "cpu=5000000"),
    ("GrpWall", "90:30", "GrpWall", "01:31:00"),
    ("Flags", ["nodecay"], "Flags", "DenyOnLimit,NoDecay"),
    ("Preempt", "default", "Preempt", "ns-h100-default"),
    ("PreemptMode", "Requeue", "PreemptMode", "requeue"),
    ("PreemptExemptTime", "1:30", "PreemptExemptTime", "00:01:30"),
    ("GraceTime", 90, "GraceTime", "00:01:30"),
    ("UsageFactor", 0.25, "UsageFactor", "0.250000"),
]


def shown():
    columns = ",".join(column for _, _, column, _ in OPTIONS)
    return sacctmgr("show", "qos", "ns-h100-pr", f"format={columns}").split("|")


def test_every_option_is_set_and_then_cleared():
    apply(policy())
    bare = shown()
    full = policy(pr={"qos": {key: value for key, value, _, _ in OPTIONS}})
    apply(full)
    assert shown() == [expected for _, _, _, expected in OPTIONS]
    assert plan(full).returncode == 0
    apply(policy())
    assert shown() == bare


def test_values_compare_by_meaning():
    apply(policy(pr={"qos": {"MaxWall": 60, "GrpTRES": "mem=1024,cpu=8"}}))
    for wall in ("01:00:00", "60:00", "0-1", "0-1:00", "0-01:00:00", "59:01"):
        assert plan(policy(pr={"qos": {"maxwall": wall, "GrpCPUs": 8, "GrpMem": "1G"}})).returncode == 0


def test_a_job_limit_holds():
    apply(policy(pr={"qos": {"MaxJobsPerAccount": 2, "MaxWall": 60}}))
    for user in ["gha", "gha-release"] * 2:
        sbatch(user=user, env=github(PR))
    wait_for(lambda: len(jobs("-t", "R")) >= 2)
    settle()
    assert [row["TimeLimit"] for row in jobs("-t", "R")] == ["1:00:00"] * 2
    assert "QOSMaxWallDurationPerJobLimit" in refused("sbatch", "-t", 61, *FOREVER, env=github(PR))


def test_limits_on_other_tres_and_on_one_job_leave_the_caps_on():
    limits = {"GrpTRES": "cpu=1000", "MaxTRESPerJob": "node=12", "MaxTRESPerUser": "gres/gpu=1000"}
    apply(policy(pr={"max_nodes": None, "qos": limits}))
    for _ in range(6):
        sbatch("-N2", "--exclusive", env=github(PR))
    wait_for(lambda: nodes_in_use() >= 8)
    settle()
    assert nodes_in_use() == 8


def test_a_tier_preempts_a_later_one_and_the_link_can_be_reversed():
    apply(policy(pool={"max_nodes": None}, release={"name": "urgent", "qos": {"Preempt": ["pr", "filler"]}},
                 default={"name": "filler", "max_nodes": None, "qos": {"PreemptMode": "cancel"}}))
    victim = sbatch("-N12", "--exclusive")
    wait_state(victim, "RUNNING")
    wait_state(sbatch("-N2", "--exclusive", user="gha-release", env=github(RELEASE)), "RUNNING")
    wait_state(victim, "PREEMPTED")

    apply(policy(release={"qos": {"Preempt": "pr"}}))
    apply(policy(pr={"qos": {"Preempt": "release"}}))
    apply(policy(release={"qos": {"Preempt": "pr"}}))
    assert sacctmgr("show", "qos", "ns-h100-pr", "format=Preempt") == ""
