"""doctor judges the SPANK plugin by what sbatch does with it."""

import pytest
from doctoring import *

pytestmark = pytest.mark.usefixtures("usual_policy")
LINE = "optional spank_nodeslot.so"


def claims_arrive(**env):
    result = run("srun", "printenv", "SLURM_JOB_QOS", user="gha", env=github(PR, **env))
    return result.stdout.strip() == "ns-h100-pr"


@pytest.mark.parametrize("text, fix", [
    (f"{LINE}\r\n", "with LF line ends"),
    (f"{LINE.capitalize()}\n", "write `optional` in lower case at /etc/slurm/plugstack.conf:1"),
    (f"\ufeff{LINE}\n", "without a byte order mark"),
    ("Include more.conf\n", "write `include` in lower case"),
    ("optionl spank_nodeslot.so\n", f"make the line read `{LINE}`"),
])
def test_a_line_that_slurm_does_not_take(plugstack, text, fix):
    (plugstack.parent / "more.conf").write_text(LINE)
    plugstack.write_bytes(text.encode())
    assert not claims_arrive()
    assert fix in finding("spank-missing", status=1)
    assert fix in finding("spank-missing", "--preflight", status=1)


def test_crlf_after_an_option_does_no_harm(plugstack):
    plugstack.write_bytes(f"{LINE} score_env=SCORE\r\n".encode())
    assert claims_arrive()
    assert finding("spank", status=0) and finding("spank", "--preflight", status=0)


def test_a_plugin_that_loads_and_forwards_nothing(plugstack, tmp_path):
    idle = tmp_path / "spank_nodeslot.so"
    idle.write_bytes((ROOT / "plugins/spank_nodeslot.so").read_bytes().replace(b"NODESLOT_CLAIMS", b"NODESLOT_CLAIMZ"))
    plugstack.write_text(f"optional {idle}\n")
    assert "did not reach slurmctld" in finding("spank-claims", status=1)


def test_a_configless_host_gets_no_file_behind_a_wildcard(plugstack, slurm_conf):
    (plugstack.parent / "plugstack.d").mkdir()
    (plugstack.parent / "plugstack.d/nodeslot.conf").write_text(LINE)
    plugstack.write_text("include plugstack.d/*.conf\n")
    slurm_conf(SlurmctldParameters="enable_configless")
    assert "plugstack.conf:1 includes with `*`" in finding("spank-configless", status=0)

    def doctor_without_files():
        return run("unshare", "--mount", "sh", "-c", "mount -t tmpfs none /etc/slurm && nodeslot doctor",
                   env={"SLURM_CONF_SERVER": "127.0.0.1"}, check=False)

    result = doctor_without_files()
    assert result.returncode == 1 and "plugstack.conf itself" in result.stdout
    plugstack.write_text(LINE)
    restart_controller()
    assert doctor_without_files().returncode == 0
