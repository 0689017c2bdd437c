import json
from itertools import groupby

import pytest


def lines_of(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.fixture
def matrix(cli, data):
    def run(values, *options):
        return lines_of(cli("nodeslot-ci", "matrix", "--runners", data / "inferencex/runners.yaml",
                            "--recipes", data / "inferencex/recipes", "--recipes", data / "srt-slurm/recipes",
                            "--priority-policy", data / "inferencex/ci-priority.yaml", *options,
                            stdin="\n".join(map(json.dumps, values))).stdout)

    return run


@pytest.fixture
def cases(data):
    return lines_of((data / "inferencex/matrix.jsonl").read_text())


def at_their_count(case):
    return {**case["row"], "node-count": case["inferencex_nodes"]}


def test_every_row_gets_the_count_that_srt_slurm_allocates(matrix, cases):
    assert len(cases) == 2535
    assert [out["row"]["node-count"] for out in matrix(cases)] == [case["nodes"] for case in cases]


@pytest.mark.parametrize("event", ["pull_request", "push"])
def test_every_priority(matrix, cases, event):
    rows = matrix(map(at_their_count, cases), "--event-name", event)
    assert [row["priority"] for row in rows] == [case[f"priority_{event}"] for case in cases]


def test_every_label_case(matrix, cases, data):
    def options(case):
        return ["--event-name", case["event"], "--labels-json", json.dumps(case["labels"]),
                "--criteria-json", json.dumps(case["criteria"])]

    all_cases = lines_of((data / "inferencex/priority-cases.jsonl").read_text())
    assert len(all_cases) == 240
    for shared, group in groupby(sorted(all_cases, key=options), options):
        group = list(group)
        rows = matrix([at_their_count(cases[case["line"] - 1]) for case in group], *shared)
        assert [row["priority"] for row in rows] == [case["priority"] for case in group]


def test_sglangs_output(cli, data):
    calls = (data / "sglang/expected.txt").read_text().split("### args: ")[1:]
    assert len(calls) == 15
    for call in calls:
        args, _, rest = call.partition("\n")
        output, _, status = rest.partition("### exit: ")
        stdout, _, stderr = output.partition("### stderr\n")
        result = cli("nodeslot-ci", "runner-config", "--file", data / "sglang/runner_configs.yml", *args.split(),
                     status=int(status))
        assert result.stdout == stdout
        assert result.stderr == stderr or args in ("", "--map")  # usage errors are in this command's own words


@pytest.mark.parametrize("recipe, nodes", [("plain", 4), ("child", 6), ("packed", 2), ("old-flag", 4), ("sweep", 1)])
def test_the_newer_recipe_cases(cli, data, recipe, nodes):
    row = {"runner": "x", "framework": "y", "srt-recipe": f"recipes/{recipe}.yaml"}
    output = cli("nodeslot-ci", "matrix", "--strict", "--recipes", data / "cases/recipes", stdin=json.dumps(row)).stdout
    assert json.loads(output)["node-count"] == nodes


def test_a_dedicated_partition_gives_only_an_estimate(cli, data):
    row = {"runner": "x", "framework": "y", "srt-recipe": "recipes/dedicated-partition.yaml"}
    result = cli("nodeslot-ci", "matrix", "--strict", "--recipes", data / "cases/recipes", stdin=json.dumps(row), status=1)
    assert "only an estimate" in result.stderr and "slurm.dedicated_partition" in result.stderr


def test_a_model_prefix_matches_exactly(cli, data):
    rows = json.dumps([{"model-prefix": name} for name in ("m1", "m1-pro", "m1-lite")])
    output = cli("nodeslot-ci", "matrix", "--priority-policy", data / "cases/priority-model.yaml", stdin=rows).stdout
    assert [row["priority"] for row in json.loads(output)] == ["1.750", "1.000", "1.100"]


def test_every_recipe_that_a_row_names_is_exact(cli, data):
    result = cli("nodeslot-ci", "matrix", data / "inferencex/matrix.jsonl", "--runners", data / "inferencex/runners.yaml",
                 "--recipes", data / "inferencex/recipes", "--recipes", data / "srt-slurm/recipes", "--audit")
    assert ".yaml" in result.stdout and "is not known" not in result.stdout


@pytest.mark.parametrize("runners", ["clusters", "hardware"])
@pytest.mark.parametrize("criterion, priority", [("patchwork", "0.000"), ("checklist-complete", "5.500")])
def test_the_newer_runners_and_priority_cases(cli, data, runners, criterion, priority):
    row = json.loads(cli("nodeslot-ci", "matrix", data / "cases/row.json", "--runners", data / f"cases/runners-{runners}.yaml",
                         "--priority-policy", data / "cases/priority-flat.yaml", "--event-name=push",
                         "--criteria-json", json.dumps([criterion])).stdout)
    assert (row["node-count"], row["priority"]) == (3, priority)
