"""Changes as an app is told of them, by the feed or by a webhook."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.fields import time_of
from app.common.problems import Gone
from app.core.access.apps import App
from app.core.observations import reviews as history
from app.core.observations import service as observations
from app.core.observations import store
from app.core.programs import service as programs
from app.storage.database import Row, fetch
from app.storage.paging import read_cursor
from app.storage.tables.changes import changes
from app.storage.tables.observations import observations as observation_table
from app.storage.tables.programs import Program

# A submitter's key reads the feed, so it has no place, photo, event or reviewer's name.
_OBSERVATION = (
    "id",
    "revision",
    "observer",
    "quantity",
    "value",
    "unit",
    "qualifier",
    "species",
    "count",
    "checklist",
    "observed_at",
)
_SCORE = ("model_version", "needs_verification", "flag_reason", "error_probability", "reasons")
_REVIEW = ("verdict", "true_value", "true_species", "note", "ended")


def page(
    connection: Connection, program: Program, limit: int, cursor: str | None = None, app: App | None = None
) -> dict[str, Any]:
    """Oldest first. Unlike `next`, the page's `cursor` is there at the end too, for the next poll."""
    last = read_cursor(cursor) if cursor else program.pruned_change
    newest = connection.scalar(sa.select(sa.func.max(changes.c.id)).filter_by(program_id=program.id)) or 0
    rows = after(connection, program.id, last, limit + 1, app)
    # Read after the rows, as a pruning may have come between.
    if cursor and last < programs.get(connection, program.id).pruned_change:
        raise Gone(
            "cursor: changes after it are no longer kept. Fetch the observations that you follow again, "
            "and then read the feed with no cursor",
            field="cursor",
        )
    # An app's cursor moves past other apps' changes too, or their pruning would overtake it.
    reached = str(rows[limit - 1]["id"] if len(rows) > limit else max(last, newest, *(x["id"] for x in rows)))
    return {
        "items": messages(connection, program, rows[:limit]),
        "next": reached if len(rows) > limit else None,
        "cursor": reached,
    }


def after(connection: Connection, program_id: int, id: int, limit: int, app: App | None = None) -> list[Row]:
    later = changes.select().where(
        changes.c.program_id == program_id, changes.c.id > sa.literal(id, sa.BigInteger)
    )
    if app:
        c = observation_table.c
        own = sa.exists().where(c.key == changes.c.observation_key, c.app_id.in_(app.ids))
        later = later.where(changes.c.observation_key.is_(None) | own)
    return fetch(connection, later.order_by(changes.c.id).limit(limit))


def messages(connection: Connection, program: Program, rows: Sequence[Row]) -> list[Row]:
    """Leaves out the changes of an observation that has since been withdrawn or deleted."""
    found = store.load(connection, {row["observation_key"] for row in rows} - {None})
    found = [row for row in found if not row.withdrawn]
    views = observations.views(connection, program, found)
    by_key = {row.key: view for row, view in zip(found, views, strict=True)}
    reviews = history.by_id(connection, program, [row["review_id"] for row in rows])

    shown = []
    for row in rows:
        data = {"program": program.name, "model_version": row["model_version"]}
        if row["observation_key"] is not None:
            view, review = by_key.get(row["observation_key"]), reviews.get(row["review_id"])
            if view is None:
                continue
            data |= _only(view, _OBSERVATION)
            data |= {"score": _only(view["score"], _SCORE), "review": review and _only(review, _REVIEW)}
        shown.append(
            {"id": row["id"], "type": row["type"], "timestamp": time_of(row["created_at"]), "data": data}
        )
    return shown


def _only(view: Row, names: Sequence[str]) -> Row:
    return {name: view[name] for name in names if name in view}
