"""A real sshd on the sandbox's loopback, with no setting made for nodeslot."""

import shutil

import pytest
from harness import *


@pytest.fixture(scope="module")
def login():
    """The words with which the user gha reaches it."""
    if not shutil.which("sshd"):
        pytest.skip("sshd is not installed; run tools/install-packages cluster-test")
    folder = ROOT / "ssh"
    folder.mkdir()
    Path("/run/sshd").mkdir()
    with open("/etc/passwd", "a") as passwd:  # the sandbox's own
        passwd.write("sshd:x:901:65534::/run/sshd:/bin/false\n")
    for key in ("host", "user key"):
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key)
    shutil.chown(folder / "user key", "gha")
    (folder / "known_hosts").write_text("[127.0.0.1]:2222 " + (folder / "host.pub").read_text())
    (folder / "config").write_text(f'ListenAddress 127.0.0.1:2222\nHostKey {folder}/host\nPidFile none\nStrictModes no\n'
                                   f'AuthorizedKeysFile "{folder}/user key.pub"\n'
                                   f'SetEnv PATH={os.environ["PATH"]} TMPDIR={ROOT}/tmp\n')
    with open(folder / "log", "w") as log:
        server = spawn(shutil.which("sshd"), "-De", "-f", folder / "config", log=log)
    wait_for(lambda: "Server listening" in (folder / "log").read_text())
    yield ["-F", "none", "-p", "2222", "-i", f"{folder}/user key", f"-oUserKnownHostsFile={folder}/known_hosts", "-oBatchMode=yes",
           "gha@127.0.0.1"]
    server.terminate()
    server.wait()
