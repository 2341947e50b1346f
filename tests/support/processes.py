"""Running `fieldcheck` as its users do."""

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

ADMIN_KEY = "admin-key-for-the-tests"
COMMAND = [sys.executable, "-m", "app.cli"]


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def eventually(check, seconds=90):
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

    def __exit__(self, *_):
        self.kill()
        print(self.output()[-5000:])
        self._log.unlink()
        self._log.parent.rmdir()

    def output(self):
        return self._log.read_text()

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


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
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.client.close()
        super().__exit__()

    def _answers(self):
        assert self.process.poll() is None, self.output()
        with suppress(httpx.TransportError):
            return self.client.get("/health").is_success
