import json
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
POLICY = PROJECT / "tests/fixtures/policy-v1.yaml"
EXPLAIN = ["nodeslot", "explain", "--policy", POLICY]
PR = {"GITHUB_ACTIONS": "true", "GITHUB_EVENT_NAME": "pull_request", "NODESLOT_SCORE": "4.75"}


def test_the_shipped_policy_is_valid_and_only_observes(cli):
    example = PROJECT / "etc/nodeslot.yaml"
    assert "is valid" in cli("nodeslot", "check", "--policy", example).stdout
    assert "observe, so this is recorded" in cli("nodeslot", "explain", "--policy", example, "--user=gha").stdout


def test_the_policy_is_beside_slurm_conf(cli, tmp_path):
    result = cli("nodeslot", "check", env={"SLURM_CONF": f"{tmp_path}/slurm.conf"}, status=1)
    assert f"cannot read {tmp_path}/nodeslot.yaml: No such file" in result.stderr


def test_explain_says_where_a_job_goes_and_why(cli):
    assert cli(*EXPLAIN, "--user=gha", env={**PR, "NODE_COUNT": "3"}).stdout == """\
user:        gha
partition:   gpu
pool:        h100
skipped:     release: user is 'gha', not gha-release; event is 'pull_request', not push or release; \
ref is unset, not refs/heads/main or refs/tags/*
tier:        pr
account:     ci-h100
QoS:         ns-h100-pr
nodes:       3 (set from the declared count)
score:       4.75
site factor: 3805
"""


def test_explain_exits_2_for_a_job_that_would_be_refused(cli):
    assert "capped at 6" in cli(*EXPLAIN, "--user=gha", "-N7", env=PR, status=2).stdout


def test_explain_says_why_a_job_is_untouched(cli):
    assert "not in runner_users" in cli(*EXPLAIN, "--user=researcher").stdout
    assert "in no pool" in cli(*EXPLAIN, "--user=gha", "-p", "cpu").stdout


def test_explain_says_when_it_has_to_assume_a_pools_size(cli):
    assert "assumes 100 nodes" in cli(*EXPLAIN, "--user=gha", "-p", "next").stderr
    result = cli(*EXPLAIN, "--user=gha", "-p", "next", "--partition-nodes=12", "-N2", "--format=json", env=PR)
    assert json.loads(result.stdout)["site_factor"] == 12 * 475 + 2 and result.stderr == ""


def test_a_usage_error_is_status_1(cli):
    assert "--bogus" in cli("nodeslot", "plan", "--bogus", status=1).stderr


def test_explain_says_that_a_score_was_clamped(cli):
    env = {**PR, "NODESLOT_SCORE": "13"}
    assert "score:       10 (it claims 13, which is above max_score)\n" in cli(*EXPLAIN, "--user=gha", env=env).stdout
    assert json.loads(cli(*EXPLAIN, "--user=gha", "--format=json", env=env).stdout)["claimed_score"] == 13


def test_a_misspelt_ci_system_is_refused(cli, tmp_path):
    (tmp_path / "p").write_text(POLICY.read_text().replace("event: pull_request", "ci: gitlb"))
    assert "did you mean 'gitlab'" in cli("nodeslot", "check", "--policy", tmp_path / "p", status=1).stderr
