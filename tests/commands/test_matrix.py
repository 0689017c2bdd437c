import json
from pathlib import Path

import pytest

CI = Path(__file__).resolve().parents[1] / "fixtures/ci"
ONE = {"runner": "h100", "framework": "beta"}


def split(*settings, prefill=None, decode=None, **more):
    return {**ONE, "prefill": {"num-worker": 1, "tp": 8, "additional-settings": settings, **(prefill or {})},
            "decode": {"num-worker": 1, "tp": 8, **(decode or {})}, **more}


@pytest.fixture
def matrix(cli, tmp_path):
    def run(value, *options, **more):
        return cli("nodeslot-ci", "matrix", "--runners", CI / "runners.yaml", "--recipes", tmp_path, "--recipes",
                   CI / "recipes", *options, stdin=value if isinstance(value, str) else json.dumps(value), **more)

    return run


def count(result):
    return json.loads(result.stdout)["node-count"]


def test_shape_and_key_order_are_kept(matrix):
    row = '{"z":0.5,"runner":"h100","framework":"é"'
    text = '{"b":{"include":[%s}]},"a":[[%s,"node-count":3}],null]}\n%s}\n' % (row, row, row)
    assert matrix("\ufeff" + text.replace("\n", "\r\n\r\n")).stdout == text.replace('"é"}', '"é","node-count":1}')


@pytest.mark.parametrize("row, nodes", [
    (split("CONFIG_FILE=recipes/split.yaml", **{"node-count": 7}), 7),
    (split("CONFIG_FILE=recipes/split.yaml", **{"num-nodes": 5}), 5),
    (split("CONFIG_FILE=recipes/split.yaml", "PREFILL_NODES=9"), 3),
    (split("CONFIG_FILE=recipes/absent.yaml", "PREFILL_NODES=9"), 10),
    (split(prefill={"num-worker": 3, "tp": 2, "pp": 2, "pcp-size": 2}, decode={"tp": 1}), 4),
    (split(decode={"hardware": "gb200"}), 3),
    (split(decode={"num-worker": 0}, runner="cluster:mixed-a"), 2),
])
def test_the_first_rule_that_applies(matrix, row, nodes):
    assert count(matrix(row)) == nodes


VARIANTS = """
base:
  resources: {prefill_nodes: 1, decode_nodes: 2}
  infra: {etcd_nats_dedicated_node: true}
override_agg: {resources: {prefill_nodes: null, decode_nodes: null, agg_nodes: 5}, infra: null}
zip_override_z: {resources: {prefill_nodes: [4], decode_nodes: [0, 6, null]}}
"""
PACKED = """
resources: {prefill_nodes: 1, decode_nodes: 2, prefill_workers: 1, decode_workers: 2, %s}
backend: {type: vllm, allow_prefill_decode_colocation: true, allow_prefill_decode_colocation_across_nodes: %s}
"""
DEDICATED = "resources: {}\nfrontend: {dedicated_node: true}\nbenchmark: {client_dedicated_node: true, %s}"
ROLES = "schema: 2\nroles: {prefill: {nodes: 2, workers: 1}, decode: {nodes: %s, workers: 1}}\n"


@pytest.mark.parametrize("recipe, selector, nodes", [
    (VARIANTS, ":base", 4),
    (VARIANTS, ":override_agg", 5),
    (VARIANTS, ":override_a*", 5),
    (VARIANTS, ":zip_override_z[0]", 5),
    (VARIANTS, ":zip_override_z[1]", 11),
    (VARIANTS, ":zip_override_z[2]", 5),
    (PACKED % ("gpus_per_prefill: 2, gpus_per_decode: 1", "false"), "", 1),
    (PACKED % ("gpus_per_prefill: 2, gpus_per_decode: 2", "false"), "", 3),
    (PACKED % ("gpus_per_decode: 2", "true"), "", 2),
    (DEDICATED % "", "", 2),
    (DEDICATED % "colocate_with_frontend: false", "", 3),
    (ROLES % 3, "", 5),
    (ROLES % "colocate" + "frontend: {placement: {node: dedicated}}", "", 3),
    (ROLES % 1 + "services: [{type: generic, nodes: 2}, {type: etcd, placement: {node: dedicated}}, {type: x}]", "", 6),
    ("schema: 2\nbase: {roles: {agg: {nodes: 1}}}\noverride_x: {roles: {agg: {nodes: 4}}}", ":override_x", 4),
])
def test_recipes(matrix, tmp_path, recipe, selector, nodes):
    (tmp_path / "r.yaml").write_text(recipe)
    assert count(matrix(split(f"CONFIG_FILE=recipes/r.yaml{selector}"), "--strict")) == nodes


@pytest.mark.parametrize("recipe, selector, cause", [
    (VARIANTS, "", "submits 4 jobs"),
    (VARIANTS, ":zip_override_z", "submits 3 jobs"),
    (VARIANTS, ":*", "submits 4 jobs"),
    ("schema: 2\nresources: {agg_nodes: 9}", "", "sizing rule is not known"),
    (ROLES % 1 + "services: [{type: other, placement: {node: dedicated}}]", "", "sizing rule is not known"),
    (ROLES.replace("schema: 2", "schema: 3") % 1, "", "schema 3"),
])
def test_a_recipe_with_no_single_size_gives_a_marked_estimate(matrix, tmp_path, recipe, selector, cause):
    (tmp_path / "r.yaml").write_text(recipe)
    row = split(f"CONFIG_FILE=recipes/r.yaml{selector}")
    result = matrix(row)
    assert count(result) == 2 and cause in result.stderr
    assert "only an estimate" in matrix(row, "--strict", status=1).stderr


def test_audit(matrix):
    assert matrix([ONE, split("CONFIG_FILE=recipes/split.yaml"), split("PREFILL_NODES=2")], "--audit").stdout == """\
JOB                       NODES  KIND      FROM
row 1 (line 1 [0], h100)      1  exact     single node
row 2 (line 1 [1], h100)      3  exact     recipes/split.yaml
row 3 (line 1 [2], h100)      3  estimate  PREFILL_NODES=2 + 8 GPUs at 8 a node
"""


@pytest.mark.parametrize("row, cause", [
    *[({**ONE, "node-count": bad}, "node-count must be a whole number") for bad in (0, -1, True, 1.5, "x", [1])],
    (split(**{"num-nodes": 2, "disagg": True}), "conflicts with `disagg: true`"),
    (split("PREFILL_NODES=0"), "PREFILL_NODES must be a whole number"),
    (split("PREFILL_NODES=1", "PREFILL_NODES=2"), "conflicting PREFILL_NODES"),
    (split("CONFIG_FILE=recipes/a", "CONFIG_FILE=recipes/b"), "conflicting CONFIG_FILE"),
    (split(decode={"tp": None}), "decode.tp is missing"),
    (split(runner="tpu"), "unknown hardware 'tpu'"),
    (split(runner="mixed"), "hardware 'mixed' is ambiguous"),
    (split("CONFIG_FILE=recipes/../runners.yaml"), "inside the recipes folder"),
    (split("CONFIG_FILE=recipes//etc/hosts"), "inside the recipes folder"),
    (split("CONFIG_FILE=recipes/link.yaml"), "leads out of"),
    (split("CONFIG_FILE=recipes/broken.yaml"), "broken.yaml:2: decode_nodes must be a whole number"),
    (split("CONFIG_FILE=recipes/variants.yaml:override_ag"), "did you mean 'override_agg'"),
    (split("CONFIG_FILE=recipes/variants.yaml:zip_override_z[3]"), "from 0 to 2"),
    ({**ONE, "prefill": 3}, "prefill must be an object"),
])
def test_bad_input_names_the_row_and_the_cause(matrix, tmp_path, row, cause):
    (tmp_path / "link.yaml").symlink_to(CI / "recipes/split.yaml")
    (tmp_path / "broken.yaml").write_text("resources:\n  decode_nodes: 1.5")
    (tmp_path / "variants.yaml").write_text(VARIANTS)
    result = matrix(f"{json.dumps(ONE)}\n{json.dumps(row)}\n", status=1)
    assert result.stdout == "" and "row 2 (line 2, " in result.stderr and cause in result.stderr


def test_under_actions_an_error_is_one_annotation(matrix):
    row = {**ONE, "exp-name": "a%0A\n::stop-commands::x", "node-count": 0}
    lines = matrix(row, env={"GITHUB_ACTIONS": "true"}, status=1).stderr.splitlines()
    assert len(lines) == 1 and lines[0].startswith("::error title=nodeslot-ci::row 1 (line 1, a%250A\\x0a")


@pytest.mark.parametrize("text, cause", [("", "is empty"), ('{}\n{\n"a":}', "stdin:3: not valid JSON"),
                                         ("[" * 2000, "nested deeper"), ("[1e999]", "stdin:1: not valid JSON: number overflow"),
                                         ("\ufeff\n", "is empty"), ('[]\n{"a":\n', "stdin:3: not valid JSON"),
                                         ("[]\n" + "[" * 1001 + "]" * 1001, "stdin:2: nested deeper than 1000"),
                                         ("[]\n1x", "stdin:2: not valid JSON"), ("[]\n\n\0\0\0\0", "stdin:3: not valid JSON")])
def test_bad_json(matrix, text, cause):
    assert cause in matrix(text, status=1).stderr


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32"])
def test_json_in_another_encoding_is_named(matrix, tmp_path, encoding):
    (tmp_path / "rows").write_text("\n" + json.dumps(ONE), encoding)
    assert "looks like UTF-16" in matrix("", tmp_path / "rows", status=1).stderr


def test_json_as_windows_powershell_saves_it(matrix, tmp_path):
    text = json.dumps({**ONE, "exp-name": "é😀"}, indent=4, ensure_ascii=False)
    (tmp_path / "rows").write_bytes(("\ufeff" + text + "\n").replace("\n", "\r\n").encode("utf-16-le"))
    assert matrix("", tmp_path / "rows").stdout == matrix(text).stdout


@pytest.mark.parametrize("layout", ["A\nB", "\ufeffA\r\n\r\nB\r\n", "A\rB\r", "AB", "\ufeffA\n\ufeffB\n"])
def test_json_lines_as_people_save_them(matrix, layout):
    row = json.dumps({**ONE, "exp-name": '"\\' + "[" * 2000})
    assert matrix(layout.translate({ord("A"): row, ord("B"): row})).stdout == matrix(f"{row}\n{row}\n").stdout


FULL = split(framework="alpha-two", precision="fp4", **{"model-prefix": "big", "spec-decoding": "mtp",
                                                        "scenario-type": "agentic-coding"})


@pytest.mark.parametrize("row, options, priority", [
    (ONE, [], "1.000"),
    ({**ONE, "framework": "alphabet", "eval-only": True}, [], "-2.000"),
    ({**ONE, "node-count": 2}, [], "1.000"),
    ({**ONE, "node-count": 4}, ["--event-name=push"], "2.999"),
    (FULL, [], "4.200"),
    ({**FULL, "model-prefix": "big-7b"}, [], "3.450"),
    (FULL, ["--labels-json", '["checked"]', "--criteria-json", ""], "4.450"),
    (FULL, ["--labels-json", '["patched"]'], "0.000"),
    (FULL, ["--labels-json", '["waived"]', "--criteria-json", '["patchwork", "fp4", "checklist-complete"]'], "1.450"),
])
def test_priority(matrix, row, options, priority):
    assert json.loads(matrix(row, "--priority-policy", CI / "ci-priority.yaml", *options).stdout)["priority"] == priority


def test_an_unknown_criterion_is_an_error(matrix):
    result = matrix(ONE, "--priority-policy", CI / "ci-priority.yaml", "--criteria-json", '["fp5"]', status=1)
    assert "unknown criterion 'fp5'" in result.stderr
