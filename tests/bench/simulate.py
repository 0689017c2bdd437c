"""The order by run beside a plain cap, and the speed of `nodeslot simulate`. Exits 1 if a target is missed."""

import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

import traces

PROJECT = Path(__file__).resolve().parents[2]
NODESLOT = Path(os.environ.get("NODESLOT_BUILD", PROJECT / "build")) / "bin/nodeslot"
DATA = Path(os.environ.get("NODESLOT_DATA", PROJECT.parent / "shared/data"))
POLICY = """version: 2
runner_users: [gha]
pools: {ci: {partitions: [gpu], account: ci, %s}}
tiers: [{name: default, priority: 1}]
"""
COLUMNS = "Mean turnaround | Median | 95th percentile | Worst job wait"
MOST_SECONDS, MOST_GROWTH = 10, 6  # for 100,000 jobs, and against a quarter of them


def simulate(trace, cap, *options, pool=""):
    command = [NODESLOT, "simulate", "--policy=/dev/stdin", f"--trace={trace}", f"--max-nodes={cap}", "--format=json", *options]
    return json.loads(subprocess.check_output(command, input=POLICY % pool, text=True))["results"][0]


def ratios(paths, cap, *options, pool="", keys=traces.FIGURES):
    """The plain cap always has a runner for every job, so that rows compare."""
    pairs = [(simulate(path, cap, *options, pool=pool)["nodeslot"], simulate(path, cap, pool="order: jobs, protect_after: never")["plain_cap"])
             for path in paths]
    return {key: geometric_mean(ours[key] / plain[key] for ours, plain in pairs) for key in keys}


def print_header(columns):
    print(f"\n| {columns} |\n|---|" + "--:|" * columns.count("|"))


def print_row(name, values):
    print(f"| {name} | " + " | ".join(f"{value:.2f}" for value in values) + " |", flush=True)


def check_targets(groups):
    print_header(f"Traces | {COLUMNS} | Last end")
    missed = []
    for name, (paths, cap) in groups.items():
        found = ratios(paths, cap, keys=(*traces.FIGURES, "makespan"))
        print_row(name, found.values())
        missed += [f"{name}: {key} is over {most}" for key, most in traces.TARGETS.get(name, (0, {}))[1].items() if found[key] > most]
    return missed


def show_settings(name, paths, cap):
    print_header(f"{name} | {COLUMNS}")
    for setting in ("protect_after: 12h", "protect_after: 24h", "protect_after: 36h", "protect_after: never", "order: jobs"):
        print_row(setting, ratios(paths, cap, pool=setting).values())
    for runners, parallel in ((1, None), (3, None), (2, 1), (3, 0.5), (3, 1), (6, 1)):
        options = [f"--runners={runners * cap}"] + ([f"--max-parallel={int(parallel * cap)}"] if parallel else [])
        print_row(" ".join(options), ratios(paths, cap, *options).values())


def show_lone_sweeps(paths):
    def over_bound(path):
        return 1 / simulate(path, 8)["nodeslot"]["utilisation"]

    found = [over_bound(path) for path in paths]
    print(f"\nA short sweep alone ends after {geometric_mean(found):.2f} times its node-time over the cap; at worst {max(found):.2f}.")


def processor_seconds(trace, cap):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    simulate(trace, cap)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def check_speed(folder):
    print_header("Trace | 25,000 jobs, s | 100,000 jobs, s | Growth")
    missed = []
    for shape, cap, runs_of_one in (("wide", 18, False), ("narrow", 17, False), ("wide", 18, True)):
        for load in (0.7, 2):
            rows = traces.sweeps(shape, 1, runs=15_000, load=load)
            if runs_of_one:
                rows = [(submit, index, *rest) for index, (submit, _, *rest) in enumerate(rows)]
            few, many = (processor_seconds(traces.save(rows[:count], folder / "long.csv"), cap) for count in (25_000, 100_000))
            name = f"{shape}, {load:.0%} load" + ", runs of one job" * runs_of_one
            print_row(name, (few, many, many / few))
            if many > MOST_SECONDS or many / few > MOST_GROWTH:
                missed.append(f"{name}: too slow")
    return missed


def main(folder):
    def saved(name, all_rows):
        return [traces.save(rows, folder / f"{name}-{index}.csv") for index, rows in enumerate(all_rows)]

    groups = {}
    if DATA.exists():
        groups = {name: (sorted(DATA.glob(f"traces/{name}*.csv")), cap) for name, (cap, _) in traces.TARGETS.items()}
    else:
        print(f"No outside traces at {DATA}; set NODESLOT_DATA.")
    for shape, (cap, _, _) in traces.SHAPES.items():
        groups[shape] = (saved(shape, (traces.sweeps(shape, seed) for seed in range(1, 13))), cap)
    groups["short"] = (saved("short", map(traces.short_sweep, range(20))), 8)
    missed = check_targets(groups)
    show_lone_sweeps(saved("alone", (traces.short_sweep(seed, 0) for seed in range(20))))
    for name in ("gb200", "b300") if DATA.exists() else traces.SHAPES:
        show_settings(name, *groups[name])
    return "\n".join(missed + check_speed(folder)) or 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
