"""What the plugins cost a submission, beside no plugin and beside Lua. Runs inside a sandbox."""

import contextlib
import io
import random
from statistics import median, quantiles

from submitting import *

ROUNDS, JOBS = 40, 500


def hook_times():
    text = run(BUILD / "tests/bench_hook", ROOT / "plugins/job_submit_nodeslot.so", ROOT / "tmp",
               "--benchmark_repetitions=9", "--benchmark_format=json").stdout
    return {row["run_name"]: row["real_time"] / 1000 for row in json.loads(text)["benchmarks"] if row.get("aggregate_name") == "median"}


def submit_rates(claims):
    """Each round restarts slurmctld under each set-up, in random order, with an empty queue."""
    shutil.copy(Path(__file__).with_name("job_submit.lua"), "/etc/slurm")
    SLURM_CONF.write_text(SLURM_CONF.read_text() + "MinJobAge=2\n")
    rates, placed = {"": [], "lua": [], "nodeslot": []}, {}
    for _ in range(ROUNDS):
        for plugins in random.sample(list(rates), len(rates)):
            restart_with(plugins)
            row = job(sbatch("--begin=now+1hour", env=ENV))
            placed[plugins] = [row[key] for key in ("Account", "QOS", "NumNodes", "PriorityLong", "Licenses")]
            rates[plugins].append(JOBS / submit(JOBS, claims))
            run("scancel", "--user=gha")
            wait_for(lambda: "DBD Agent queue size: 0" in run("sdiag").stdout)
    assert placed["lua"] == placed["nodeslot"] != placed[""], placed
    return rates


def sbatch_times():
    """With and without the SPANK plugin, by turns."""
    restart_with("nodeslot")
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


def ratio(ours, theirs):
    low, middle, high = quantiles([a / b for a, b in zip(ours, theirs)])
    return f"{middle:.2f} (quartiles {low:.2f} to {high:.2f})"


with contextlib.redirect_stdout(io.StringIO()):
    claims = set_up()
    hook, rates, (with_spank, without) = hook_times(), submit_rates(claims), sbatch_times()
for name, time_taken in hook.items():
    print(f"hook, {name} times the policy: {time_taken:.2f} µs")
print("submissions a second:", ", ".join(f"{name or 'no plugin'} {median(each):.0f}" for name, each in rates.items()))
print(f"nodeslot over no plugin: {ratio(rates['nodeslot'], rates[''])}; over Lua: {ratio(rates['nodeslot'], rates['lua'])}")
print(f"sbatch: {with_spank * 1000:.2f} ms with SPANK, {without * 1000:.2f} ms without: {with_spank / without:.3f}")
