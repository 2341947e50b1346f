"""`fieldcheck serve` and `fieldcheck worker`."""

import errno
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.cli.common import open_database, say

if TYPE_CHECKING:
    from fastapi import FastAPI

OPEN_FILES = 10_240
FINISH_SECONDS = 25  # after SIGTERM, for what was accepted


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
    demo: Annotated[
        bool, typer.Option("--demo", help="Use a temporary database of simulated programs.")
    ] = False,
    with_worker: Annotated[bool, typer.Option("--worker/--no-worker", help="Run the worker too.")] = True,
    workers: Annotated[int, typer.Option(min=1, help="How many processes answer requests.")] = 1,
) -> None:
    """Serve the API and the pages."""
    import uvicorn

    _check_address(host, port)
    _allow_connections()
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    # Uvicorn raises the signal again once it has shut down. Leave by the way that cleans up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with ExitStack() as stack:
        if demo:
            from app.demo import fill

            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="fieldcheck-demo-"))
            os.environ["FIELDCHECK_DATABASE_URL"] = f"sqlite:///{folder}/demo.db"
            say("Filling the demo with simulated observations…")
            print(fill.fill(open_database(as_admin=False), url), flush=True)
        open_database(as_admin=False).engine.dispose()  # so that a refusal is one line, not a failed start
        if workers > 1:
            # In memory where we can: on a full disk, writing to a mapped file ends the process.
            memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
            counts = tempfile.TemporaryDirectory(prefix="fieldcheck-metrics-", dir=memory)
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(counts)
        if with_worker:
            stack.enter_context(_worker_process())
        say(f"Serving on {url}")
        uvicorn.run(
            "app.cli.serve:application",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            http="app.api.protocol:Protocol",
            ws="none",
            log_config=None,
            server_header=False,
            timeout_keep_alive=75,  # longer than a proxy's, or it could reuse a connection as we close it
            timeout_graceful_shutdown=FINISH_SECONDS,
            timeout_worker_healthcheck=60,  # a process that is only busy must not be killed
        )


def application() -> "FastAPI":
    """Called in each process that answers requests."""
    from multiprocessing import parent_process

    from app.main import app

    def follow(parent: Any) -> None:
        parent.join()  # left behind by a `kill -9`, we would keep the port from the next start
        signal.raise_signal(signal.SIGTERM)

    if parent := parent_process():
        threading.Thread(target=follow, args=(parent,), daemon=True).start()
    return app


def worker(child: Annotated[bool, typer.Option(hidden=True)] = False) -> None:
    """Run the background worker alone. Workers on one machine each need their own FIELDCHECK_WORKER_NAME."""
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())

    def follow_parent() -> None:
        os.read(0, 1)  # the pipe closes when `serve` ends, however it ends
        stop.set()

    if child:
        threading.Thread(target=follow_parent, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(5)  # answers come before trainings

    from app.common.settings import read_settings
    from app.worker import work

    def leave_soon() -> None:
        stop.wait()
        time.sleep(5)  # DBOS waits for as long as its database is away
        os._exit(0)

    threading.Thread(target=leave_soon, daemon=True).start()
    work(open_database(as_admin=False), read_settings(), stop)
    os._exit(0)  # without waiting for a training's thread: the next worker starts it again


def _allow_connections() -> None:
    """The usual limit of 1,024 open files would drop connections, and the database's files, before ours."""
    if sys.platform != "win32":
        import resource

        now, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= now < OPEN_FILES:
            wanted = OPEN_FILES if most == resource.RLIM_INFINITY else min(most, OPEN_FILES)
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))


def _check_address(host: str, port: int) -> None:
    from app.common.problems import Refusal

    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise Refusal(
                f"Port {port} is taken. Stop what uses it, or choose another with --port."
            ) from None
        raise Refusal(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None


@contextmanager
def _worker_process() -> Iterator[None]:
    """Keep a worker running, and start another if it dies."""
    stop = threading.Event()

    def supervise() -> None:
        while not stop.wait(1):
            command = [sys.executable, "-P", "-m", "app.cli", "worker", "--child"]
            with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
                while process.poll() is None and not stop.wait(0.5):
                    pass

    supervisor = threading.Thread(target=supervise, daemon=True)
    supervisor.start()
    try:
        yield
    finally:
        stop.set()
        supervisor.join(10)
