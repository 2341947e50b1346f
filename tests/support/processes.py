"""Running `fieldcheck` as its users do."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

ADMIN_KEY = "admin-key-for-the-tests"
COMMAND = [sys.executable, "-m", "app.cli"]

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's /proc and prlimit")


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def eventually(check, seconds=180):
    """The first true result of `check`. The limit is generous: it is there to end a hang, not to time."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def environment(database_url, **settings):
    ours = {"database_url": database_url, "admin_key": ADMIN_KEY} | settings
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("FIELDCHECK_")}
    return inherited | {f"FIELDCHECK_{name.upper()}": str(value) for name, value in ours.items() if value}


def run_command(database_url, *arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, env=environment(database_url), capture_output=True, text=True, **options)


class Process:
    """A `fieldcheck` process in a group of its own, ended with its children when the block ends."""

    def __init__(self, database_url, *arguments, cwd=None, **settings):
        self._log = Path(tempfile.mkdtemp(prefix="fieldcheck-log-")) / "output"
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*COMMAND, *arguments],
                env=environment(database_url, **settings),
                cwd=cwd,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def __enter__(self):
        return self

    def __exit__(self, failure=None, *_):
        self.kill()
        if failure:
            print(self.output()[-5000:])
        self._log.unlink()
        self._log.parent.rmdir()

    def output(self):
        return self._log.read_text()

    def lines(self):
        """The structured log so far."""
        whole = self.output().split("\n")[:-1]
        return [json.loads(line) for line in whole if line.startswith("{")]

    def terminate(self):
        """SIGTERM, as a service manager sends it. Gives the exit code."""
        self.process.terminate()
        return self.process.wait(120)

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def children(self, word):
        """The ids of its child processes whose command holds this word. Linux only."""
        tasks = Path(f"/proc/{self.process.pid}/task")
        found = []
        with suppress(OSError):  # one may end meanwhile
            ids = [id for listed in tasks.glob("*/children") for id in listed.read_text().split()]
            found = [int(id) for id in ids if word in Path(f"/proc/{id}/cmdline").read_text()]
        return found

    def megabytes(self, field="VmHWM"):
        """By default, the most memory that it has held. Linux only."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) // 1024

    def open_files(self):
        """Linux only."""
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    def cap(self, name, amount=None):
        """Set one of its resource limits, or lift it. Linux only."""
        import resource

        which = getattr(resource, f"RLIMIT_{name}")
        most = resource.prlimit(self.process.pid, which)[1]
        resource.prlimit(self.process.pid, which, (most if amount is None else amount, most))


class Server(Process):
    def __init__(self, database_url, *arguments, port=None, **settings):
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        super().__init__(database_url, "serve", "--port", str(self.port), *arguments, **settings)
        self.client = httpx.Client(
            base_url=self.url, headers={"Authorization": f"Bearer {ADMIN_KEY}"}, timeout=60
        )

    def __enter__(self):
        try:
            eventually(self._answers)
        except BaseException:
            self.__exit__(True)
            raise
        return self

    def __exit__(self, *failure):
        self.client.close()
        super().__exit__(*failure)

    def _answers(self):
        assert self.process.poll() is None, self.output()
        with suppress(httpx.TransportError):
            return self.client.get("/health").is_success
