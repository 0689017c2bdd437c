import csv
import json
import random
import sys
from pathlib import Path
from statistics import geometric_mean
from xml.etree import ElementTree

import pytest

sys.path.append(str(Path(__file__).resolve().parents[1] / "bench"))
import traces

HEADER = "submit,run,nodes,seconds\n"
# Under a cap of 4: a sweep of three jobs, and a small run that arrives during the first.
SMALL = HEADER + "0,sweep,4,100\n0,sweep,4,100\n0,sweep,4,100\n10,fix,1,20\n"


@pytest.fixture
def simulate(cli, tmp_path):
    def run(trace, *options, cap=4, pool="", tiers="[{name: default, priority: 1}]", status=0):
        (tmp_path / "policy.yaml").write_text(
            f"version: 2\nrunner_users: [gha]\ntiers: {tiers}\n"
            f"pools: {{ci: {{partitions: [gpu], account: ci, max_nodes: {cap}, {pool}}}}}\n")
        if isinstance(trace, list):
            trace = traces.save(trace, tmp_path / "trace.csv")
        elif isinstance(trace, str):
            (tmp_path / "trace.csv").write_bytes(trace.encode())
            trace = tmp_path / "trace.csv"
        return cli("nodeslot", "simulate", "--policy", tmp_path / "policy.yaml", "--trace", trace, *options, status=status)

    return run


@pytest.fixture
def result(simulate):
    return lambda *args, **keys: json.loads(simulate(*args, "--format=json", **keys).stdout)["results"][0]


@pytest.fixture
def starts(simulate, tmp_path):
    def run(*args, **keys):
        simulate(*args, "--jobs", tmp_path / "jobs.csv", **keys)
        return [int(row["start"]) if row["start"] else None for row in csv.DictReader((tmp_path / "jobs.csv").open())]

    return run


def test_figures_of_a_small_trace(result, starts, simulate):
    assert starts(SMALL) == starts(SMALL, pool="mode: observe") == [0, 120, 220, 100]
    shared = {"makespan": 320, "utilisation": 0.9531}
    assert result(SMALL) == {
        "max_nodes": 4, "runs": 2, "jobs_over_cap": 0, "queue_was_cut": False,
        "nodeslot": {"mean_turnaround": 215, "median_turnaround": 215, "p95_turnaround": 309.5, "worst_wait": 220, **shared},
        "plain_cap": {"mean_turnaround": 305, "median_turnaround": 305, "p95_turnaround": 309.5, "worst_wait": 290, **shared}}
    assert [line.split()[-1] for line in simulate(SMALL).stdout.splitlines() if "mean" in line] == ["0.70"]


def test_slurm_sees_only_jobs_that_have_a_runner(starts, result):
    assert starts(SMALL, "--runners=2") == [0, 100, 220, 200]
    assert starts(SMALL, "--runners=1") == [0, 100, 200, 300]
    assert starts(SMALL, "--runners=2", "--max-parallel=1") == [0, 120, 220, 100]
    assert result(SMALL, "--max-parallel=1")["plain_cap"]["mean_turnaround"] == 215


def test_tiers_scores_and_the_order_by_job(starts):
    tiers = "[{name: top, priority: 2, when: {event: push}}, {name: rest, priority: 1, max_nodes: 2}]"
    trace = "tier,score,seconds,nodes,run,submit\ntop,,10,4,a,0\n,,10,2,b,1\nrest,5,10,2,c,2\ntop,,10,4,d,3\n"
    assert starts(trace, tiers=tiers) == [0, 30, 20, 10]
    trace = HEADER + "0,a,4,10\n1,b,4,10\n2,c,3,10\n"
    assert starts(trace, pool="order: jobs") == [0, 20, 10]
    assert starts(trace, pool="order: jobs, tie_break: arrival") == [0, 10, 20]


def test_the_planner_learns_a_run_time_only_when_the_job_ends(starts):
    rows = traces.sweeps("narrow", 1, runs=25)
    before = starts(rows, cap=17)
    moment = sorted(before)[len(rows) // 2]
    draw = random.Random(1)
    changed = [(*row[:3], max(moment - start, 0) + draw.randint(1, 50_000) if start + row[3] > moment else row[3])
               for row, start in zip(rows, before)]
    after = starts(changed, cap=17)
    assert after != before
    assert [min(start, moment + 1) for start in after] == [min(start, moment + 1) for start in before]


def test_the_schedule_keeps_to_the_cap_and_the_runners_and_the_files_order(starts):
    rows = traces.sweeps("narrow", 2, runs=25)[::-1]
    spans = [(start, start + row[3], row) for row, start in zip(rows, starts(rows, "--runners=12", "--max-parallel=5", cap=17))]
    for moment, _, job in spans:
        running = [row for start, end, row in spans if start <= moment < end]
        assert moment >= job[0] and sum(row[2] for row in running) <= 17 and len(running) <= 12
        assert sum(row[1] == job[1] for row in running) <= 5


def mean_ratios(results):
    return {key: geometric_mean(one["nodeslot"][key] / one["plain_cap"][key] for one in results) for key in results[0]["nodeslot"]}


@pytest.mark.parametrize("group", traces.TARGETS)
def test_targets_on_outside_traces(result, data, group):
    cap, targets = traces.TARGETS[group]
    ratios = mean_ratios([result(path, cap=cap) for path in sorted(data.glob(f"traces/{group}*.csv"))])
    assert {key: ratios[key] for key, most in targets.items() if ratios[key] > most} == {}


def test_targets_on_generated_traces(result):
    cap, targets = traces.TARGETS["b300"]
    ratios = mean_ratios([result(traces.sweeps("narrow", seed), cap=cap) for seed in range(1, 5)])
    assert {key: ratios[key] for key, most in targets.items() if ratios[key] > most} == {}


def test_jobs_of_seconds_with_no_history(result):
    ratios = mean_ratios([result(traces.short_sweep(seed), cap=8) for seed in range(8)])
    assert ratios["mean_turnaround"] <= 0.7 and ratios["makespan"] <= 1.1
    assert geometric_mean(result(traces.short_sweep(seed, 0), cap=8)["nodeslot"]["utilisation"] for seed in range(8)) >= 1 / 1.1


@pytest.mark.parametrize("saved", [
    "\ufeff" + SMALL.replace("\n", "\r\n"), SMALL.replace("\n", "\r"), SMALL.replace(",", "\t"), SMALL.upper().rstrip(),
    "sep=;\n" + SMALL.replace(",", ";").replace("100", "100,00"), "Our jobs,,,\n\n" + SMALL.replace("\n", ",\n,,,,\n"),
    SMALL.replace("sweep", '"a ""big"",\nsweep"').replace(",4,", ", 4.0 ,")])
def test_a_trace_saved_by_a_spreadsheet(result, saved):
    assert result(saved) == result(SMALL)


@pytest.mark.parametrize("trace, message", [
    (SMALL + "\n5,x,two,9\n", "trace.csv:7: nodes must be a number from 1 to 1000000, not 'two'"),
    (SMALL + "5,x,1.5,9\n", "trace.csv:6: nodes must be whole"),
    (SMALL + "5,x,1\n", "trace.csv:6: seconds must be a number"),
    (SMALL + "5,x,1,1,200\n", "trace.csv:6: the row has 5 cells"),
    (SMALL + '5,x,1,"1,200"\n', "trace.csv:6: seconds is '1,200', which may have a thousands separator"),
    (SMALL + '5,"x,1,9\n', "trace.csv:6: a quotation mark is not closed"),
    ("submit,run,nodes\n", "trace.csv:1: the header has no column seconds"),
    ("submit,run,nodes,seconds,tier\n0,a,1,1,top\n", "trace.csv:2: pool ci has no tier 'top'"),
    (HEADER + "0,a,5,1\n", "trace.csv:2 asks for 5 nodes, and the cap of pool ci is 4"),
    (HEADER, "has a header and no jobs"), ("", "has no header"), ("s\0u\0", "is not UTF-8")])
def test_a_bad_trace_is_named(simulate, trace, message):
    assert message in simulate(trace, status=1).stderr


def test_a_job_over_the_cap_is_left_out_and_named(simulate, starts):
    assert starts(SMALL, "--max-nodes=2") == [None, None, None, 10]
    output = json.loads(simulate(SMALL, "--max-nodes=2,4", "--format=json").stdout)
    assert [one["jobs_over_cap"] for one in output["results"]] == [3, 0]
    assert "trace.csv:2 asks for 4 nodes" in output["notes"][0]


def test_a_queue_longer_than_the_planner_is_shown(simulate, starts):
    rows = [(0, 1, 1, 10)] * 5001
    assert "grew past 500 jobs" in simulate(rows, cap=100).stdout
    assert "grew" not in simulate(rows[1:], cap=100).stdout
    assert starts(rows, cap=5001) == [0] * 5001


def test_the_picture_and_the_trace_written_back(simulate, result, tmp_path):
    simulate(SMALL.replace("fix", "=1+1"), "--svg", tmp_path / "out.svg", "--jobs", tmp_path / "out.csv")
    assert {"Cap of 4 nodes, 2 runs", "mean turnaround", "95%"} <= set(ElementTree.parse(tmp_path / "out.svg").getroot().itertext())
    assert ",=1+1" not in (tmp_path / "out.csv").read_text()
    assert result(tmp_path / "out.csv") == result(SMALL)
