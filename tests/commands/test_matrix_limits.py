"""nodeslot-ci on input that is very large, or that would act on GitHub's runner."""

import json
import os

import pytest


@pytest.fixture
def matrix(cli, tmp_path):
    def run(text, *options, memory_mb=400, **more):
        (tmp_path / "m.json").write_text(text)
        return cli("prlimit", f"--as={memory_mb << 20}", "nodeslot-ci", "matrix", tmp_path / "m.json", *options, **more)

    return run


def test_the_input_may_have_256_mib(matrix, cli, tmp_path):
    assert matrix('[{"nodes":2}]\n'.ljust(65 << 20)).stdout == '[{"nodes":2,"node-count":2}]\n'
    # Zeros take no disk, and the parser stops at the first.
    for size, cause in [(256 << 20, "m.json:2: not valid JSON"), ((256 << 20) + 1, "m.json is over the limit of 262144 KiB")]:
        (tmp_path / "m.json").write_text("[{}]\n")
        os.truncate(tmp_path / "m.json", size)
        result = cli("nodeslot-ci", "matrix", tmp_path / "m.json", status=1)
        assert result.stdout == "" and cause in result.stderr


def test_one_value_may_hold_over_a_million(matrix):
    row = {"runner": "r", "framework": "f", "samples": [0] * 1_000_001}
    assert json.loads(matrix(json.dumps(row)).stdout) == {**row, "node-count": 1}


def test_running_out_of_memory_is_an_error_and_no_crash(matrix):
    result = matrix(json.dumps([{"suite": "x" * 20}] * 400_000), memory_mb=64, status=1)
    assert result.stdout == "" and "out of memory" in result.stderr


def test_an_object_with_very_many_keys(matrix):
    row = {f"k{n}": n for n in range(200_000)}
    text = json.dumps(row)[:-1] + ', "k7": "last", "nodes": 2}'
    assert list(json.loads(matrix(text).stdout).items()) == list({**row, "k7": "last", "nodes": 2, "node-count": 2}.items())


def test_small_matrices_cannot_add_up_to_endless_combinations(matrix):
    result = matrix((json.dumps({f"axis{n}": [1, 2] for n in range(12)} | {"text": ["x" * 3000]}) + "\n") * 100, "--audit")
    assert result.stdout.count("\n") == 1 + 4096 and "too large to work out" in result.stderr


def test_messages_are_few_and_short(matrix):
    lines = matrix(json.dumps({"k" * 10_000: [{"suite": "s" * 10_000, "nodes": 0}] * 60})).stderr.splitlines()
    assert len(lines) == 51 and lines[-1].endswith("and 10 more") and max(map(len, lines)) < 500


def test_the_output_keeps_its_value_and_holds_no_command(matrix):
    row = {"##[group]": "###[error]é", "b": "\\##[[", "nodes": 1, "node-count": 1}
    output = matrix(json.dumps([row])).stdout
    assert json.loads(output) == [row] and "##[" not in output
