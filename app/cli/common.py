"""What the commands share. Imports here are light, or inside functions, so that `--help` is instant."""

import json
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from app.inference.common import Progress
    from app.storage.database import Database
    from app.storage.tables.programs import Program

QUIET_SECONDS = 10

ProgramName = Annotated[str | None, typer.Option("--program", help="The program. Left out, the default one.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def group(help: str) -> typer.Typer:
    return typer.Typer(help=help, no_args_is_help=True, rich_markup_mode=None)


def say(message: str) -> None:
    """Messages go to standard error, so that results can be piped."""
    print(message, file=sys.stderr, flush=True)


def open_database(as_admin: bool = True) -> "Database":
    from app.common import logs, memory
    from app.common.settings import read_settings
    from app.core.access import actions
    from app.core.training import startup

    logs.configure()
    memory.tune_interpreter()
    database = startup.open_database(read_settings().database_url)
    actions.actor.set(actions.Actor(None) if as_admin else None)
    return database


def open_program(name: str | None) -> tuple["Database", "Program"]:
    from app.core.programs import service

    database = open_database()
    with database.read() as connection:
        program = service.find(connection, name)
    if name is None:
        say(f"Program: {program.name}")
    return database, program


@contextmanager
def scratch_database() -> Iterator["Database"]:
    from app.common import logs, memory, scratch
    from app.core.training import startup

    logs.configure()
    memory.tune_interpreter()
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that the folder still goes
    with scratch.path("scratch.db") as path:
        database = startup.open_database(f"sqlite:///{path}")
        try:
            yield database
        finally:
            database.engine.dispose()


def write_out(parts: Iterable[str | bytes], path: Path | None = None) -> None:
    """To this file, or else to standard output. Text is UTF-8, whatever the terminal's encoding."""
    from app.common.problems import Refusal

    blocks = (part.encode() if isinstance(part, str) else part for part in parts)
    if path is None:
        sys.stdout.buffer.writelines(blocks)
        sys.stdout.buffer.flush()
        return
    try:
        # What fails halfway must not take the place of the last one.
        with tempfile.TemporaryFile(prefix="fieldcheck-") as whole:
            whole.writelines(blocks)
            whole.seek(0)
            with path.open("wb") as file:
                shutil.copyfileobj(whole, file)
    except OSError as error:
        raise Refusal(f"{path} could not be written: {error.strerror}.") from None


def print_json(result: Any) -> None:
    print(json.dumps(result, indent=2))


def print_table(rows: Sequence[dict[str, Any]], title: str | None = None) -> None:
    """The first row's keys are the headings."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(title=title and Text(title), box=box.SIMPLE_HEAD, title_justify="left")
    for name, value in (rows[0] if rows else {}).items():
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        table.add_column(
            Text(name.replace("_", " ")), justify="right" if is_number else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row.values()))
    Console(width=None if sys.stdout.isatty() else 160).print(table)


@contextmanager
def progress_bar() -> Iterator["Progress"]:
    from rich import console, progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
    )
    errors = console.Console(stderr=True)
    with progress.Progress(
        *columns, console=errors, transient=True, redirect_stdout=False, disable=not errors.is_terminal
    ) as bar:
        task = bar.add_task("", total=1)
        due = time.monotonic() + QUIET_SECONDS

        def show(done: float, step: str) -> None:
            nonlocal due
            bar.update(task, completed=done, description=step)
            if not errors.is_terminal and time.monotonic() > due:  # a log has no bar
                due = time.monotonic() + QUIET_SECONDS
                say(f"{step}: {done:.0%}")

        yield show


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return "" if value is None else str(value)
