"""Starting servers on loopback, and loading them with wrk."""

import itertools
import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.support.processes import ADMIN_KEY, eventually, free_port

OBSERVERS = 10_000
_seeds = itertools.count(1)


def wrk(url, connections, seconds, placed=False, pause=0):
    """Requests a second, and the median and 99th percentile in ms. Any failed request is an error."""
    options = f"--threads 1 --connections {connections} --duration {seconds}s --timeout 30s".split()
    headers = ["-H", f"Authorization: Bearer {ADMIN_KEY}", "-H", "Content-Type: application/json"]
    script = ["--script", Path(__file__).with_name("score.lua"), url, "--"]
    arguments = map(str, (OBSERVERS, int(placed), pause, next(_seeds)))
    output = subprocess.check_output(["wrk", *options, *headers, *script, *arguments], text=True)
    result = json.loads(output.splitlines()[-1])
    assert not result["failed"], output
    return result


@contextmanager
def peer(module, variant, database_url=""):
    port = free_port()
    command = [sys.executable, "-m", f"benchmarks.service.{module}", str(variant), str(port), database_url]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(command, start_new_session=True, **quiet)

    def answers():
        assert process.poll() is None, f"{command} has ended"
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/health").is_success

    try:
        eventually(answers)
        yield f"http://127.0.0.1:{port}"
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
