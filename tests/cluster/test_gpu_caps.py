"""max_gpus, windows, and requests whose size the nodes make certain."""

from harness import *


def account_limits():
    return set(sacctmgr("show", "assoc", "account=ci", "format=GrpTRES").splitlines()[0].split(","))


def test_slurm_holds_gpu_caps_and_a_sites_own_limit_stays():
    capped = policy(pool={"max_gpus": 3}, default={"max_gpus": 2})
    apply(capped)
    assert account_limits() == {"node=8", "gres/gpu=3"} and plan(capped).returncode == 0
    assert "needs 4 GPUs, but pool h100 is capped at 3" in refused("sbatch", "-N2", "--gres=gpu:2", *FOREVER, env=github(PR))
    assert "needs 3 GPUs, but tier default of pool h100 is capped at 2" in refused("sbatch", "-n3", "--gpus-per-task=1", *FOREVER)
    # GPUs that are asked for in two ways count once. Newer releases of sbatch refuse --gres with --gpus-per-node.
    wait_state(sbatch("--gres=gpu:2", "--gpus-per-node=2" if slurm_version() < (26, 5) else "--gpus=2"), "RUNNING")
    over_tier = sbatch("--gpus=1", user="gha-release")
    wait_for(lambda: job(over_tier)["Reason"] == "MaxGRESPerAccount")
    run("scancel", over_tier)
    over_pool = sbatch("--gpus=2", env=github(PR))
    wait_for(lambda: job(over_pool)["Reason"] == "AssocGrpGRES")

    apply(policy())
    assert account_limits() == {"node=8"}
    wait_state(over_pool, "RUNNING")
    sacctmgr("modify", "account", "ci", "set", "GrpTRES=gres/gpu=50")
    assert plan(policy()).returncode == 0
    sacctmgr("modify", "account", "ci", "set", "GrpTRES=gres/gpu=-1")


def test_tasks_and_gpus_over_the_cap_get_both_numbers(usual_policy):
    for options in (["-n48"], ["--gpus=48"], ["-n12", "-c3"], ["-n12", "--gpus-per-task=3"]):
        assert "needs 6 nodes, but tier default of pool h100 is capped at 4" in refused("sbatch", *options, *FOREVER)
    for options in (["-n32"], ["--gpus=32"], ["-n48", "--overcommit"]):
        wait_state(sbatch(*options), "RUNNING")
        cancel_all()


def test_a_job_that_fits_only_outside_the_window_waits(usual_policy):
    lowered = policy(pool={"windows": [{"max_nodes": 2}]})
    apply(lowered)
    assert account_limits() == {"node=2"} and plan(lowered).returncode == 0
    job_id = sbatch("-N3")
    wait_for(lambda: job(job_id)["Reason"] == "AssocGrpNodeLimit")
    assert "wait for ever" not in plan(lowered).stdout
    assert "needs 9 nodes, but pool h100 is capped at 8" in refused("sbatch", "-N9", *FOREVER, user="gha-release", env=github(RELEASE))
    apply(policy())
    wait_state(job_id, "RUNNING")
