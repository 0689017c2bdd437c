"""Adds to the sandbox's own passwd and group files."""

from harness import *


def add_group(name, gid, members=()):
    path = ROOT / "host/group"
    lines = [line for line in path.read_text().splitlines() if not line.startswith(name + ":")]
    path.write_text("\n".join([*lines, f"{name}:x:{gid}:{','.join(members)}"]) + "\n")


def add_user(name, uid, gid=None):
    add_group(name, uid)
    with (ROOT / "host/passwd").open("a") as passwd:
        passwd.write(f"{name}:x:{uid}:{gid or uid}::{home(name)}:/bin/bash\n")
    run("install", "-d", "-o", uid, home(name))
