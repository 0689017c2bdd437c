"""What the plugins cost a submission, beside no plugin and beside Lua.

Each set-up has a cluster of its own, and they take turns, so that the machine's moods touch all alike.
"""

import random
import sys
from statistics import median

from submitting import *

ROUNDS, JOBS = 300, 40


def hook_times():
    text = run(BUILD / "tests/bench_hook", ROOT / "plugins/job_submit_nodeslot.so", ROOT / "tmp",
               "--benchmark_repetitions=9", "--benchmark_format=json").stdout
    return {row["run_name"]: row["real_time"] / 1000 for row in json.loads(text)["benchmarks"] if row.get("aggregate_name") == "median"}


def sbatch_times():
    """With and without the SPANK plugin, by turns."""
    bare = ROOT / "tmp/slurm.conf"
    bare.write_text(SLURM_CONF.read_text())
    times = {SLURM_CONF: [], bare: []}
    for _ in range(1000):
        for conf in random.sample(list(times), 2):
            env = {**ENV, "PATH": "/usr/bin", "SLURM_CONF": str(conf)}
            start = time.perf_counter()
            subprocess.run(["sbatch", "-QH", "--wrap=true"], env=env, user=2001, group=2001, cwd="/", check=True)
            times[conf].append(time.perf_counter() - start)
    return median(times[SLURM_CONF]), median(times[bare])


def serve(plugins):
    """Runs inside a sandbox, and answers each line on stdin with a line of JSON."""
    answers, sys.stdout = sys.stdout, open(os.devnull, "w")
    claims = set_up()
    shutil.copy(Path(__file__).with_name("job_submit.lua"), "/etc/slurm")
    restart_with(plugins)

    def placement():
        row = job(sbatch("--begin=now+1hour", env=ENV))
        return [row[key] for key in ("Account", "QOS", "NumNodes", "PriorityLong", "Licenses")]

    tasks = {"placement": placement, "rate": lambda: JOBS / submit(JOBS, claims), "hook": hook_times, "sbatch": sbatch_times}
    for line in sys.stdin:
        print(json.dumps(tasks[line.strip()]()), file=answers, flush=True)


def ratio(ours, theirs):
    """The median over the rounds, with its 95% interval by bootstrap."""
    ratios = [a / b for a, b in zip(ours, theirs)]
    medians = sorted(median(random.choices(ratios, k=len(ratios))) for _ in range(1000))
    return f"{median(ratios):.3f} ({medians[25]:.3f} to {medians[974]:.3f})"


def main():
    clusters = {plugins: in_sandbox(__file__, plugins) for plugins in ("", "lua", "nodeslot")}

    def ask(plugins, task):
        print(task, file=clusters[plugins].stdin, flush=True)
        return json.loads(clusters[plugins].stdout.readline())

    assert ask("lua", "placement") == ask("nodeslot", "placement") != ask("", "placement")
    for name, microseconds in ask("nodeslot", "hook").items():
        print(f"hook, {name} times the policy: {microseconds:.2f} µs")
    rates = {plugins: [] for plugins in clusters}
    for _ in range(ROUNDS):
        for plugins in random.sample(list(rates), len(rates)):
            rates[plugins].append(ask(plugins, "rate"))
    print("submissions a second:", ", ".join(f"{name or 'no plugin'} {median(each):.0f}" for name, each in rates.items()))
    print(f"nodeslot over no plugin: {ratio(rates['nodeslot'], rates[''])}; over Lua: {ratio(rates['nodeslot'], rates['lua'])}")
    with_spank, without = ask("nodeslot", "sbatch")
    print(f"sbatch: {with_spank * 1000:.2f} ms with SPANK, {without * 1000:.2f} ms without: {with_spank / without:.3f}")
    for cluster in clusters.values():
        cluster.communicate()


serve(sys.argv[1]) if len(sys.argv) > 1 else main()
