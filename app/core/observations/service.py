"""Observations as the API and the pages show them."""

from collections.abc import Sequence
from dataclasses import replace

import orjson
import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.fields import time_of, with_times
from app.core.access.apps import App
from app.core.kind.protocol import kind_of
from app.core.observations import answers, flags, rescoring, reviews, second_looks, store
from app.core.observations.horizon import Horizon
from app.core.observers import profiles
from app.core.observers.roster import characteristics_for
from app.inference.wording import POSSIBLY
from app.storage.database import Row, fetch
from app.storage.tables.access import keys
from app.storage.tables.observations import Observation, revisions, withdrawals
from app.storage.tables.observers import observers
from app.storage.tables.programs import Program


def get(connection: Connection, program: Program, id: str, app: App | None = None) -> Row:
    return views(connection, program, [store.find(connection, program, id, app)], app, quoted=True)[0]


def views(
    connection: Connection,
    program: Program,
    rows: Sequence[Observation],
    app: App | None = None,
    fresh: bool = False,
    quoted: bool = False,
) -> list[Row]:
    """With `fresh`, an unreviewed one that is beyond the horizon is scored now, as an export would.

    With `quoted`, reasons quote other people's observations, unless an app is asking.
    """
    kind, texts = kind_of(program), answers.of(connection, rows)
    given = reviews.by_id(connection, program, [row.review_id for row in rows])
    people = {one.key: one for one in profiles.load(connection, {row.observer_key for row in rows})}
    afresh = scores_afresh(connection, program, [row for row in rows if not row.verdict]) if fresh else {}
    confirmations, shown = second_looks.in_force(connection, program, rows), []
    for row, submitted in zip(rows, kind.submitted(connection, program, rows), strict=True):
        (first, latest), review = map(orjson.loads, texts[row.key]), given.get(row.review_id)
        view = {
            "id": row.id,
            "observer": row.observer,
            "characteristics": characteristics_for(app, people[row.observer_key]),
            **{name: value for name, value in submitted.items() if not (app and name in kind.PRIVATE)},
            "received_at": time_of(row.received_at, program.zone),
            "revision": row.revision,
            "flagged": row.flagged,
            "audit": row.audit,
            "withdrawn": row.withdrawn,
            "score": afresh.get(row.key) or flags.shown(program, latest, row),
            "first_score": first,
            "review": review | {"key_name": None} if review and app else review,
            "confirmation": confirmations.get(row.key),
        }
        shown.append(view)
    if quoted and app is None:
        add_quotes(connection, program, rows, [view["score"] for view in shown])
    return shown


def add_quotes(
    connection: Connection, program: Program, rows: Sequence[Observation], scores: Sequence[Row]
) -> None:
    """Give the open and doubted ones' scores the reasons that only reviewers may read."""
    doubted = {
        row.key: score
        for row, score in zip(rows, scores, strict=True)
        if score["error_probability"] >= min(POSSIBLY, program.minimum_probability)
        and not (row.verdict or row.withdrawn)
    }
    for score, quotes in zip(
        doubted.values(), kind_of(program).quotes(connection, program, [*doubted]), strict=True
    ):
        score["reasons"] = score["reasons"] + quotes


def scores_afresh(connection: Connection, program: Program, rows: Sequence[Observation]) -> dict[int, Row]:
    """By key, the active model's scores of those whose stored score may be out of date."""
    is_queue = all(row.was_flagged for row in rows)
    horizon = Horizon() if is_queue else Horizon.of(connection, program)
    old = [replace(row) for row in rows if horizon.is_outdated(row, program) and not row.withdrawn]
    return {
        row.key: score
        for row, score in zip(old, rescoring.score_afresh(connection, program, old), strict=True)
    }


def past(connection: Connection, program: Program, id: str) -> Row:
    """Its reviews, confirmations and withdrawals, and what it held before each edit. Oldest first."""
    row = store.find(connection, program, id)
    query = sa.select(revisions, observers.c.id.label("observer")).join_from(revisions, observers)
    edits = fetch(connection, query.where(revisions.c.observation_key == row.key).order_by(revisions.c.id))
    earlier = kind_of(program).submitted(
        connection, program, [replace(row, **edit["content"]) for edit in edits]
    )
    query = sa.select(*withdrawals.c["key_id", "created_at", "restored_at"], keys.c.name.label("key_name"))
    withdrawn = query.outerjoin_from(withdrawals, keys).where(withdrawals.c.observation_key == row.key)
    withdrawn = withdrawn.order_by(withdrawals.c.id)
    return {
        "reviews": reviews.of(connection, program, row.key),
        "confirmations": second_looks.history(connection, program, row),
        "withdrawals": [with_times(one, program.zone) for one in fetch(connection, withdrawn)],
        "revisions": [
            {
                "observer": edit["observer"],
                **fields,
                "replaced_at": time_of(edit["replaced_at"], program.zone),
            }
            for edit, fields in zip(edits, earlier, strict=True)
        ],
    }
