"""What one command costs. Linux only."""

import os
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from tests.support.processes import COMMAND, environment


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: int  # at its peak


def measure(url, *arguments, stdout=subprocess.DEVNULL, cwd=None):
    """Memory is read from /proc, since a child's own peak would count this process's at the fork."""
    began, peak, command = time.monotonic(), 0, [*COMMAND, *map(str, arguments)]
    options = {"env": environment(url), "cwd": cwd, "stdout": stdout, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **options) as process:
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            status = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2]
            peak = int(status.split()[0]) // 1024 if status else peak
            time.sleep(0.01)
    assert ended[1] == 0, command
    return Cost(time.monotonic() - began, ended[2].ru_utime + ended[2].ru_stime, peak)
