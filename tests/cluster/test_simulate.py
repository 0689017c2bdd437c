import csv
import json

from harness import *


def test_the_clusters_history_is_replayed(tmp_path):
    content = policy(pool={"mode": "observe"})
    content["pools"] = {"replayed": content["pools"]["h100"]}
    apply(content)
    (tmp_path / "policy.json").write_text(json.dumps(content))
    env = github(PR, GITHUB_RUN_ID="77")
    ids = [sbatch("-N5", "--exclusive", "--wrap", "sleep 2", env=env) for _ in range(2)]

    def ended_in_slurmdbd():
        rows = run("sacct", "-anPX", "-S", "now-3600", "-o", "JobIDRaw,State,AdminComment", quiet=True).stdout.splitlines()
        return all(any(row.startswith(f"{each}|COMPLETED|") and "replayed" in row for row in rows) for each in ids)

    wait_for(ended_in_slurmdbd)

    output = nodeslot_json("simulate", "--since=1h", f"--policy={tmp_path}/policy.json", f"--jobs={tmp_path}/jobs.csv", user="root")
    first, second = csv.DictReader((tmp_path / "jobs.csv").open())
    assert (output["jobs"], output["results"][0]["runs"]) == (2, 1)
    assert (first["nodes"], first["tier"], first["start"]) == ("5", "pr", first["submit"]) and int(first["seconds"]) >= 2
    # They ran side by side, which the cap would not have allowed.
    assert int(second["start"]) == int(first["start"]) + int(first["seconds"])
