"""Starting servers on loopback, and loading them with wrk."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import orjson
import sqlalchemy as sa

from app.core.programs import service as programs
from app.core.training.startup import open_database
from app.storage.tables.observations import observations
from benchmarks.simulated.network import Network
from tests.support.processes import ADMIN_KEY, eventually, free_port

MOST_A_SECOND = 4_000  # at a higher rate, bodies would come round again


class Feed:
    """The readings that follow a filled database's history, each sent once."""

    def __init__(self, url, count, sites):
        self.database, self.sent = open_database(url), count
        with self.database.read() as connection:
            first = connection.scalar(
                sa.select(observations.c.observed_at).order_by(observations.c.key).limit(1)
            )
        self.network = Network(count, sites, first)

    def take(self, count):
        self.sent += count
        return self.network.bodies(self.sent - count, self.sent)

    def wrk(self, url, connections, seconds, pause=0, ours=True):
        """With `ours`, also the seconds until all was rescored, and the rate with those counted in."""
        bodies = self.network.bodies(self.sent, self.sent + seconds * min(MOST_A_SECOND, 400 * connections))
        result = wrk(url, bodies, connections, seconds, pause)
        if ours:
            assert result["count"] + connections < len(bodies), "there are too few readings left"
            self.sent += result["count"] + connections + 1
            result["lag"] = rescored(self.database) if not pause else 0
        return result | {"sustained": result["count"] / (seconds + result.get("lag", 0))}


def rescored(database, program_id=1):
    """The seconds until all that has arrived so far has been followed."""

    def program():
        with database.read() as connection:
            return programs.get(connection, program_id)

    began, until = time.perf_counter(), program().sequence
    eventually(lambda: program().rescored_sequence >= until, 600)
    return time.perf_counter() - began


def wrk(url, bodies, connections, seconds, pause=0):
    """The count and rate, and the median and 99th percentile in ms. Any failed request is an error."""
    options = f"--threads 1 --connections {connections} --duration {seconds}s --timeout 30s".split()
    headers = ["-H", f"Authorization: Bearer {ADMIN_KEY}", "-H", "Content-Type: application/json"]
    with tempfile.NamedTemporaryFile() as file:
        file.write(b"\n".join(map(orjson.dumps, bodies)))
        file.flush()
        script = ["--script", Path(__file__).with_name("score.lua"), url, "--", file.name, str(pause)]
        output = subprocess.check_output(["wrk", *options, *headers, *script], text=True)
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
