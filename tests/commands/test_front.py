"""bin/nodeslot on a host whose Slurm has moved on. Scripts stand in for sinfo and for the builds."""

import json
import os
import shutil

import pytest


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


@pytest.fixture
def front(cli, tmp_path):
    """front(slurm, words...) runs it under that version of Slurm."""
    for release in ("22.05", "24.11"):
        script(tmp_path / f"lib/nodeslot/{release}/nodeslot-{release}", f'echo {release} "$@"')
    script(tmp_path / "lib/nodeslot/26.05/nodeslot-26.05", "echo libslurm.so.45: no such file >&2; exit 127")
    (tmp_path / "bin").mkdir()
    shutil.copy(shutil.which("nodeslot"), tmp_path / "bin")

    def run(slurm, *words, status=0):
        script(tmp_path / "bin/sinfo", f"echo slurm-wlm {slurm}" if slurm else "exit 1")
        env = {"PATH": f"{tmp_path}/bin", "SLURM_CONF": f"{tmp_path}/slurm.conf"}
        return cli(tmp_path / "bin/nodeslot", *words, env=env, status=status)

    return run


def test_it_runs_the_build_for_the_installed_release(front):
    assert front("22.05.11", "why", "a b").stdout == "22.05 why a b\n"
    assert front("24.11.0-0rc1", "status").stdout == "24.11 status\n"


def test_what_needs_no_cluster_takes_the_newest_build_that_starts(front):
    for words in (["check"], ["--version"], ["status", "--help"], ["simulate", "--trace", "a.csv"]):
        assert front("25.05.1", *words).stdout.startswith("24.11 ")
    assert front(None, "status").stdout == "24.11 status\n"
    assert "built for Slurm 25.05" in front("25.05.1", "simulate", "--since=1d", status=1).stderr


@pytest.mark.parametrize("slurm, cause", [("25.05.1", "does not exist"), ("26.05.1", "libslurm.so.45")])
def test_with_no_working_build_doctor_names_the_fix(front, slurm, cause):
    report = json.loads(front(slurm, "doctor", "--format", "json", status=1).stdout)
    [finding] = report["findings"]
    assert not report["ok"] and cause in finding["message"] and f"built for Slurm {slurm[:5]}" in finding["mend"]
    assert finding["mend"] in front(slurm, "doctor", "--preflight", status=1).stdout


def test_with_no_build_disable_reads_slurm_conf_by_itself(front, tmp_path):
    state = tmp_path / "saved state/nodeslot"
    state.mkdir(parents=True)
    (state / "active.json").write_text("{}")
    (tmp_path / "slurm.conf").write_text("ClusterName=Big\n#StateSaveLocation=/nowhere\ninclude %c.conf  # the rest\n")
    (tmp_path / "big.conf").write_bytes(f'SlurmUser={os.getuid()} \\\r\n statesavelocation = "{state.parent}"\r\n'.encode())
    assert "Disabled" in front("25.05.1", "disable").stdout
    assert (state / "disabled").exists() and not (state / "active.json").exists()
