"""Describing and listing observers."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from app.database import Row, among, fetch, fetch_among
from app.fields import page_of, read_cursor
from app.observations.tables import observations
from app.observers import profiles
from app.observers.roster import Roster
from app.observers.tables import observers
from app.problems import NotFound
from app.programs import service as programs
from app.programs.service import Program
from app.training import versions

_COUNTED = {
    "observations": sa.true(),
    "flagged": observations.c.flagged,
    "reviewed": observations.c.verdict.is_not(None),
    "verified": observations.c.verdict.in_(["correct", "corrected"]),
    "errors": observations.c.verdict.in_(["corrected", "rejected"]),
}
_COUNTS = (
    sa.select(observations.c.observer_key, *(sa.func.count().filter(c).label(n) for n, c in _COUNTED.items()))
    .where(among(observations.c.observer_key), ~observations.c.withdrawn)
    .group_by(observations.c.observer_key)
)


def find(connection: Connection, program: Program, id: str) -> Row:
    for row in fetch(
        connection, observers.select().where(observers.c.program_id == program.id, observers.c.id == id)
    ):
        return row
    raise NotFound(f"There is no observer {id!r}.")


def describe(
    connection: Connection,
    program_id: int,
    described: Mapping[str, Mapping[str, str | None]],
    replace: bool = True,
) -> None:
    """Set these observers' characteristics, creating those who are new."""
    roster = Roster(connection, programs.lock(connection, program_id), described, now=0)
    for id, characteristics in described.items():
        roster.meet(id, characteristics, replace)
    roster.save()


def get(connection: Connection, program: Program, id: str) -> Row:
    return views(connection, program, [find(connection, program, id)])[0]


def search(
    connection: Connection, program: Program, text: str | None, limit: int, cursor: str | None = None
) -> dict[str, Any]:
    query = observers.select().where(observers.c.program_id == program.id, ~observers.c.erased)
    if text:
        query = query.where(observers.c.id.icontains(text, autoescape=True))
    if cursor:
        query = query.where(observers.c.key > read_cursor(cursor))
    page = page_of(fetch(connection, query.order_by(observers.c.key).limit(limit + 1)), limit, "key")
    return page | {"items": views(connection, program, page["items"])}


def views(connection: Connection, program: Program, people: Sequence[Row]) -> list[Row]:
    if not people:
        return []
    found = fetch_among(connection, _COUNTS, [observer["key"] for observer in people])
    counts = {row.pop("observer_key"): row for row in found}
    model = versions.active(connection, program)
    judged = model.describe_observers(profiles.of(connection, program, people))
    return [
        {
            "id": observer["id"],
            "characteristics": observer["characteristics"],
            "counts": counts.get(observer["key"], dict.fromkeys(_COUNTED, 0)),
            "model_version": program.active_version,
            **judgement,
        }
        for observer, judgement in zip(people, judged, strict=True)
    ]
