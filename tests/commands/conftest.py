"""The commands that need no cluster, run as users run them."""

import os
import subprocess
from pathlib import Path

import pytest


@pytest.fixture
def cli():
    def run(*args, env=None, stdin="", status=0):
        result = subprocess.run(
            [str(arg) for arg in args], env={"PATH": os.environ["PATH"], **(env or {})},
            input=stdin, capture_output=True, text=True, timeout=60,
        )
        assert result.returncode == status, result.stderr
        return result

    return run


@pytest.fixture
def data():
    """Other projects' real files, which are not part of this one."""
    folder = Path(os.environ.get("NODESLOT_DATA", Path(__file__).resolve().parents[3] / "shared/data"))
    if not folder.exists():
        pytest.skip(f"no outside data at {folder}; set NODESLOT_DATA")
    return folder
