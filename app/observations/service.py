"""Fetching and listing observations."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import orjson
import sqlalchemy as sa
from sqlalchemy import Connection

from app.access.apps import App, reaches
from app.access.tables import keys as key_table
from app.database import Database, Row, among, fetch, fetch_among
from app.fields import seconds_of, time_of
from app.kinds import kind_of
from app.observations import flags, store
from app.observations.schemas import Filters
from app.observations.tables import (
    BEYOND_KEYS,
    QUEUED,
    in_program,
    observations,
    revisions,
    scores,
    withdrawals,
)
from app.observers import profiles
from app.observers.roster import characteristics_for
from app.observers.tables import observers
from app.paging import read_cursor
from app.prepared import Prepared
from app.problems import NotFound, Refusal
from app.programs import service as programs
from app.programs.service import Program
from app.reviews import history

# An observation's row, with its observer's id.
NAMED = sa.select(observations, observers.c.id.label("observer")).join_from(observations, observers)

_BY_ID = Prepared(
    NAMED.where(observations.c.program_id == sa.bindparam("program_id"), among(observations.c.id))
)
_BY_KEY = Prepared(NAMED.where(among(observations.c.key)))
_CHARACTERISTICS = sa.select(*observers.c["key", "characteristics", "described"]).where(
    among(observers.c.key)
)
_SCORES = Prepared(scores.select().where(among(scores.c.key)))


def find_all(connection: Connection, program: Program, ids: Sequence[str]) -> dict[str, Row]:
    """Those of the ids that are stored, withdrawn or not."""
    return {row["id"]: row for row in fetch_among(connection, _BY_ID, ids, program_id=program.id)}


def find(connection: Connection, program: Program, id: str, app: App | None = None) -> Row:
    row = find_all(connection, program, [id]).get(id)
    if row is None or not reaches(app, row):
        raise NotFound(f"There is no observation {id!r}.")
    return row


def get(connection: Connection, program: Program, id: str, app: App | None = None) -> Row:
    return views(connection, program, [find(connection, program, id, app)], app)[0]


def named(connection: Connection, keys: Sequence[int]) -> list[Row]:
    """These observations, in this order."""
    found = {row["key"]: row for row in fetch_among(connection, _BY_KEY, keys)}
    return [found[key] for key in keys if key in found]


def score_texts(connection: Connection, keys: Sequence[int]) -> dict[int, Row]:
    return {row["key"]: row for row in fetch_among(connection, _SCORES, keys)}


def views(connection: Connection, program: Program, rows: Sequence[Row], app: App | None = None) -> list[Row]:
    """Named rows as the API shows them. An app is shown no reviewer's name."""
    texts = score_texts(connection, [row["key"] for row in rows])
    reviews = history.by_id(connection, program, [row["review_id"] for row in rows if row["review_id"]])
    people = fetch_among(connection, _CHARACTERISTICS, {row["observer_key"] for row in rows})
    characteristics = {observer["key"]: characteristics_for(app, observer) for observer in people}
    for review in reviews.values() if app else ():
        review["key_name"] = None
    shown = []
    for row, submitted in zip(rows, kind_of(program).submitted(connection, program, rows), strict=True):
        text = texts[row["key"]]
        first = orjson.loads(text["first"])
        shown.append(
            {
                "id": row["id"],
                "observer": row["observer"],
                "characteristics": characteristics[row["observer_key"]],
                **submitted,
                "received_at": time_of(row["received_at"], program.zone),
                **{name: row[name] for name in ("revision", "flagged", "audit", "withdrawn")},
                "score": flags.shown(orjson.loads(text["latest"]) if text["latest"] else first, row),
                "first_score": first,
                "review": reviews.get(row["review_id"]),
            }
        )
    return shown


def past(connection: Connection, program: Program, id: str) -> Row:
    """Every review and withdrawal of an observation, and what it held before each edit. Oldest first."""
    row = find(connection, program, id)
    query = sa.select(revisions, observers.c.id.label("observer")).join_from(revisions, observers)
    edits = fetch(connection, query.where(revisions.c.observation_key == row["key"]).order_by(revisions.c.id))
    earlier = kind_of(program).submitted(connection, program, [row | edit["content"] for edit in edits])
    query = sa.select(
        *withdrawals.c["key_id", "created_at", "restored_at"], key_table.c.name.label("key_name")
    )
    query = query.outerjoin_from(withdrawals, key_table).where(withdrawals.c.observation_key == row["key"])
    return {
        "reviews": history.of(connection, program, row["key"]),
        "withdrawals": [
            one | {name: time_of(one[name], program.zone) for name in ("created_at", "restored_at")}
            for one in fetch(connection, query.order_by(withdrawals.c.id))
        ],
        "revisions": [
            {
                "observer": edit["observer"],
                **fields,
                "replaced_at": time_of(edit["replaced_at"], program.zone),
            }
            for edit, fields in zip(edits, earlier, strict=True)
        ],
    }


def search(
    connection: Connection, program: Program, filters: Filters, limit: int, cursor: str | None = None
) -> dict[str, Any]:
    """Flagged observations come most valuable first, and others newest first."""
    c = observations.c
    before = read_cursor(cursor) if cursor and not filters.flagged else BEYOND_KEYS
    query = sa.select(c.key, c.rank).where(*_conditions(program, filters, before)).limit(limit + 1)
    if filters.flagged:
        query = query.order_by(c.rank.desc(), c.key.desc())
        if cursor:
            query = query.where(sa.tuple_(c.rank, c.key) < _read_queue_cursor(cursor))
    else:
        query = query.order_by(c.key.desc())
    found = fetch(connection, query)
    following = None
    if len(found) > limit:
        last = found[limit - 1]
        following = f"{last['key']}_{last['rank']!r}" if filters.flagged else str(last["key"])
    rows = named(connection, [row["key"] for row in found[:limit]])
    return {"items": views(connection, program, rows), "next": following}


def with_active_scores(database: Database, program_id: int, at_once: int = 2_000) -> Iterator[list[Row]]:
    """The whole program in order of arrival, a part at a time, each row with the active model's `score`."""
    profiles.refresh(database, program_id)
    with database.read() as connection:
        program = programs.get(connection, program_id)
    query = NAMED.where(~observations.c.withdrawn).order_by(observations.c.key).limit(at_once)
    after = 0
    while True:
        with database.read() as connection:
            rows = fetch(connection, query.where(in_program(program_id, after)))
            if not rows:
                return
            # History is not kept up to date with its context.
            due = [
                row
                for row in rows
                if row["model_version"] != program.active_version or (row["history"] and row["touched"])
            ]
            for row, answer in zip(due, store.score_afresh(connection, program, due), strict=True):
                row["score"] = answer
            texts = score_texts(connection, [row["key"] for row in rows if "score" not in row])
        for row in rows:
            if text := texts.get(row["key"]):
                row["score"] = flags.shown(orjson.loads(text["latest"] or text["first"]), row)
        after = rows[-1]["key"]
        yield rows


def _conditions(program: Program, filters: Filters, before: int) -> Iterator[sa.ColumnElement[bool]]:
    c = observations.c
    yield c.withdrawn if filters.withdrawn else ~c.withdrawn
    # Say the program in the way that the fitting index knows it.
    if filters.flagged and filters.reviewed is False:
        yield (c.program_id == program.id) & QUEUED
    elif filters.event is not None:
        yield (c.program_id == program.id) & (c.key < before)
    else:
        yield in_program(program.id, before=before) if filters.observer is None else c.key < before
    if filters.observer is not None:
        this = sa.select(observers.c.key).where(
            observers.c.program_id == program.id, observers.c.id == filters.observer
        )
        yield c.observer_key == this.scalar_subquery()
    if filters.reviewed is not None:
        yield c.verdict.is_not(None) if filters.reviewed else c.verdict.is_(None)
    for name in ("flagged", "audit", "flag_reason", "event", "species", "error_type", "verdict"):
        if (wanted := getattr(filters, name)) is not None:
            yield c[name] == wanted
    when = sa.func.coalesce(c.observed_at, c.received_at)
    if filters.since:
        yield when >= seconds_of(filters.since, program.zone)
    if filters.until:
        yield when < seconds_of(filters.until, program.zone)


def _read_queue_cursor(cursor: str) -> sa.Tuple:
    key, _, rank = cursor.partition("_")
    try:
        if math.isfinite(float(rank)):
            return sa.tuple_(sa.literal(float(rank), sa.Double), sa.literal(read_cursor(key), sa.BigInteger))
    except ValueError:
        pass
    raise Refusal("cursor: give the `next` of the page before", field="cursor")
