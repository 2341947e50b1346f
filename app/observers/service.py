"""Describing and listing observers."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from app.access.apps import App
from app.database import Row, among, fetch, fetch_among
from app.observations.tables import observations
from app.observers import mix_ups, profiles
from app.observers.roster import Roster, characteristics_for
from app.observers.tables import observers
from app.paging import fetch_page
from app.problems import NotFound
from app.programs import service as programs
from app.programs.service import Program
from app.reviews.errors import JUDGED, counts_of, was_wrong
from app.training import versions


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
    app: App | None = None,
) -> None:
    """Set these observers' characteristics, creating those who are new."""
    roster = Roster(connection, programs.lock(connection, program_id), described, now=0)
    for id, characteristics in described.items():
        roster.meet(id, characteristics, app, replace)
    roster.save()


def get(connection: Connection, program: Program, id: str, app: App | None = None) -> Row:
    """An app sees its own part of them, and the model's view only of someone who has sent through it."""
    observer = find(connection, program, id)
    if app is None:
        return views(connection, program, [observer])[0]
    own = {"characteristics": characteristics_for(app, observer)}
    sent = sa.exists().where(
        observations.c.observer_key == observer["key"], observations.c.app_id.in_(app.ids)
    )
    if not connection.scalar(sa.select(sent)):
        if observer["described"].keys().isdisjoint(map(str, app.ids)):
            raise NotFound(f"There is no observer {id!r}.")
        observer |= own | {"key": -1, "new": True, "profile_version": None}
    counts = _counts(connection, program, [observer["key"]], observations.c.app_id.in_(app.ids))
    return views(connection, program, [observer])[0] | own | {"counts": counts[observer["key"]]}


def search(
    connection: Connection, program: Program, text: str | None, limit: int, cursor: str | None = None
) -> dict[str, Any]:
    query = observers.select().where(observers.c.program_id == program.id, ~observers.c.erased)
    if text:
        query = query.where(observers.c.id.icontains(text, autoescape=True))
    page = fetch_page(connection, query, observers.c.key, limit, cursor, newest_first=False)
    return page | {"items": views(connection, program, page["items"])}


def views(connection: Connection, program: Program, people: Sequence[Row]) -> list[Row]:
    if not people:
        return []
    keys = [observer["key"] for observer in people]
    counts = _counts(connection, program, keys)
    model = versions.active(connection, program)
    judged = model.describe_observers(profiles.of(connection, program, people))
    if program.kind == "checklist":
        judged = mix_ups.with_verdicts(connection, keys, judged)
    return [
        {
            "id": observer["id"],
            "characteristics": observer["characteristics"],
            "counts": counts[observer["key"]],
            "model_version": program.active_version,
            **judgement,
        }
        for observer, judgement in zip(people, judged, strict=True)
    ]


def _counts(
    connection: Connection, program: Program, keys: Sequence[int], *only: sa.ColumnElement[bool]
) -> dict[int, Row]:
    c = observations.c
    counted = {
        "observations": sa.true(),
        "flagged": c.flagged,
        "reviewed": c.verdict.is_not(None),
        "checked": JUDGED,
        "verified": c.verdict.in_(["correct", "corrected"]),
        "errors": was_wrong(connection, program),
    }
    query = sa.select(c.observer_key, *counts_of(counted)).where(among(c.observer_key), ~c.withdrawn, *only)
    found = fetch_among(connection, query.group_by(c.observer_key), keys)
    return {key: dict.fromkeys(counted, 0) for key in keys} | {row.pop("observer_key"): row for row in found}
