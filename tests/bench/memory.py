"""slurmctld's memory over 100,000 submissions and 1,000 policy swaps, with and without the plugin.

The plugin looks for a new policy once a second, so this takes about 20 minutes.
"""

import sys

from submitting import *

SWAPS, JOBS_PER_SWAP = 1000, 100
PID = ROOT / "pid/slurmctld"


def resident_megabytes():
    status = Path(f"/proc/{int(PID.read_text())}/status").read_text()
    return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) / 1024


def heap_megabytes():
    """What malloc has handed out and not got back, which the resident size only bounds."""
    run("gdb", "-batch", "-p", PID.read_text().strip(), "-ex", "call (void) malloc_stats()", quiet=True)
    return int(re.findall(r"in use bytes += +(\d+)", controller_log())[-1]) / 2**20


def measure(plugins):
    claims = set_up()
    policies = [json.dumps({**json.loads(ACTIVE.read_text()), "priority_offset": offset}) for offset in (1, 2)]
    SLURM_CONF.write_text(SLURM_CONF.read_text() + "MinJobAge=2\n")
    restart_with(plugins)
    before, sizes, heap = controller_log().count("nodeslot: loaded"), [], heap_megabytes()
    for swap in range(1, SWAPS + 1):
        ACTIVE.with_name("draft").write_text(policies[swap % 2])
        ACTIVE.with_name("draft").replace(ACTIVE)
        time.sleep(1.02)
        submit(JOBS_PER_SWAP, claims)
        run("scancel", "--user=gha", quiet=True)
        if swap % (SWAPS // 4) == 0:
            sizes.append(f"{resident_megabytes():.1f}")
    wait_for(lambda: not jobs("-t", "all"), 200)
    loads = controller_log().count("nodeslot: loaded") - before
    print(f"{plugins or 'no plugin'}: {loads} policies loaded; MB resident at each quarter: {', '.join(sizes)}; "
          f"heap in use: {heap:.2f} at the start, {heap_megabytes():.2f} once the queue is empty")


if len(sys.argv) > 1:
    measure(sys.argv[1])
else:
    both = [in_sandbox(__file__, plugins) for plugins in ("", "nodeslot")]
    for process in both:
        print(process.communicate()[0].splitlines()[-1])
    sys.exit(max(process.returncode for process in both))
