"""nodeslot-ci matrix on InferenceX's rows, and on ten times as many."""

import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from statistics import median

from harness import PROJECT
from measure import once

DATA = Path(os.environ.get("NODESLOT_DATA", PROJECT.parent / "shared/data"))
ROWS = DATA / "inferencex/matrix.jsonl"
if not ROWS.exists():
    print(f"Skipped: no outside data at {DATA}; set NODESLOT_DATA.")
    sys.exit()

COMMAND = [Path(os.environ.get("NODESLOT_BUILD", PROJECT / "build")) / "bin/nodeslot-ci", "matrix",
           "--runners", DATA / "inferencex/runners.yaml", "--priority-policy", DATA / "inferencex/ci-priority.yaml",
           "--recipes", DATA / "inferencex/recipes", "--recipes", DATA / "srt-slurm/recipes"]
with tempfile.NamedTemporaryFile() as tenfold:
    tenfold.write(ROWS.read_bytes() * 10)
    tenfold.flush()
    rounds = [[once([*COMMAND, file]) for file in (ROWS, tenfold.name)] for _ in range(9)]
    trace = subprocess.run(["strace", "-f", "-e", "openat", *COMMAND, tenfold.name], capture_output=True, text=True).stderr
small, large = (median(each[index][0] for each in rounds) for index in (0, 1))
opened = Counter(re.findall(r'"([^"]*/recipes/[^"]*)"', trace))
print(f"All rows: {small:.2f} s and {max(each[0][1] for each in rounds):.0f} MB. Ten times the rows: {large / small:.1f} "
      f"times as long. {len(opened)} recipes, each opened at most {max(opened.values())} time(s).")
