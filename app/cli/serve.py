"""`fieldcheck serve` and `fieldcheck worker`."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Annotated

import typer

from app.cli.common import open_database, say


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

    # Uvicorn raises the signal again once it has shut down. Leave by the way that cleans up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with ExitStack() as stack:
        if demo:
            from app.demo import fill

            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="fieldcheck-demo-"))
            os.environ["FIELDCHECK_DATABASE_URL"] = f"sqlite:///{folder}/demo.db"
            say("Filling the demo with simulated observations…")
            print(fill.fill(open_database(), f"http://{host}:{port}"), flush=True)
        open_database().engine.dispose()  # so that a refusal is one line, not a failed start
        if with_worker:
            stack.enter_context(_worker_process())
        say(f"Serving on http://{host}:{port}")
        uvicorn.run(
            "app.main:app", host=host, port=port, workers=workers, access_log=False, log_level="warning"
        )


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

    from app.settings import read_settings
    from app.worker import work

    work(open_database(), read_settings(), stop)
    os._exit(0)  # without waiting for a training's thread: the next worker starts it again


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
