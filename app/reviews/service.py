"""Giving, undoing and voiding verdicts."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from app.access import service as access
from app.changes import service as changes
from app.database import Row, among, fetch_among
from app.fields import seconds_of
from app.kinds import kind_of
from app.observations import service as observations
from app.observations import store
from app.observations.revisions import Stale
from app.observations.tables import KEY_BITS
from app.observations.tables import observations as observation_table
from app.observers import profiles
from app.problems import Conflict, NotFound
from app.programs import service as programs
from app.programs.service import Program
from app.reviews.schemas import Review
from app.reviews.tables import edits_seen, reviews
from app.training import service as trainings

_STANDING = reviews.select().where(among(reviews.c.observation_key), reviews.c.ended.is_(None))
_BY_KEY = reviews.select().where(
    among(reviews.c.observation_key), reviews.c.key_id + 0 == sa.bindparam("key_id")
)
_NO_REVIEW = dict.fromkeys(("id", "verdict", "true_value", "true_species"))


def give(
    connection: Connection, program_id: int, given: Mapping[str, Review], key_id: int, now: float
) -> list[Row]:
    """A verdict for each of these ids, or for none. Gives the observations whose verdict was no repeat."""
    program = programs.lock(connection, program_id)
    found = observations.find_all(connection, program, list(given))
    earlier = defaultdict(list)
    for one in fetch_among(connection, _BY_KEY, [row["key"] for row in found.values()], key_id=key_id):
        earlier[one["observation_key"]].append(one)
    rows, verdicts = [], []
    for id, review in given.items():
        if (row := found.get(id)) is None:
            raise NotFound(f"There is no observation {id!r}.")
        if any(_repeats(connection, program, row, review, one) for one in earlier[row["key"]]):
            continue
        if row["withdrawn"]:
            raise Conflict(f"Observation {id!r} was withdrawn.")
        require_seen(connection, row, review.revision, key_id)
        truth = kind_of(program).truth(connection, program, row, review)
        rows.append(row)
        verdicts.append({"verdict": review.verdict, "note": review.note or None, "key_id": key_id} | truth)
    record(connection, program, rows, verdicts, now)
    changes.record(connection, "observation.reviewed", rows, now)
    return rows


def require_seen(connection: Connection, row: Row, revision: int | None, key_id: int | None) -> None:
    """Refuse a verdict that may be about something other than what the observation now holds."""
    if revision is not None and revision != row["revision"]:
        raise Stale(f"observation {row['id']!r}", revision, row["revision"])
    if revision is None and row["edited"]:
        seen = edits_seen.select().filter_by(observation_key=row["key"], key_id=key_id)
        if not connection.execute(seen).first():
            cause = f"observation {row['id']!r} has been edited. Look at it again, and name its revision"
            raise Conflict(f"revision: {cause}", field="revision")


def _repeats(connection: Connection, program: Program, row: Row, review: Review, earlier: Row) -> bool:
    """A caller whose answer was lost sends the same verdict again. It counts once."""
    is_late = review.revision not in (None, row["revision"])
    if not (earlier["given_on"] == review.revision if is_late else earlier["id"] == row["review_id"]):
        return False
    said = {"verdict": review.verdict, "note": review.note or None}
    if review.verdict == "corrected":
        said |= kind_of(program).truth(connection, program, row, review)
    return said.items() <= earlier.items()


def record(
    connection: Connection, program: Program, rows: Sequence[Row], verdicts: Sequence[Row], now: float
) -> None:
    """Store a verdict for each observation. Needs the program's lock.

    A verdict has `verdict` and, where known, `true_value`, `true_species`, `note`, `key_id` and `import_id`.
    """
    blank = dict.fromkeys(("true_value", "true_species", "note", "key_id", "import_id")) | {"created_at": now}
    new = [
        blank | verdict | {"observation_key": row["key"], "given_on": row["revision"]}
        for row, verdict in zip(rows, verdicts, strict=True)
    ]
    if new:
        connection.execute(reviews.insert(), new)
        put_in_force(connection, program, rows)


def undo(connection: Connection, program_id: int, id: str, revision: int | None, now: float) -> None:
    """End the review in force. The one that it replaced, if any, holds again."""
    program = programs.lock(connection, program_id)
    row = observations.find(connection, program, id)
    if revision is not None and revision != row["revision"]:
        if connection.execute(
            reviews.select().filter_by(observation_key=row["key"], undone_on=revision)
        ).first():
            return
        raise Stale(f"observation {id!r}", revision, row["revision"])
    if row["review_id"] is None:
        raise NotFound(f"Observation {id!r} has no review to undo.")
    take_back(connection, program, [row["review_id"]], now)


def take_back(connection: Connection, program: Program, ids: Collection[int], now: float) -> list[Row]:
    """End these very reviews. Gives the observations on which they were in force. Needs the lock."""
    latest = sa.select(observation_table.c.revision).where(
        observation_table.c.key == reviews.c.observation_key
    )
    keys = end(connection, reviews.c.id.in_(ids), "undone", now, undone_on=latest.scalar_subquery())
    rows = [row for row in observations.named(connection, keys) if row["review_id"] in ids]
    put_in_force(connection, program, rows)
    changes.record(connection, "observation.reviewed", [row for row in rows if row["verdict"]], now)
    changes.record(connection, "observation.reopened", [row for row in rows if not row["verdict"]], now)
    return rows


def void(
    connection: Connection, program: Program, key_id: int, since: datetime, now: float, dry_run: bool = False
) -> Row:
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
    if dry_run:
        count = connection.scalar(sa.select(sa.func.count()).where(theirs, reviews.c.ended.is_(None)))
        return {"voided": count, "requeued": 0, "training": None}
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
    store.revise(connection, program, rows, ["review_id", "verdict", "true_value", "true_species"])
    profiles.mark_stale(connection, {row["observer_key"] for row in rows})


def end(
    connection: Connection, which: sa.ColumnElement[bool], how: str, now: float, **columns: Any
) -> list[int]:
    ending = (
        reviews.update().where(which, reviews.c.ended.is_(None)).values(ended=how, ended_at=now, **columns)
    )
    return list(connection.scalars(ending.returning(reviews.c.observation_key)))


def _requeue(connection: Connection, program: Program, rows: Sequence[Row], now: float) -> None:
    for row in rows:
        row |= {"reopened": True, "history": False}
    store.change(connection, program, rows, ["reopened", "history"])
    store.rescore(connection, program, rows, now)
    changes.record(connection, "observation.reopened", rows, now)
