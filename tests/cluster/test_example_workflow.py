"""Runs the shell steps of etc/workflow.yml, with the few expressions that it uses."""

import re
import shutil

import pytest
import yaml
from harness import *

WORKFLOW = yaml.safe_load((PROJECT / "etc/workflow.yml").read_text())


def evaluate(text, enabled, row):
    expression = re.fullmatch(r"\$\{\{ (.*) }}", text)[1]
    if guarded := re.fullmatch(r"vars.NODESLOT_ENABLED == 'true' && matrix.row.(\S+) \|\| ''", expression):
        return str(row[guarded[1]]) if enabled == "true" else ""
    return {"vars.NODESLOT_ENABLED": enabled, "toJSON(github.event.pull_request.labels.*.name)": '[\n  "checked"\n]'}[expression]


def run_steps(name, enabled, row=None):
    definition = WORKFLOW["jobs"][name]
    for step in definition["steps"]:
        if "run" in step:
            variables = {**definition.get("env", {}), **step.get("env", {})}
            env = {key: evaluate(value, enabled, row) for key, value in variables.items()}
            run("bash", "-e", "-c", step["run"], user="gha", env=github(PR, env, GITHUB_OUTPUT="output"))


@pytest.mark.parametrize("enabled, nodes, score", [("true", 3, 2.999), ("", 1, 0)])
def test_from_a_matrix_row_to_a_job(usual_policy, enabled, nodes, score):
    shutil.copytree(PROJECT / "tests/fixtures/ci", home() / "ci", dirs_exist_ok=True)
    run("chown", "-R", "gha", home())
    (home() / "ci/job.sh").write_text("#!/bin/sh\necho $SLURM_JOB_ID $SLURM_JOB_NUM_NODES $SLURM_JOB_QOS > result\n")
    run_steps("plan", enabled)
    rows = json.loads((home() / "output").read_text().splitlines()[-1].removeprefix("rows="))
    run_steps("bench", enabled, rows[1])
    job_id, *got = (home() / "result").read_text().split()
    assert got == [str(nodes), "ns-h100-pr"]
    assert record(job_id)["score"] == score
