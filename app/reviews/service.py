"""Giving, undoing and voiding verdicts."""

from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy import Connection

from app.access import service as access
from app.changes import service as changes
from app.database import Row, among, fetch_among
from app.fields import seconds_of
from app.kinds import kind_of
from app.observations import service as observations
from app.observations import store
from app.observations.tables import KEY_BITS
from app.observers import profiles
from app.problems import Conflict, NotFound
from app.programs import service as programs
from app.programs.service import Program
from app.reviews.schemas import Review
from app.reviews.tables import reviews
from app.training import service as trainings

_STANDING = reviews.select().where(among(reviews.c.observation_key), reviews.c.ended.is_(None))
_NO_REVIEW = dict.fromkeys(("id", "verdict", "true_value", "true_species"))


def give(
    connection: Connection, program_id: int, ids: Sequence[str], review: Review, key_id: int, now: float
) -> None:
    """One verdict for all of these observations, or for none."""
    program = programs.lock(connection, program_id)
    found = observations.find_all(connection, program, ids)
    for id in ids:
        if id not in found:
            raise NotFound(f"There is no observation {id!r}.")
        if found[id]["withdrawn"]:
            raise Conflict(f"Observation {id!r} was withdrawn.")
    rows = list(found.values())
    given = {"verdict": review.verdict, "note": review.note or None, "key_id": key_id}
    verdicts = [given | kind_of(program).truth(connection, program, row, review) for row in rows]
    # A caller whose answer was lost sends the same verdict again. It counts once.
    standing = {one["id"]: one for one in fetch_among(connection, _STANDING, [row["key"] for row in rows])}
    new = [
        (row, verdict)
        for row, verdict in zip(rows, verdicts, strict=True)
        if not verdict.items() <= standing.get(row["review_id"], {}).items()
    ]
    rows = [row for row, _ in new]
    record(connection, program, rows, [verdict for _, verdict in new], now)
    changes.record(connection, "observation.reviewed", rows, now)


def record(
    connection: Connection, program: Program, rows: Sequence[Row], verdicts: Sequence[Row], now: float
) -> None:
    """Store a verdict for each observation. Needs the program's lock.

    A verdict has `verdict` and, where known, `true_value`, `true_species`, `note`, `key_id` and `import_id`.
    """
    blank = dict.fromkeys(("true_value", "true_species", "note", "key_id", "import_id")) | {"created_at": now}
    new = [
        blank | verdict | {"observation_key": row["key"]} for row, verdict in zip(rows, verdicts, strict=True)
    ]
    if new:
        connection.execute(reviews.insert(), new)
        put_in_force(connection, program, rows)


def undo(connection: Connection, program_id: int, id: str, now: float) -> None:
    """End the review in force. The one that it replaced, if any, holds again."""
    program = programs.lock(connection, program_id)
    row = observations.find(connection, program, id)
    if row["review_id"] is None:
        raise NotFound(f"Observation {id!r} has no review to undo.")
    end(connection, reviews.c.id == row["review_id"], "undone", now)
    put_in_force(connection, program, [row])
    changes.record(
        connection, "observation.reviewed" if row["verdict"] else "observation.reopened", [row], now
    )


def void(connection: Connection, program: Program, key_id: int, since: datetime, now: float) -> Row:
    """End one key's verdicts, put those items back in the queue, and retrain without them.

    `program` matters only for an admin's key, which has none of its own.
    """
    program = programs.find(connection, access.get(connection, key_id)["program"] or program.name)
    program = programs.lock(connection, program.id)
    first = program.id << KEY_BITS
    theirs = sa.and_(
        reviews.c.key_id == key_id,
        reviews.c.created_at >= seconds_of(since, program.zone),
        reviews.c.observation_key.between(first, first + (1 << KEY_BITS) - 1),
    )
    ended = end(connection, theirs, "voided", now)
    if not ended:
        return {"voided": 0, "requeued": 0, "training": None}
    rows = store.load(connection, set(ended))
    put_in_force(connection, program, rows)
    changes.record(connection, "observation.reviewed", [row for row in rows if row["verdict"]], now)
    bare = [row for row in rows if not (row["verdict"] or row["withdrawn"])]
    _requeue(connection, program, bare, now)
    training = trainings.request(connection, program.id, trainings.VOIDED, now)
    return {"voided": len(ended), "requeued": len(bare), "training": training["id"]}


def reopen_edited(connection: Connection, program: Program, row: Row, now: float) -> None:
    end(connection, reviews.c.observation_key == row["key"], "edited", now)
    put_in_force(connection, program, [row])
    _requeue(connection, program, [row], now)


def put_in_force(connection: Connection, program: Program, rows: Sequence[Row]) -> None:
    """Copy each observation's latest standing review to its row, where models and filters read it."""
    standing = fetch_among(connection, _STANDING.order_by(reviews.c.id), [row["key"] for row in rows])
    latest = {review["observation_key"]: review for review in standing}
    for row in rows:
        review = latest.get(row["key"], _NO_REVIEW)
        row["review_id"] = review["id"]
        row |= {name: review[name] for name in ("verdict", "true_value", "true_species")}
    store.change(connection, program, rows, ["review_id", "verdict", "true_value", "true_species"])
    profiles.mark_stale(connection, {row["observer_key"] for row in rows})


def end(connection: Connection, which: sa.ColumnElement[bool], how: str, now: float) -> list[int]:
    ending = reviews.update().where(which, reviews.c.ended.is_(None)).values(ended=how, ended_at=now)
    return list(connection.scalars(ending.returning(reviews.c.observation_key)))


def _requeue(connection: Connection, program: Program, rows: Sequence[Row], now: float) -> None:
    for row in rows:
        row |= {"reopened": True, "history": False}
    store.change(connection, program, rows, ["reopened", "history"])
    store.rescore(connection, program, rows, now)
    changes.record(connection, "observation.reopened", rows, now)
