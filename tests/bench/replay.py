"""Replays the same jobs on real Slurm under each way of capping them, each in a sandbox of its own, all at once."""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from capping import default_policy
from harness import PROJECT, run
from replay_figures import estimate_table, lower_bound, mean_turnaround, prediction_table, workload_table
from replay_picture import draw
from replay_workloads import DEFAULTS, POOL_KEYS, make_workloads

NODESLOT = Path(os.environ.get("NODESLOT_BUILD", PROJECT / "build")) / "bin/nodeslot"


def in_sandbox(workload, way, delay):
    time.sleep(delay)  # so that the clusters do not all start at once
    asks_why = (workload.name, way) == ("mixed", DEFAULTS)
    command = [PROJECT / "tools/sandbox", "--nodes", str(workload.partition), sys.executable,
               Path(__file__).with_name("replay_cluster.py")]
    result = subprocess.run(command, input=json.dumps([way, workload.cap, workload.jobs, asks_why]),
                            stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(result.stdout.splitlines()[-1])


def simulated_turnaround(workload, way):
    with tempfile.TemporaryDirectory() as folder:
        policy, trace = Path(folder, "policy.yaml"), Path(folder, "trace.csv")
        policy.write_text(json.dumps(default_policy(workload.cap, **POOL_KEYS[way])))
        with trace.open("w") as file:
            csv.writer(file).writerows([workload.jobs[0]._fields, *workload.jobs])
        started = Path(folder, "started.csv")
        run(NODESLOT, "simulate", "--policy", policy, "--trace", trace, "--jobs", started, quiet=True)
        starts = [float(row["start"]) for row in csv.DictReader(started.read_text().splitlines())]
    return mean_turnaround(workload.jobs, [(start, start + job.seconds) for job, start in zip(workload.jobs, starts)])


def report(workloads, results, svg):
    columns = [(each, {way: results[each.name][way]["times"] for way in each.ways}) for each in workloads]
    if svg:
        svg.write_text(draw(columns))
    for workload, times_by_way in columns:
        print(f"\n{workload.name}: {len(workload.jobs)} jobs under a cap of {workload.cap}. Times are in seconds.\n")
        print(workload_table(workload, times_by_way))
    print("\n" + prediction_table(
        [(f"{workload.name}: {way}", simulated_turnaround(workload, way), mean_turnaround(workload.jobs, times))
         for workload, times_by_way in columns for way, times in times_by_way.items() if way in POOL_KEYS]))
    if "mixed" in results:
        print("\n" + estimate_table(results["mixed"][DEFAULTS]["estimates"]))


def main():
    parser = argparse.ArgumentParser(prog="tools/bench replay", description=__doc__)
    parser.add_argument("--only", choices=["mixed", "sweep", "stream"], action="append", help="this workload alone")
    parser.add_argument("--seed", type=int, default=1, help="for sizes and run times")
    parser.add_argument("--sweep-jobs", type=int, default=28, choices=range(1, 99), metavar="N",
                        help="how many of the sweep's 98 jobs to draw; all take 20 minutes")
    parser.add_argument("--data", type=Path, default=PROJECT.parent / "shared/data", help="holds inferencex/matrix.jsonl")
    parser.add_argument("--svg", type=Path, help="draw the nodes in use")
    parser.add_argument("--json", type=Path, help="keep each job's times, and slurmctld's and the watcher's logs")
    options = parser.parse_args()

    matrix = options.data / "inferencex/matrix.jsonl"
    print("The sweep's sizes are", "InferenceX's." if matrix.exists() else f"generated, since {matrix} is absent.", flush=True)
    workloads = [each for each in make_workloads(options.seed, matrix, options.sweep_jobs)
                 if not options.only or each.name in options.only]
    replays = [(workload, way) for workload in sorted(workloads, key=lower_bound, reverse=True) for way in workload.ways]
    with ThreadPoolExecutor(len(replays)) as threads:
        futures = {(workload.name, way): threads.submit(in_sandbox, workload, way, 6 * index)
                   for index, (workload, way) in enumerate(replays)}
    results = {each.name: {way: futures[each.name, way].result() for way in each.ways} for each in workloads}
    if options.json:
        options.json.write_text(json.dumps(results))
    report(workloads, results, options.svg)


if __name__ == "__main__":
    main()
