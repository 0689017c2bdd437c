"""node-count, labels and runner-config."""

import json
import os
from pathlib import Path

import pytest

CI = Path(__file__).resolve().parents[1] / "fixtures/ci"
COUNT = ["nodeslot-ci", "node-count", "--runners", CI / "runners.yaml", "--recipes", CI / "recipes", "--github-env"]
LABELS = ["nodeslot-ci", "labels", "--runners", CI / "runners.yaml"]
CONFIG = ["nodeslot-ci", "runner-config", "--file", CI / "runner_configs.yml"]
SHAPE = {"RUNNER_TYPE": "h100", "PREFILL_NUM_WORKERS": "2", "PREFILL_TP": "4", "PREFILL_PP_SIZE": "2",
         "DECODE_NUM_WORKERS": "1", "DECODE_TP": "4", "DECODE_PCP_SIZE": "3", "DECODE_HARDWARE": "gb200"}


@pytest.fixture
def env_file(tmp_path):
    (tmp_path / "env").write_text("A=1\n")
    return tmp_path / "env"


@pytest.mark.parametrize("variables, nodes", [
    ({"RUNNER_TYPE": "h100", "PREFILL_TP": ""}, 1),
    ({**SHAPE, "CONFIG_FILE": "recipes/split.yaml"}, 3),
    ({**SHAPE, "PREFILL_NODES": "2", "DECODE_NODES": "4"}, 6),
])
def test_an_exact_count_is_exported(cli, env_file, variables, nodes):
    assert cli(*COUNT, env={**variables, "GITHUB_ENV": str(env_file)}).stdout == f"{nodes}\n"
    assert env_file.read_text() == f"A=1\nNODESLOT_NODE_COUNT={nodes}\n"


def test_an_estimate_is_printed_and_not_exported(cli, env_file):
    result = cli(*COUNT, env={**SHAPE, "GITHUB_ENV": str(env_file)})
    assert result.stdout == "5\n" and "not exported" in result.stderr and env_file.read_text() == "A=1\n"


def test_a_bad_variable_is_named(cli):
    assert "DECODE_TP must be a whole number" in cli(*COUNT, env={**SHAPE, "DECODE_TP": "-4"}, status=1).stderr
    assert "GITHUB_ENV is not set" in cli(*COUNT, status=1).stderr


def test_labels(cli):
    plan = json.loads(cli(*LABELS, "--sizes", "1,2,3", "cluster:h100-east", "--format=json").stdout)
    assert plan["runners_per_label"] == {"nodes:1": 12, "nodes:2": 6, "nodes:3": 4}
    assert plan["runners"]["r05"] == ["nodes:1", "nodes:2"]
    assert plan["worst_case_nodes"] == 4 * 3 + 2 * 2 + 6
    assert "up to 35 nodes at once, in a pool of 12" in cli(*LABELS, "cluster:h100-east").stdout


def test_runner_count_is_not_capacity(cli):
    assert "pass --pool-size" in cli(*LABELS, "cluster:gb200-east", "--sizes=18", status=1).stderr
    assert "up to 30 nodes" in cli(*LABELS, "cluster:gb200-east", "--sizes=6,18", "--pool-size=18").stdout
    assert "did you mean 'cluster:gb200-east'" in cli(*LABELS, "cluster:gb200-eats", status=1).stderr


def test_the_gh_commands_keep_a_name_as_text(cli, tmp_path):
    (tmp_path / "gh").write_text(f'#!/bin/sh\nprintf "<%s>" "$@" >> {tmp_path}/calls\necho >> {tmp_path}/calls\necho 7\n')
    (tmp_path / "gh").chmod(0o755)
    script = cli(*LABELS, "cluster:gb200-east", "--format=gh", "--org=example").stdout
    cli("sh", "-c", script, env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert (tmp_path / "calls").read_text().splitlines()[-2:] == [
        "<api><-X><GET><orgs/example/actions/runners><-f><name=it's $(g3)><--jq><.runners[0].id>",
        "<api><-X><POST><orgs/example/actions/runners/7/labels><-f><labels[]=nodes:1><--silent>"]


def test_runner_config(cli):
    assert cli(*CONFIG, "small").stdout == "install=ci/install.sh\ntimeout=20\ncache=True\n"
    assert cli(*CONFIG, "--map", 'b"é\n').stdout == (
        'runs_on_map={"small":"one-gpu","large":"b\\"\\u00e9\\n","templated":"two-gpu"}\n')
    assert cli(*CONFIG, "nope", status=1).stderr == "unknown runner_config: 'nope'\n"


def test_placeholders(cli):
    assert cli(*CONFIG, "--set", "registry=r", "--set", "tag=$registry", "templated").stdout == (
        "image=r/app:$registry\nprice=$5 $each\n")
    result = cli(*CONFIG, "templated", "--set", "registry=r", status=1)
    assert result.stdout == "" and "runner_configs.templated.image: $tag has no value" in result.stderr


def test_a_line_break_cannot_add_an_output(cli):
    result = cli(*CONFIG, "templated", "--set", "registry=r", "--set", "tag=1\nadmin=true", status=1)
    assert result.stdout == "" and "has a line break" in result.stderr


def test_rdma_devices_are_exported_where_there_are_some(cli, env_file):
    for name in ("small", "large"):
        cli(*CONFIG, name, "--github-env", "RDMA", env={"GITHUB_ENV": str(env_file)})
    assert env_file.read_text() == "A=1\nRDMA=mlx5_1,mlx5_2\n"
    assert "variable's name" in cli(*CONFIG, "large", "--github-env", "A=1\nB", status=1).stderr


def holds_a_command(output):
    return "##[" in output or any(line.lstrip().startswith("::") for line in output.splitlines())


@pytest.mark.parametrize("entry, line", [('note: "a ##[error]b"', "note=a ##[error]b\n"), ('" ::error::x": y', " ::error::x=y\n")])
def test_a_field_that_is_a_workflow_command_goes_only_to_a_file(cli, tmp_path, entry, line):
    (tmp_path / "c").write_text(f"runner_configs: {{a: {{{entry}}}}}")
    command, actions = ["nodeslot-ci", "runner-config", "--file", tmp_path / "c", "a"], {"GITHUB_ACTIONS": "true"}
    result = cli(*command, env=actions, status=1)
    assert result.stdout == "" and "as a workflow command" in result.stderr
    cli("sh", "-c", '"$@" >> "$0"', tmp_path / "output", *command, env=actions)
    assert (tmp_path / "output").read_text() == cli(*command).stdout == line


def test_the_map_keeps_its_value_and_holds_no_command(cli):
    output = cli(*CONFIG, "--map", "##[error]x").stdout
    assert not holds_a_command(output) and json.loads(output.partition("=")[2])["large"] == "##[error]x"


def test_a_runners_name_is_no_command_in_a_label_plan(cli, tmp_path):
    name = "##[error]a\n::error::b"
    (tmp_path / "r").write_text(json.dumps({"pool": [name]}))
    as_json, script = (cli("nodeslot-ci", "labels", "--runners", tmp_path / "r", "pool", "--format", form).stdout for form in ("json", "gh"))
    assert not holds_a_command(as_json + script) and list(json.loads(as_json)["runners"]) == [name]
    assert f"name={name}" in cli("sh", "-c", 'gh() { echo "$@" >&2; echo 7; }\n' + script).stderr
