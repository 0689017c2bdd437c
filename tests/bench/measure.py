import subprocess
import time


def once(command, status=0):
    """Seconds and peak MB. GNU time, since a child of this process would inherit its peak."""
    start = time.perf_counter()
    result = subprocess.run(["/usr/bin/time", "-f", "%M", *command], stdout=subprocess.DEVNULL,
                            stderr=subprocess.PIPE, text=True)
    assert result.returncode == status, result.stderr
    return time.perf_counter() - start, int(result.stderr.split()[-1]) / 1024
