"""A PostgreSQL server of the tests' own, and fresh databases on it."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg

from tests.support.processes import free_port

# PostgreSQL refuses to run as root.
USER = "postgres" if hasattr(os, "geteuid") and os.geteuid() == 0 else None


def programs_folder():
    """Where `initdb` is, or None. Debian keeps it off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


class Cluster:
    def __init__(self, durable=True):
        self._options = "" if durable else "-c fsync=off -c full_page_writes=off"

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="fieldcheck-postgres-"))
        if USER:
            shutil.chown(self.folder, USER)
        self.port = free_port()
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"
        self._run("initdb", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        options = f"-p {self.port} -k {self.folder} -c max_connections=200 {self._options}"
        self._run("pg_ctl", "start", "--wait", "-o", options, "-l", self.folder / "log")

    def stop(self, mode="immediate"):
        self._run("pg_ctl", "stop", "--mode", mode)

    @contextmanager
    def paused(self):
        """Its processes stand still, while their sockets stay open. Linux only."""
        first = int((self.folder / "data" / "postmaster.pid").read_text().split()[0])
        os.kill(first, signal.SIGSTOP)
        every = [first, *map(int, Path(f"/proc/{first}/task/{first}/children").read_text().split())]

        def tell(number):
            for id in every:
                with suppress(ProcessLookupError):
                    os.kill(id, number)

        try:
            tell(signal.SIGSTOP)
            yield
        finally:
            tell(signal.SIGCONT)

    def _run(self, program, *arguments):
        command = [programs_folder() / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=USER, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def new_database(server_url, template_url=None):
    name = f"fieldcheck_test_{secrets.token_hex(6)}"
    template = f"TEMPLATE {template_url.rpartition('/')[2]}" if template_url else ""
    with psycopg.connect(server_url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} {template}")
    try:
        yield f"{server_url.rpartition('/')[0]}/{name}"
    finally:
        with psycopg.connect(server_url, autocommit=True) as connection:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")
