"""Replays the same jobs on real Slurm under each way of capping them.

usage: replay.py [--unit SECONDS] [--data FOLDER] [--svg FILE]
Each run has a sandbox of its own, and they all run at once.
"""

import argparse
import json
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean

import harness
from harness import PROJECT, run
from replay_picture import draw

PARTITION = 24
CAPS = {"gb200": 18, "b300": 17, "stream": 18}
SWEEP_WAYS = ["static labels", "weighted leases", "plain QoS", "nodeslot smaller", "nodeslot larger",
              "nodeslot larger, protect_after 100"]
STREAM_WAYS = ["plain QoS", "nodeslot smaller, protect_after 10"]


def make_jobs(workload, data):
    """(arrival, nodes, run time), in units."""
    seeded = random.Random(1)
    if workload == "stream":
        gap = 6.5 / CAPS["stream"]  # the small jobs alone just fill the cap
        sizes = sorted([(i * gap, 1) for i in range(int(200 / gap))] + [(at, 12) for at in (20, 80, 140)])
    elif data.exists():
        rows = map(json.loads, data.read_text().splitlines())
        sizes = [(0, row["nodes"]) for row in rows if row["row"]["runner"] == workload]
    elif workload == "gb200":
        sizes = [(0, seeded.randint(2, 18)) for _ in range(98)]
    else:
        sizes = [(0, seeded.choice([1, 1, 1, 1, 1, 2, 3, 4, 6, 9])) for _ in range(309)]
    return [(arrival, nodes, seeded.uniform(3, 10)) for arrival, nodes in sizes]


def admit(way, cap, nodes, held):
    """What GitHub would let a job hold, or None while it must wait. Runner i has label N if i < cap // N."""
    if way == "static labels":
        return next((runner for runner in reversed(range(cap // nodes)) if runner not in held), None)
    if way == "weighted leases":
        return nodes if sum(held) + nodes <= cap else None
    return 0


def set_up(way, cap, unit):
    if way == "plain QoS":
        harness.sacctmgr("add", "qos", "capped", f"MaxTRESPerUser=node={cap}")
        harness.sacctmgr("modify", "user", "gha", "set", "qos=capped", "defaultqos=capped")
    elif way.startswith("nodeslot"):
        words = way.replace(",", "").split()
        protect_after = int(words[3]) if len(words) > 2 else 1000
        pool = {"max_nodes": cap, "tie_break": words[1], "protect_after": f"{protect_after * unit}s"}
        harness.apply(harness.policy(pool=pool, default={"max_nodes": None}))
        harness.spawn("nodeslot", "watch", "--interval", f"{unit / 3}s", user="slurm")


def replay(way, cap, unit, jobs):
    """Runs inside a sandbox. Gives each job's (start, end) from sacct, in units."""
    set_up(way, cap, unit)
    emulated = way in ("static labels", "weighted leases")
    waiting, held, ids = dict(enumerate(jobs)), {}, {}
    zero = int(time.time()) + 1
    while waiting:
        if emulated:
            live = set(run("squeue", "-h", "-o", "%i", quiet=True).stdout.split())
            held = {job_id: token for job_id, token in held.items() if job_id in live}
        for index, (arrival, nodes, length) in list(waiting.items()):
            if zero + arrival * unit > time.time():
                break
            token = admit(way, cap, nodes, held.values())
            if token is not None:
                ids[index] = run("sbatch", "--parsable", f"-N{nodes}", "--exclusive", "-o", "/dev/null", "--wrap",
                                 f"sleep {length * unit:.2f}", user="gha", quiet=True).stdout.strip()
                held[ids[index]] = token
                del waiting[index]
        time.sleep(0.3)

    def finished():
        time.sleep(3)
        text = run("sacct", "-nPXa", "-S", "now-1day", "-o", "JobID,State,Start,End",
                   env={"SLURM_TIME_FORMAT": "%s"}, quiet=True).stdout
        rows = {row[0]: row[2:] for row in (line.split("|") for line in text.splitlines()) if row[1] == "COMPLETED"}
        return len(rows) == len(jobs) and rows

    rows = harness.wait_for(finished, 1500 * unit)
    return [[(int(stamp) - zero) / unit for stamp in rows[ids[index]]] for index in range(len(jobs))]


def in_sandbox(way, cap, unit, jobs, delay):
    time.sleep(delay)  # so that the clusters do not all start and take their sweep at once
    result = subprocess.run([PROJECT / "tools/sandbox", "--nodes", str(PARTITION), sys.executable, __file__, "--run"],
                            input=json.dumps([way, cap, unit, jobs]), stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(result.stdout.splitlines()[-1])


def usage_over_time(jobs, times):
    changes = {}
    for (_, nodes, _), (start, end) in zip(jobs, times):
        changes[start] = changes.get(start, 0) + nodes
        changes[end] = changes.get(end, 0) - nodes
    total = 0
    return [(at, total := total + changes[at]) for at in sorted(changes)]


def lower_bound(jobs, cap):
    return max(sum(nodes * length for _, nodes, length in jobs) / cap,
               sum(length for _, nodes, length in jobs if nodes > cap / 2))


def table_row(workload, way, jobs, times):
    cap = CAPS[workload]
    waits = [(nodes, start - arrival) for (arrival, nodes, _), (start, _) in zip(jobs, times)]
    worst = [max((wait for nodes, wait in waits if least <= nodes <= most), default=None)
             for least, most in [(1, 2), (3, 8), (9, 99)]]
    peak = max(total for _, total in usage_over_time(jobs, times))
    makespan = max(end for _, end in times)
    cells = [workload, way, max(peak - cap, 0), f"{makespan / lower_bound(jobs, cap):.2f}",
             f"{mean(wait for _, wait in waits):.0f}", *("-" if wait is None else f"{wait:.0f}" for wait in worst)]
    return "| " + " | ".join(map(str, cells)) + " |"


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--unit", type=float, default=3)
    parser.add_argument("--data", type=Path, default=PROJECT.parent / "shared/data")
    parser.add_argument("--svg", type=Path)
    parser.add_argument("--run", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.run:
        return print(json.dumps(replay(*json.load(sys.stdin))))

    matrix = options.data / "inferencex/matrix.jsonl"
    print("Job sizes are", "InferenceX's." if matrix.exists() else f"generated, since {matrix} is absent.", flush=True)
    jobs = {workload: make_jobs(workload, matrix) for workload in CAPS}
    runs = [(workload, way) for workload in CAPS for way in (STREAM_WAYS if workload == "stream" else SWEEP_WAYS)]
    with ThreadPoolExecutor(len(runs)) as threads:
        results = [threads.submit(in_sandbox, way, CAPS[workload], options.unit, jobs[workload], 10 * index)
                   for index, (workload, way) in enumerate(runs)]
    print("| Jobs | Capped by | Peak over cap | Makespan / bound | Mean wait | Worst wait, 1-2 nodes | 3-8 | 9+ |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    panels = []
    for (workload, way), result in zip(runs, results):
        print(table_row(workload, way, jobs[workload], result.result()))
        panels.append((workload, way, CAPS[workload], usage_over_time(jobs[workload], result.result())))
    if options.svg:
        options.svg.write_text(draw(panels, PARTITION))


if __name__ == "__main__":
    main()
