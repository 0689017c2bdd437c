import pytest
from doctoring import *

pytestmark = pytest.mark.usefixtures("usual_policy")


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
