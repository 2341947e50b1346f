"""Editing observations."""

from typing import Annotated

import sqlalchemy as sa
from pydantic import BaseModel, Strict
from sqlalchemy import Connection

from app.access.apps import App
from app.database import Row
from app.kinds import kind_of
from app.observations import service, store
from app.observations.revisions import Revision, Stale, digest
from app.observations.tables import revisions
from app.observers import profiles
from app.observers.erasure import ids as erased
from app.problems import Conflict, validated
from app.programs import service as programs
from app.programs.service import Program
from app.reviews import service as reviews
from app.reviews.tables import edits_seen

CLAIM = ("value", "qualifier", "species")  # what a verdict is about
WHERE = ("event", "latitude", "longitude", "observed_at")


class _Seen(BaseModel):
    revision: Annotated[Revision, Strict()] | None


def edit(
    connection: Connection, program_id: int, id: str, body: Row, now: float, app: App | None = None
) -> None:
    program = programs.lock(connection, program_id)
    row = service.find(connection, program, id, app)
    seen = validated(_Seen, revision=body.get("revision")).revision
    mark = None if seen is None else digest(program, body)
    if seen is not None and seen != row["revision"]:
        if connection.scalar(sa.select(revisions.c.id).filter_by(observation_key=row["key"], digest=mark)):
            return
        raise Stale(f"observation {id!r}", seen, row["revision"])
    if row["withdrawn"]:
        raise Conflict(f"Observation {id!r} was withdrawn.")
    erased.refuse_if_personal(connection, row, body)
    fields = {name: value for name, value in body.items() if name != "revision"}
    _revise(
        connection, program, row, kind_of(program).edit(connection, program, row, fields, now, app), now, mark
    )


def _revise(
    connection: Connection, program: Program, row: Row, columns: Row, now: float, mark: str | None
) -> None:
    """Keep the old revision, and score the new one. A new claim needs a new verdict."""
    changed = {name: value for name, value in columns.items() if value != row[name]}
    if not changed:
        return
    profiles.mark_stale(connection, {row["observer_key"], (row | changed)["observer_key"]})
    if changed.get("observed_at") is not None:
        changed["received_at"] = now  # a time is in the future only if it was when it arrived
    # Settling finds the observations at its new event or place, but cannot know the old one.
    left = kind_of(program).affected(connection, program, [row["key"]]) if changed.keys() & WHERE else set()
    replace(connection, program, row, changed, now, mark)
    others = store.load(connection, left - {row["key"]})
    store.rescore(connection, program, [other for other in others if not other["verdict"]], now)
    if row["verdict"] and changed.keys() & CLAIM:
        reviews.reopen_edited(connection, program, row, now)
    else:
        store.rescore(connection, program, [row], now)


def replace(
    connection: Connection, program: Program, row: Row, columns: Row, now: float, mark: str | None = None
) -> None:
    """Write an edit's columns, and note what the observation held before."""
    old = {"observation_key": row["key"], "observer_key": row["observer_key"], "replaced_at": now}
    content = {name: row[name] for name in store.SUBMITTED}
    connection.execute(revisions.insert().values(**old, content=content, digest=mark))
    if any(columns.get(name, row[name]) != row[name] for name in CLAIM):
        columns = columns | {"edited": True}
        connection.execute(edits_seen.delete().filter_by(observation_key=row["key"]))
    row |= columns
    store.revise(connection, program, [row], list(columns))
