"""The replay's tables, from the (start, end) of each job."""

from statistics import mean, median, quantiles

from replay_workloads import PLAIN


def usage_over_time(jobs, times):
    changes = {}
    for job, (start, end) in zip(jobs, times):
        changes[start] = changes.get(start, 0) + job.nodes
        changes[end] = changes.get(end, 0) - job.nodes
    total = 0
    return [(at, total := total + changes[at]) for at in sorted(changes)]


def lower_bound(workload):
    """No order can end sooner. Jobs larger than half the cap cannot run side by side."""
    return max(sum(job.nodes * job.seconds for job in workload.jobs) / workload.cap,
               sum(job.seconds for job in workload.jobs if job.nodes > workload.cap / 2))


def mean_turnaround(jobs, times, workflow=None):
    runs = {}
    for job, (_, end) in zip(jobs, times):
        if workflow in (None, job.workflow):
            runs[job.run] = max(runs.get(job.run, 0), end - job.submit)  # a run's jobs arrive together
    return mean(runs.values())


def last_end(times):
    return max(end for _, end in times)


def table(headings, rows):
    lines = [headings, ["---"] + ["--:"] * (len(headings) - 1), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def workload_table(workload, times_by_way):
    jobs, plain = workload.jobs, times_by_way[PLAIN]
    workflows = list(dict.fromkeys(job.workflow for job in jobs))

    def row(way, times):
        turnaround = mean_turnaround(jobs, times)
        by_workflow = [f"{mean_turnaround(jobs, times, name):.0f} / "
                       f"{max(start - job.submit for job, (start, _) in zip(jobs, times) if job.workflow == name)}"
                       for name in workflows]
        return [way, f"{turnaround:.0f}", f"{turnaround / mean_turnaround(jobs, plain):.2f}", last_end(times),
                f"{last_end(times) / last_end(plain):.2f}", f"{last_end(times) / lower_bound(workload):.2f}",
                *by_workflow, max(total for _, total in usage_over_time(jobs, times))]

    return table(["Capped by", "Mean turnaround", "Over plain", "Last end", "Over plain",
                  f"Over bound of {lower_bound(workload):.0f}",
                  *(f"{name}: turnaround / worst wait" for name in workflows), "Peak nodes"],
                 [row(way, times) for way, times in times_by_way.items()])


def prediction_table(predictions):
    """From (name, predicted, measured)."""
    return table(["Mean turnaround", "Simulated", "Measured", "Error"],
                 [[name, f"{predicted:.0f}", f"{measured:.0f}", f"{predicted / measured - 1:+.0%}"]
                  for name, predicted, measured in predictions])


def estimate_table(estimates):
    """From (real, estimated or None) remaining waits."""
    errors = [(abs(estimated - real), real) for real, estimated in estimates if estimated is not None]
    seconds, shares = [error for error, _ in errors], [error / real for error, real in errors]
    return table([f"Error of why's estimate, given in {len(errors)} of {len(estimates)} answers", "Median", "90th percentile"],
                 [[name, form.format(median(values)), form.format(quantiles(values, n=10, method="inclusive")[-1])]
                  for name, form, values in [("seconds", "{:.0f}", seconds), ("share of the remaining wait", "{:.0%}", shares)]])
