"""The record of trainings: queued, running, and how they ended."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.fields import time_of
from app.common.problems import NotFound
from app.core.access import actions
from app.core.programs import service as programs
from app.storage.database import Row, fetch
from app.storage.paging import fetch_page
from app.storage.tables import ids
from app.storage.tables.programs import Program
from app.storage.tables.training import UNFINISHED, trainings

SILENT_SECONDS = 20  # with no heartbeat for this long, a training's worker counts as dead
ATTEMPTS = 3

_TIMES = ("created_at", "started_at", "finished_at")
_SHOWN = sa.select(
    *trainings.c["id", "status", "cause", "progress", "step", "model_version", "activated", "reason"],
    *trainings.c["comparison", *_TIMES],
)


def request(connection: Connection, program_id: int, cause: str, now: float) -> Row:
    """Queue a training. One that is already waiting serves for this request too."""
    program = programs.lock(connection, program_id)
    insert = trainings.insert().values(
        program_id=program_id,
        cause=cause,
        status="queued",
        created_at=now,
        **ids.fresh(connection, trainings),
    )
    waiting = _unfinished(connection, program_id).get("queued")
    id = waiting["id"] if waiting else connection.execute(insert.returning(trainings.c.id)).scalar_one()
    if cause in ("request", "command"):
        actions.record(connection, program.name, "training requested", id=id)
    return get(connection, program, id)


def request_if_new_data(connection: Connection, program_id: int, now: float) -> None:
    program = programs.lock(connection, program_id)
    seen = connection.scalar(
        sa.select(sa.func.max(trainings.c.sequence)).where(trainings.c.program_id == program_id)
    )
    if program.sequence > (seen or 0):
        request(connection, program_id, "schedule", now)


def ready(connection: Connection, now: float) -> list[Row]:
    """The trainings that a worker should start: each program's abandoned one, or else its queued one."""
    first: dict[int, Row] = {}
    for training in fetch(connection, trainings.select().where(UNFINISHED).order_by(trainings.c.id)):
        first.setdefault(training["program_id"], training)
    return [one for one in first.values() if one["status"] == "queued" or _abandoned(one, now)]


def start(connection: Connection, id: int, attempt: int, now: float) -> Row | None:
    """Begin the attempt after this one, unless someone else has or the program is busy."""
    if (program_id := program_of(connection, id)) is None:  # its program was deleted
        return None
    program = programs.lock(connection, program_id)
    unfinished = _unfinished(connection, program_id)
    training = unfinished.get("running") or unfinished.get("queued")
    if training is None or (training["id"], training["attempt"]) != (id, attempt):
        return None
    if attempt >= ATTEMPTS:
        reason = f"Its worker stopped {ATTEMPTS} times before it could finish. It may be short of memory."
        finish(connection, training, now, status="failed", reason=reason)
        return None
    begun = {"status": "running", "attempt": attempt + 1, "sequence": program.sequence, "progress": 0}
    _update(connection, id, **begun, started_at=now, heartbeat_at=now)
    return training | begun


def report(connection: Connection, training: Row, **columns: Any) -> bool:
    """Write to a training, unless a later attempt has taken it over."""
    this = trainings.update().where(trainings.c.id == training["id"], UNFINISHED)
    return bool(
        connection.execute(this.where(trainings.c.attempt == training["attempt"]).values(columns)).rowcount
    )


def finish(connection: Connection, training: Row, now: float, **outcome: Any) -> bool:
    return report(
        connection, training, **{"activated": False} | outcome, progress=1, step=None, finished_at=now
    )


def get(connection: Connection, program: Program, id: int) -> Row:
    for row in fetch(connection, _SHOWN.where(trainings.c.id == id, trainings.c.program_id == program.id)):
        return _view(program, row)
    raise NotFound(f"Program {program.name!r} has no training {id}.")


def has_started_since(connection: Connection, program: Program, time: float) -> bool:
    started = sa.exists().where(trainings.c.program_id == program.id, trainings.c.started_at >= time)
    return bool(connection.scalar(sa.select(started)))


def is_running(connection: Connection, program: Program) -> bool:
    return "running" in _unfinished(connection, program.id)


def program_of(connection: Connection, id: int) -> int | None:
    return connection.scalar(sa.select(trainings.c.program_id).where(trainings.c.id == id))


def search(connection: Connection, program: Program, limit: int, cursor: str | None = None) -> dict[str, Any]:
    """Newest first."""
    query = _SHOWN.where(trainings.c.program_id == program.id)
    return fetch_page(connection, query, trainings.c.id, limit, cursor, lambda row: _view(program, row))


def _unfinished(connection: Connection, program_id: int) -> dict[str, Row]:
    rows = fetch(connection, trainings.select().where(trainings.c.program_id == program_id, UNFINISHED))
    return {row["status"]: row for row in rows}


def _abandoned(training: Row, now: float) -> bool:
    return training["heartbeat_at"] < now - SILENT_SECONDS


def _update(connection: Connection, id: int, **columns: Any) -> None:
    connection.execute(trainings.update().where(trainings.c.id == id).values(columns))


def _view(program: Program, row: Row) -> Row:
    return row | {name: time_of(row[name], program.zone) for name in _TIMES}
