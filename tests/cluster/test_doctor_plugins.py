import shutil
import struct

import pytest
from doctoring import *

pytestmark = pytest.mark.usefixtures("usual_policy")
PLUGINS = ROOT / "plugins"


def copy_built_for(folder, step):
    """Copies of both plugins, whose Slurm version number is `step` higher."""
    major, minor, micro = map(int, run("sinfo", "-V").stdout.split()[-1].split("."))
    for plugin in PLUGINS.iterdir():
        symbols = [line.split() for line in run("nm", "-D", plugin, quiet=True).stdout.splitlines()]
        at = next(int(row[0], 16) for row in symbols if row[-1] == "plugin_version")
        data = bytearray(plugin.read_bytes())
        assert data[at:at + 4] == bytes([micro, minor, major, 0])
        struct.pack_into("<I", data, at, (major << 16 | minor << 8 | micro) + step)
        (folder / plugin.name).write_bytes(data)
    return folder


def test_job_submit_missing_twice_or_not_last(slurm_conf):
    slurm_conf(JobSubmitPlugins=None)
    assert "add nodeslot to JobSubmitPlugins" in finding("job-submit-missing", status=1)
    slurm_conf(JobSubmitPlugins="nodeslot,nodeslot")
    assert finding("job-submit-twice", status=0)
    slurm_conf(JobSubmitPlugins="nodeslot,logging")
    assert "logging runs after nodeslot" in finding("job-submit-order", status=0)


def test_spank_missing_twice_or_required(plugstack, tmp_path):
    plugstack.write_text("#optional spank_nodeslot.so\n")
    assert "add the line `optional spank_nodeslot.so`" in finding("spank-missing", status=1)
    run("nodeslot", "doctor", "--controller-only")
    plugstack.write_text("optional /nowhere/spank_nodeslot.so\n")
    assert "/nowhere/spank_nodeslot.so does not exist" in finding("spank-file", status=1)
    (tmp_path / "more.conf").write_text("\nrequired spank_nodeslot.so\n")
    plugstack.write_text(f"optional spank_nodeslot.so\ninclude {tmp_path}/*.conf\n")
    assert f"plugstack.conf:1 and {tmp_path}/more.conf:2" in finding("spank-twice", status=0)
    assert f"{tmp_path}/more.conf:2" in finding("spank-required", status=0)


def test_preflight_checks_a_build_before_it_is_installed(tmp_path):
    flags = ["--preflight", "--plugin-dir", tmp_path]
    assert "job_submit_nodeslot.so is not in" in finding("job-submit-file", *flags, status=1)
    copy_built_for(tmp_path, 0)
    assert "suits slurmctld" in finding("job-submit", *flags, status=0)
    copy_built_for(tmp_path, 1)
    assert "suits sbatch" in finding("spank", *flags, status=1)
    copy_built_for(tmp_path, 0x100)
    assert "is built for Slurm" in finding("spank-version", *flags, status=1)
    (tmp_path / "spank_nodeslot.so").write_text("not a library")
    assert "cannot be loaded" in finding("spank-file", *flags, status=1)


def test_preflight_foretells_that_slurmctld_will_not_start(tmp_path, stopped):
    good = Path(shutil.copytree(PLUGINS, tmp_path / "good"))
    with stopped("slurmctld"):
        shutil.copy(copy_built_for(tmp_path, 1) / "job_submit_nodeslot.so", PLUGINS)
        try:
            assert "slurmctld will not start" in finding("job-submit-version", "--preflight", status=1)
            assert run("slurmctld", "-D", user="slurm", check=False, timeout=45).returncode != 0
        finally:
            shutil.copy(good / "job_submit_nodeslot.so", PLUGINS)
        run("nodeslot", "doctor", "--preflight")
