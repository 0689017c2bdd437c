"""The newer shapes of InferenceX's runners, priority and row files, and of srt-slurm's recipes."""

import json
import re

import pytest

RUNNERS = """
labels: {"cluster:arm-north": [n1, n2]}
clusters:
  arm-north: {gpus-per-node: 4, slurm: {partition: long}}
  x86-a: {gpus-per-node: 8}
  x86-b: {gpus-per-node: 2}
  cpu-only: {arch: riscv}
  odd-one: {gpus-per-node: several}
"""
ROLES = {"prefill": {"num-worker": 3, "tp": 8}, "decode": {"num-worker": 1, "tp": 8}}  # 8 nodes of arm, as an estimate
SPLIT = "schema: 2\nroles: {prefill: {nodes: 2, workers: 1}, decode: {nodes: 3, workers: 1}}\n"


def setting(*texts):
    return {**ROLES, "prefill": {**ROLES["prefill"], "additional-settings": texts}}


@pytest.fixture
def repository(tmp_path, monkeypatch):
    (tmp_path / "repo/bench/srt/parts").mkdir(parents=True)
    (tmp_path / "repo/runners.yaml").write_text(RUNNERS)
    (tmp_path / "repo/bench/srt/split.yaml").write_text(SPLIT)
    monkeypatch.chdir(tmp_path / "repo")
    return tmp_path / "repo"


@pytest.fixture
def size(cli, repository):
    """The row's count and kind; the warnings are left in size.stderr."""
    def run(row, *options, **files):
        for name, text in files.items():
            (repository / f"bench/srt/{name.replace('_', '/')}.yaml").write_text(text)
        result = cli("nodeslot-ci", "matrix", "--audit", "--runners", repository / "runners.yaml",
                     *(options or ["--recipes", "bench/srt"]), stdin=json.dumps({"runner": "arm", "framework": "f", **row}))
        run.stderr = result.stderr
        return " ".join(re.search(r"\) +(\d+)  (\w+)", result.stdout).groups())

    return run


@pytest.mark.parametrize("runner, nodes", [("cluster:arm-north", 8), ("arm", 8), ("cluster:x86-a", 4), ("x86-b", 16)])
def test_clusters_give_the_gpus_per_node(size, runner, nodes):
    assert size({**ROLES, "runner": runner}) == f"{nodes} estimate"


@pytest.mark.parametrize("runner, cause", [("x86", "is ambiguous"), ("cluster:cpu-only", "runners.yaml:7: "),
                                           ("odd", "runners.yaml:8: "), ("tpu", "under `clusters:`")])
def test_a_cluster_of_unknown_hardware_fails_only_its_own_rows(cli, repository, runner, cause):
    row = json.dumps({"runner": runner, "framework": "f", **ROLES})
    assert cause in cli("nodeslot-ci", "matrix", "--runners", "runners.yaml", stdin=row, status=1).stderr
    assert "n2" in cli("nodeslot-ci", "labels", "--runners", "runners.yaml", "cluster:arm-north").stdout


@pytest.mark.parametrize("criteria, priority", [(None, "12.000"), (["checklist-complete"], "12.125"),
                                                (["patchwork", "checklist-complete"], "-1.500")])
def test_the_flat_priority_policy(cli, tmp_path, criteria, priority):
    (tmp_path / "p").write_text("version: 1\nbase-score: 12\npatchwork-score: -1.5\nadjustments: {checklist-complete: 0.125}")
    result = cli("nodeslot-ci", "matrix", "--priority-policy", tmp_path / "p", "--criteria-json", json.dumps(criteria), stdin="[{}]")
    assert json.loads(result.stdout)[0]["priority"] == priority and result.stderr == ""


@pytest.mark.parametrize("scores, options, warning", [
    ([2, 13, 16], [], "from 13 to 16 tie, since the cluster clamps each to its max_score of 10"),
    ([10, 10.5], [], "from 10 to 10.5 tie"), ([-2, 0, 1], [], "from -2 to 0 tie"),
    ([2, 13, 16], ["--max-score=20"], ""), ([-1, 2, 13, 13], [], ""),
])
def test_scores_that_the_cluster_would_clamp_to_a_tie(cli, tmp_path, scores, options, warning):
    amounts = {f"p{score}": score for score in scores}
    (tmp_path / "p").write_text(json.dumps({"version": 1, "base-score": 0, "adjustments": {"precision": amounts}}))
    result = cli("nodeslot-ci", "matrix", "--priority-policy", tmp_path / "p", "--strict", *options,
                 stdin=json.dumps([{"precision": f"p{score}"} for score in scores]))
    assert [float(row["priority"]) for row in json.loads(result.stdout)] == scores
    assert warning in result.stderr and bool(warning) == bool(result.stderr)


def test_dwdp_size_multiplies_a_workers_gpus(size, cli):
    assert size({**ROLES, "prefill": {"num-worker": 3, "tp": 1, "dwdp-size": 8}}) == "8 estimate"
    variables = {"PREFILL_NUM_WORKERS": "3", "PREFILL_TP": "1", "PREFILL_DWDP_SIZE": "8"}
    assert cli("nodeslot-ci", "node-count", "--gpus-per-node=4", env=variables).stdout == "6\n"


@pytest.mark.parametrize("row", [
    {"srt-recipe": "recipes/split.yaml"}, {"srt-recipe": "split.yaml", **ROLES}, {"srt-recipe": "bench/srt/split.yaml", "tp": 8},
    setting("CONFIG_FILE=bench/srt/split.yaml"), setting("CONFIG_FILE=./bench/srt/split.yaml", "PREFILL_NODES=1"),
    {"srt-recipe": "other.yaml", "eval-srt-recipe": "split.yaml", "eval-only": True},
    {"srt-recipe": "split.yaml", "eval-srt-recipe": "other.yaml", "eval-only": False},
    {**setting("CONFIG_FILE=recipes/other.yaml", "EVAL_CONFIG_FILE=recipes/split.yaml"), "eval-only": True},
])
def test_the_ways_to_name_a_recipe(size, row):
    assert size(row, other="resources: {agg_nodes: 2}") == "5 exact" and size.stderr == ""


def test_a_path_from_the_repositorys_root(size, cli, repository, monkeypatch):
    row = setting("CONFIG_FILE=bench/srt/split.yaml")
    assert size(row, "--strict") == "5 exact"
    assert cli("nodeslot-ci", "node-count", "--strict", env={"SRT_RECIPE": "bench/srt/split.yaml"}).stdout == "5\n"
    monkeypatch.chdir(repository.parent)
    assert size(row, "--recipes", "repo/bench/srt/") == size(row, "--recipes", "repo") == "5 exact"
    assert size(row, "--recipes", "repo/bench/srt/parts") == "8 estimate"


@pytest.mark.parametrize("name, cause", [("absent.yaml", "is in no --recipes folder"), ("../outside.yaml", "is in no"),
                                         ("link.yaml", "leads out of"), ("broken.yaml", "broken.yaml:1: "),
                                         ("empty.yaml", "expected a recipe"), ("several.yaml", "submits 2 jobs"), ("several.yaml:override_c", "has no variant")])
def test_an_srt_recipe_that_gives_no_size(size, repository, name, cause):
    (repository.parent / "outside.yaml").write_text(SPLIT)
    (repository / "bench/srt/link.yaml").symlink_to(repository.parent / "outside.yaml")
    files = {"empty": "", "broken": "resources: {agg_nodes: x}", "several": "{base: {resources: {}}, override_a: {}, override_b: {}}"}
    assert size({"srt-recipe": name}, **files) == "1 estimate" and cause in size.stderr
    assert size({"srt-recipe": name, **ROLES}) == "8 estimate" and cause in size.stderr
    assert size({"srt-recipe": name, "tp": 8}) == "1 exact" and size.stderr == ""  # the form of a single-node row


@pytest.mark.parametrize("name, text", [("router.yaml", "plugins: [a]"), ("router.sh", "echo: a: b")])
def test_a_config_file_of_another_launcher_is_no_recipe(size, repository, name, text):
    (repository / name).write_text(text)
    row = {**setting(f"CONFIG_FILE={name}", "PREFILL_NODES=2"), "decode": {"num-worker": 0}}
    assert size(row) == "2 exact" and size.stderr == ""


COLOCATED = """schema: 2
engine: {type: vllm, allow_prefill_decode_colocation: true}
roles: {prefill: {nodes: 1, workers: 1, gpus: 4}, decode: {nodes: 1, workers: 1, gpus: 4}}
"""
PACKED = """schema: 2
resources: {gpus_per_node: 8, pack_prefill_decode: true}
roles: {prefill: {nodes: 2, workers: %d, gpus: %d}, decode: {nodes: 4, workers: %d, gpus: %d}}
"""
RECIPE = setting("CONFIG_FILE=recipes/r.yaml")


@pytest.mark.parametrize("runner, result", [("x86-a", "1 exact"), ("arm", "2 exact"), ("tpu", "2 estimate")])
def test_schema_2_inherits_the_clusters_gpus_per_node(size, runner, result):
    assert size({**RECIPE, "runner": runner}, r=COLOCATED) == result
    assert size({**RECIPE, "runner": runner}, r=COLOCATED + "resources: {gpus_per_node: 8}") == "1 exact"


@pytest.mark.parametrize("recipe, result", [
    (PACKED % (3, 2, 5, 2), "2 exact"),
    (PACKED % (2, 4, 1, 16), "3 exact"),
    (PACKED % (1, 5, 2, 5), "2 estimate"),
    (PACKED % (1, 2, 2, 4), "2 estimate"),
    (SPLIT + "benchmark: {client_dedicated_node: true}", "6 exact"),
    (SPLIT + "infra: {placement: {node: dedicated}}\nfrontend: {dedicated_node: true}\nbenchmark: {colocate_with_frontend: false}", "7 exact"),
    (SPLIT + "services: [{type: nats, enabled: false, placement: {node: dedicated}}, {nodes: 9, enabled: false}]", "5 exact"),
    ("schema: 2\nservices: [{type: ray, nodes: 3}]", "3 exact"),
    ("resources: {agg_nodes: 2}\nfrontend: {placement: {node: dedicated}}\nservices: [{nodes: 4}]", "7 exact"),
    (COLOCATED + "resources: {gpus_per_node: 8, het_jobs: true}", "2 exact"),
    (SPLIT + "frontend: {placement: {node: first_decode}}\nservices: [{placement: {pool: a}}]", "5 exact"),
    (SPLIT + "frontend: {placement: {node: Dedicated}}", "5 estimate"),
    (SPLIT + "benchmark: {placement: dedicated}", "5 estimate"),
    (SPLIT + "resources: {spare_nodes: 2}", "5 estimate"),
    (SPLIT + "sbatch_directives: {nodes: '9'}", "9 estimate"),
    ("resources: {agg_nodes: 3, agg_workers: '{n}'}\nsweep: {n: [1, 3]}", "3 exact"),
    ("resources: {agg_nodes: '{n}'}\nsweep: {n: [1, 3]}", "8 estimate"),
    ("resources: {agg_nodes: 3}\nfrontend: {dedicated_node: '{d}'}\nsweep: {d: [true, false]}", "8 estimate"),
    (SPLIT + "frontend: {placement: {node: '{p}'}}\nsweep: {p: [head, dedicated]}", "8 estimate"),
])
def test_what_else_changes_a_recipes_size(size, recipe, result):
    assert size(RECIPE, r=recipe) == result
    assert ("using an estimate" in size.stderr) == result.endswith("estimate")


@pytest.mark.parametrize("more, key", [
    ("slurm: {overflow: cpu}", "slurm.overflow"), ("resources: {spares: 1}", "resources.spares"),
    ("roles: {decode: {replicas: 2}}", "roles.decode.replicas"), ("infra: {standby: true}", "infra.standby"),
    ("frontend: {own_job: true}", "frontend.own_job"), ("sbatch_directives: {array: 1-4}", "sbatch_directives.array"),
    ("services: [{type: a}, {type: b, copies: 2}]", "services.copies"),
    ("benchmark: {placement: {count: 2}}", "benchmark.placement.count"), ("benchmark: {client_nodes: 2}", "benchmark.client_nodes"),
    ("engine: {pack_roles: true}", "engine.pack_roles"), ("spare_nodes: 1", "spare_nodes"),
])
def test_an_unknown_key_that_may_change_the_allocation_makes_an_estimate(size, more, key):
    assert size(RECIPE, r="extends: split.yaml\n" + more) == "5 estimate" and f"has '{key}'" in size.stderr


@pytest.mark.parametrize("more", [
    "slurm: {partition: a, time_limit: '1:00'}", "model: {nodes: 3}\nbenchmark: {warmups: 2}\nengine: {fast: true}",
    "roles: {decode: {args: {nnodes: 3}}}", "base: {slurm: {overflow: cpu}}\noverride_nodes: {slurm: {overflow: null}}",
])
def test_other_keys_leave_the_count_exact(size, more):
    assert size(RECIPE, r="extends: split.yaml\n" + more) == "5 exact"


@pytest.mark.parametrize("recipe, result", [
    ("extends: split.yaml\nroles: {decode: {nodes: 7}}", "9 exact"),
    ("extends: [split.yaml, parts/more.yaml]", "7 exact"),
    ("extends: [parts/more.yaml, split.yaml]", "6 exact"),
    ("extends: [split.yaml, parts/more.yaml]\nfrontend: null\nroles: {prefill: null}", "4 exact"),
    ("extends: [parts/../split.yaml]\nzip_override_z: {roles: {decode: {nodes: [6]}}}", "8 exact"),
    ("extends: split.yaml\nbase: {roles: {prefill: {nodes: 1}}}\noverride_x: {roles: {decode: {nodes: 1}}}", "2 exact"),
    *[(f"extends: {name}\n" + SPLIT.partition("\n")[2], "8 estimate") for name in ("absent.yaml", "r.yaml", "../../runners.yaml", "{a: b}")],
])
def test_extends(size, recipe, result):
    more = "roles: {decode: {nodes: 4}}\nfrontend: {placement: {node: dedicated}}"
    assert size(RECIPE, r="schema: 2\n" + recipe, parts_more=more) == result
    assert ("extends" in size.stderr) == result.endswith("estimate")
