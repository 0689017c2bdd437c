"""The table in docs/architecture.md of what each folder may include."""

import re
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[2]
BASE = {"common/base"}
POLICY = BASE | {"common/claims", "common/policy"}
SCHEDULER = POLICY | {"scheduler"}
FACTS = SCHEDULER | {"cli/facts"}
# The first folder that holds a file decides.
MAY_USE = {
    "common/base": BASE,
    "common/host": {"common/host"},
    "common/claims": BASE | {"common/claims"},
    "common/policy": POLICY,
    "common/io": BASE | {"common/io"},
    "scheduler": SCHEDULER,
    "simulator": SCHEDULER | {"simulator"},
    "cli/facts": FACTS,
    "cli/slurm": FACTS | {"common/io", "cli/slurm"},
    "cli/provision": FACTS | {"common/io", "cli/provision"},
    "cli": FACTS | {"simulator", "common/io", "cli/slurm", "cli/provision", "cli", "common/host"},
    "front": BASE | {"common/claims", "common/io", "cli/slurm", "cli", "front"},
    "workflow": BASE | {"common/claims", "common/io", "workflow"},
    "spank_nodeslot": BASE | {"common/claims", "common/host", "spank_nodeslot"},
    "job_submit_nodeslot": POLICY | {"common/host", "job_submit_nodeslot"},
}
LIBRARY_USERS = {
    "slurm/": {"cli/slurm", "spank_nodeslot", "job_submit_nodeslot"},
    "yaml-cpp/": {"common/io"},
    "CLI/": {"common/io", "cli", "front", "workflow"},
}
IO_AND_CLOCKS = re.compile(r"(chrono|ctime|time\.h|c?stdio.*|[if]stream|iostream|filesystem|unistd\.h|thread|sys/.*|common/base/files\.hpp)$")


def row_of(path):
    return next((folder for folder in MAY_USE if path.startswith(folder + "/")), None)


def is_allowed(path, header):
    row = row_of(path)
    if row in ("scheduler", "simulator") and IO_AND_CLOCKS.match(header):
        return False
    if ".." in header or (PROJECT / path).with_name(Path(header).name).exists() and "/" not in header:
        return False
    if (PROJECT / header).is_file():
        return row_of(header) in MAY_USE[row]
    return all(row in users for prefix, users in LIBRARY_USERS.items() if header.startswith(prefix))


def test_every_include_is_allowed():
    tops = {folder.split("/")[0] for folder in MAY_USE}
    sources = [str(path.relative_to(PROJECT)) for top in tops for path in (PROJECT / top).rglob("*.[ch]*")]
    assert len(sources) > 100 and [path for path in sources if row_of(path) is None] == []
    includes = [(path, header) for path in sources
                for header in re.findall(r'^#\s*include\s*["<](.*)[">]', (PROJECT / path).read_text(), re.M)]
    assert [pair for pair in includes if not is_allowed(*pair)] == []


@pytest.mark.parametrize("path, header", [
    ("common/policy/decision.cpp", "common/io/yaml.hpp"),
    ("cli/provision/changes.cpp", "cli/slurm/sacctmgr.hpp"),
    ("cli/slurm/sacctmgr.cpp", "../provision/changes.hpp"),
    ("workflow/matrix.cpp", "common/policy/policy.hpp"),
    ("scheduler/layout.cpp", "chrono"),
    ("scheduler/layout.cpp", "slurm/slurm.h"),
])
def test_the_table_refuses(path, header):
    assert not is_allowed(path, header)
