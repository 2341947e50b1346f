"""Bringing stored scores up to date after a new model or new context.

How far it has come is kept in the program's row, so any process can carry on after a crash.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa
import structlog
from sqlalchemy import Connection

from app.core.kind.protocol import kind_of
from app.core.observations import store
from app.core.observers import profiles
from app.core.programs import service as programs
from app.core.programs.service import Program
from app.storage.database import Database, fetch
from app.storage.tables.observations import QUEUED, observations

RESCORED_AT_ONCE = 100  # keeps the program's lock brief
CHANGES_AT_ONCE = 20_000  # the more at once, the fewer times a shared neighbour is scored
IDLE_SECONDS = 0.5
BUSY_REST = 3  # the least rest while observations are arriving

log = structlog.get_logger()


def settle(database: Database, program_id: int, rest: float = 0, stop: threading.Event | None = None) -> None:
    """One pass. After each transaction it rests for `rest` times as long as that took."""
    stop = stop or threading.Event()
    with database.read() as connection:
        program = programs.get(connection, program_id)
        affected, settled = _affected(connection, program)
        outdated = _outdated(connection, program)
    due, sequence = sorted(affected) + outdated, program.sequence
    for start in range(0, len(due), RESCORED_AT_ONCE):
        began = time.monotonic()
        before = sequence
        sequence = _rescore(database, program_id, due[start : start + RESCORED_AT_ONCE], affected)
        pause = max(rest, BUSY_REST) if sequence > before else rest
        if stop.wait(pause * (time.monotonic() - began)):
            return
        database.give_way()
    if settled > program.settled or program.queue_version != program.active_version:
        with database.write() as connection:
            latest = programs.lock(connection, program_id)
            settled = max(settled, latest.settled)
            programs.update(connection, latest, settled=settled, queue_version=program.active_version)


def keep_settling(database: Database, stop: threading.Event) -> None:
    """The API's background thread. It rests most of the time, so that answers come first."""
    while not stop.wait(IDLE_SECONDS):
        due = []
        with _surviving(stop), database.read() as connection:
            due = [program.id for program in programs.every(connection) if _is_due(connection, program)]
        for program_id in due:
            with _surviving(stop):  # one program's fault must not hold up the others
                settle(database, program_id, rest=9, stop=stop)


@contextmanager
def _surviving(stop: threading.Event) -> Iterator[None]:
    try:
        yield
    except Exception:
        log.exception("scores could not be brought up to date")
        stop.wait(5)


def _changed(program: Program) -> sa.Select:
    return (
        sa.select(observations.c.key, observations.c.touched, observations.c.history)
        .where(observations.c.program_id == program.id, observations.c.touched > program.settled)
        .order_by(observations.c.touched)
    )


def _is_due(connection: Connection, program: Program) -> bool:
    if program.queue_version != program.active_version:
        return True
    return program.sequence > program.settled and bool(fetch(connection, _changed(program).limit(1)))


def _affected(connection: Connection, program: Program) -> tuple[set[int], int]:
    """The observations whose context has changed, and the sequence that this covers."""
    changed = _changed(program).where(observations.c.touched <= program.sequence).limit(CHANGES_AT_ONCE)
    rows = fetch(connection, changed)
    live = [row["key"] for row in rows if not row["history"]]
    affected = kind_of(program).affected(connection, program, live) if live else set()
    return affected, rows[-1]["touched"] if rows else program.settled


def _outdated(connection: Connection, program: Program) -> list[int]:
    """The queue's items that another model scored, most valuable first."""
    if program.queue_version == program.active_version:
        return []
    outdated = sa.select(observations.c.key).where(
        observations.c.program_id == program.id,
        QUEUED,
        observations.c.model_version != program.active_version,
    )
    return list(connection.scalars(outdated.order_by(observations.c.rank.desc())))


def _rescore(database: Database, program_id: int, keys: list[int], affected: set[int]) -> int:
    """Gives the program's sequence."""
    with database.write() as connection:
        program = programs.lock(connection, program_id)
        rows = [
            row
            for row in store.load(connection, keys)
            if not (row["verdict"] or row["withdrawn"])
            # Another process may have brought it to the active model meanwhile.
            and (row["key"] in affected or row["model_version"] != program.active_version)
        ]
        profiles.bring_up_to_date(connection, program, {row["observer_key"] for row in rows})
        store.rescore(connection, program, rows, time.time())
    return program.sequence
