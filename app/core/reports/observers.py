"""Observers as the API and the pages show them."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.problems import NotFound
from app.core.access.apps import App
from app.core.kind.protocol import kind_of
from app.core.models import versions
from app.core.observers import profiles, roster
from app.core.observers.roster import characteristics_for
from app.core.reviews.errors import JUDGED, counts_of, was_wrong
from app.storage.database import Row, among, fetch, in_any_case
from app.storage.paging import fetch_page
from app.storage.tables.observations import observations
from app.storage.tables.observers import Observer, observers
from app.storage.tables.programs import Program


def get(connection: Connection, program: Program, id: str, app: App | None = None) -> Row:
    """An app sees its own part of them, and the model's view only of someone who has sent through it."""
    observer = roster.find(connection, program, id)
    if app is None:
        return views(connection, program, [observer])[0]
    own = {"characteristics": characteristics_for(app, observer)}
    sent = sa.exists().where(observations.c.observer_key == observer.key, observations.c.app_id.in_(app.ids))
    if not connection.scalar(sa.select(sent)):
        if observer.described.keys().isdisjoint(map(str, app.ids)):
            raise NotFound(f"There is no observer {id!r}.")
        observer = Observer(-1, program.id, id, own["characteristics"], is_new=True)
    counts = _counts(connection, program, [observer.key], observations.c.app_id.in_(app.ids))
    return views(connection, program, [observer])[0] | own | {"counts": counts[observer.key]}


def search(
    connection: Connection, program: Program, text: str | None, limit: int, cursor: str | None = None
) -> dict[str, Any]:
    query = observers.select().where(observers.c.program_id == program.id, ~observers.c.erased)
    if text:
        query = query.where(in_any_case(observers.c.id, text, part=True))
    page = fetch_page(connection, query, observers.c.key, limit, cursor, newest_first=False)
    return page | {"items": views(connection, program, [Observer(**one) for one in page["items"]])}


def views(connection: Connection, program: Program, people: Sequence[Observer]) -> list[Row]:
    if not people:
        return []
    keys = [observer.key for observer in people]
    counts = _counts(connection, program, keys)
    model = versions.active(connection, program)
    judged = model.describe_observers(profiles.of(connection, program, people))
    judged = kind_of(program).judgements(connection, keys, judged)
    return [
        {
            "id": observer.id,
            "characteristics": observer.characteristics,
            "counts": counts[observer.key],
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
    found = fetch(connection, query.group_by(c.observer_key), among=keys)
    return {key: dict.fromkeys(counted, 0) for key in keys} | {row.pop("observer_key"): row for row in found}
