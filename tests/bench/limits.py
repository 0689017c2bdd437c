"""The time and memory that it takes to refuse a policy past each limit."""

import os
import subprocess
import tempfile
from pathlib import Path

from harness import PROJECT
from measure import once

NODESLOT = Path(os.environ.get("NODESLOT_BUILD", PROJECT / "build")) / "bin/nodeslot"
ROOM = 250_000
INPUTS = {
    "a 200 MB file": "a: b\n" * 40_000_000,
    "nesting": "[" * ROOM,
    "alias expansion": "a0: &a0 [x]\n" + "".join(f"a{i}: &a{i} [*a{i - 1}, *a{i - 1}]\n" for i in range(1, 60)),
    "merge expansion": "a: &a {" + ",".join(f"k{i}: 1" for i in range(9000)) + "}\nb:\n" + "- <<: *a\n" * 18000,
    "values, within the size limit": "tiers: [" + "a," * (ROOM // 2) + "]",
    "unknown keys, within the size limit": "".join(f"k{i}:\n" for i in range(ROOM // 9)),
}
print("| Input | Seconds | Peak MB | Message |\n|---|--:|--:|---|")
for name, text in INPUTS.items():
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(text)
        file.flush()
        command = [NODESLOT, "check", "--policy", file.name]
        seconds, megabytes = once(command, status=1)
        message = subprocess.run(command, capture_output=True, text=True).stderr.split("\n")[0].split(file.name)[-1]
        print(f"| {name} | {seconds:.2f} | {megabytes:.0f} | {message[:70]} |")
