"""Editing and withdrawing observations."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection

from app.database import Row
from app.kinds import kind_of
from app.observations import service, store
from app.observations.tables import revisions
from app.observers import profiles
from app.observers.erasure import ids as erased
from app.problems import Conflict
from app.programs import service as programs
from app.programs.service import Program
from app.reviews import service as reviews

CLAIM = ("value", "qualifier", "species")  # what a verdict is about
WHERE = ("event", "latitude", "longitude", "observed_at")


def edit(connection: Connection, program_id: int, id: str, body: Any, now: float) -> None:
    program = programs.lock(connection, program_id)
    row = service.find(connection, program, id)
    if row["withdrawn"]:
        raise Conflict(f"Observation {id!r} was withdrawn.")
    erased.refuse_if_personal(connection, row, body)
    revise(connection, program, row, kind_of(program).edit(connection, program, row, body, now), now)


def revise(connection: Connection, program: Program, row: Row, columns: Row, now: float) -> None:
    """Keep the old revision, and score the new one. A new claim needs a new verdict."""
    changed = {name: value for name, value in columns.items() if value != row[name]}
    if not changed:
        return
    keep_revision(connection, row, now)
    profiles.mark_stale(connection, {row["observer_key"], (row | changed)["observer_key"]})
    if changed.get("observed_at") is not None:
        changed["received_at"] = now  # a time is in the future only if it was when it arrived
    # Settling finds the observations at its new event or place, but cannot know the old one.
    left = kind_of(program).affected(connection, program, [row["key"]]) if changed.keys() & WHERE else set()
    row |= changed
    store.change(connection, program, [row], list(changed))
    others = store.load(connection, left - {row["key"]})
    store.rescore(connection, program, [other for other in others if not other["verdict"]], now)
    if row["verdict"] and changed.keys() & CLAIM:
        reviews.reopen_edited(connection, program, row, now)
    else:
        store.rescore(connection, program, [row], now)


def keep_revision(connection: Connection, row: Row, now: float) -> None:
    """Note what an observation holds, before an edit replaces it."""
    old = {"observation_key": row["key"], "observer_key": row["observer_key"], "replaced_at": now}
    content = {name: row[name] for name in store.SUBMITTED}
    connection.execute(revisions.insert().values(**old, content=content))


def withdraw(connection: Connection, program: Program, rows: Sequence[Row]) -> None:
    """The rows stay, so that a retry or an import cannot revive them. Needs the program's lock."""
    rows = [row | {"withdrawn": True, "flagged": False} for row in rows if not row["withdrawn"]]
    if rows:
        store.change(connection, program, rows, ["withdrawn", "flagged"])
        profiles.mark_stale(connection, {row["observer_key"] for row in rows})
