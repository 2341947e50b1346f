"""Giving, undoing and voiding verdicts."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.fields import seconds_of
from app.common.problems import Conflict, NotFound
from app.core.access import actions
from app.core.access import service as access
from app.core.kind.protocol import kind_of
from app.core.kind.review import Review
from app.core.kind.revisions import Stale, require
from app.core.models import trainings, versions
from app.core.observations import rescoring, store
from app.core.programs import changes
from app.core.programs import service as programs
from app.storage.database import Row, among, fetch
from app.storage.tables.observations import KEY_BITS, Observation, observations
from app.storage.tables.programs import Program
from app.storage.tables.reviews import edits_seen, reviews

_STANDING = (
    reviews.select().where(among(reviews.c.observation_key), reviews.c.ended.is_(None)).order_by(reviews.c.id)
)
_BY_KEY = reviews.select().where(
    among(reviews.c.observation_key), reviews.c.key_id + 0 == sa.bindparam("key_id")
)


def give(
    connection: Connection, program_id: int, given: Mapping[str, Review], key_id: int, now: float
) -> list[Observation]:
    """A verdict for each of these ids, or for none. Gives the observations whose verdict was no repeat."""
    program = programs.lock(connection, program_id)
    found = store.find_all(connection, program, given)
    earlier = defaultdict(list)
    for one in fetch(connection, _BY_KEY, among=[row.key for row in found.values()], key_id=key_id):
        earlier[one["observation_key"]].append(one)
    rows, verdicts = [], []
    for id, review in given.items():
        if (row := found.get(id)) is None:
            raise NotFound(f"There is no observation {id!r}.")
        if any(_repeats(connection, program, row, review, one) for one in earlier[row.key]):
            continue
        if row.withdrawn:
            raise Conflict(f"Observation {id!r} was withdrawn.")
        require_seen(connection, row, review.revision, key_id)
        truth = kind_of(program).truth(connection, program, row, review)
        rows.append(row)
        verdicts.append(review.said() | {"key_id": key_id} | truth)
    record(connection, program, rows, verdicts, now)
    changes.record(connection, "observation.reviewed", rows, now)
    return rows


def require_seen(connection: Connection, row: Observation, revision: int | None, key_id: int | None) -> None:
    """Refuse a verdict that may be about something other than what the observation now holds."""
    require(f"observation {row.id!r}", revision, row.revision)
    if revision is None and row.edited:
        seen = edits_seen.select().filter_by(observation_key=row.key, key_id=key_id)
        if not connection.execute(seen).first():
            cause = f"observation {row.id!r} has been edited. Look at it again, and name its revision"
            raise Conflict(f"revision: {cause}", field="revision")


def record(
    connection: Connection, program: Program, rows: Sequence[Observation], verdicts: Sequence[Row], now: float
) -> None:
    """Store a verdict for each observation. Needs the program's lock.

    A verdict has `verdict` and, where known, the other columns of a review.
    """
    blank = dict.fromkeys(
        ("true_value", "true_species", "finding", "days", "note", "key_id", "import_id")
    ) | {"created_at": now}
    new = [
        blank | verdict | {"observation_key": row.key, "given_on": row.revision}
        for row, verdict in zip(rows, verdicts, strict=True)
    ]
    if new:
        connection.execute(reviews.insert(), new)
        put_in_force(connection, rows)
        rescoring.touch(connection, program, rows, now)


def undo(connection: Connection, program_id: int, id: str, revision: int | None, now: float) -> None:
    """End the review in force. The one that it replaced, if any, holds again."""
    program = programs.lock(connection, program_id)
    row = store.find(connection, program, id)
    if revision is not None and revision != row.revision:
        if connection.execute(
            reviews.select().filter_by(observation_key=row.key, undone_on=revision)
        ).first():
            return
        raise Stale(f"observation {id!r}", revision, row.revision)
    if row.review_id is None:
        raise NotFound(f"Observation {id!r} has no review to undo.")
    take_back(connection, program, [row.review_id], now)


def take_back(
    connection: Connection, program: Program, ids: Collection[int], now: float
) -> list[Observation]:
    """End these very reviews. Gives the observations on which they were in force. Needs the lock."""
    latest = sa.select(observations.c.revision).where(observations.c.key == reviews.c.observation_key)
    ended = end(connection, reviews.c.id.in_(ids), "undone", now, undone_on=latest.scalar_subquery())
    rows = [row for row in store.load(connection, set(ended.values())) if row.review_id in ids]
    _fall_back(connection, program, rows, now)
    learnt = versions.get(connection, program)["last_review_id"]
    if ended and (min(ended) <= learnt or trainings.is_running(connection, program)):
        trainings.request(connection, program.id, "verdict undone", now)
    return rows


def void(
    connection: Connection, program: Program, key_id: int, since: datetime, now: float, dry_run: bool = False
) -> Row:
    """End one key's verdicts and every model that learnt from them, and put those items back in the queue.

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
    count = connection.scalar(sa.select(sa.func.count()).where(theirs, reviews.c.ended.is_(None)))
    # A model may have learnt one that an edit or an undo has ended since.
    theirs &= reviews.c.ended.is_distinct_from("voided")
    earliest = connection.scalar(sa.select(sa.func.min(reviews.c.id)).where(theirs))
    if dry_run or earliest is None:
        return {"voided": count, "requeued": 0, "training": None}
    ended = end(connection, theirs, "voided", now)
    # Or else undoing the import that ended one would bring it back.
    connection.execute(reviews.update().where(theirs).values(ended="voided"))
    versions.bar(connection, program, "it learnt from verdicts that are now void", now, None, earliest)
    rows = store.load(connection, set(ended.values()))
    _fall_back(connection, program, rows, now, reopen=True)
    training = trainings.request(connection, program.id, "verdicts voided", now)
    requeued = sum(not (row.verdict or row.withdrawn) for row in rows)
    result = {"voided": count, "requeued": requeued, "training": training["id"]}
    actions.record(connection, program.name, "verdicts voided", key=key_id, since=since.isoformat(), **result)
    return result


def put_in_force(connection: Connection, rows: Sequence[Observation], reopen: bool = False) -> None:
    """Copy each one's latest standing review to the row in memory. `reopen` queues those left with none."""
    standing = {
        one["observation_key"]: one for one in fetch(connection, _STANDING, among=[row.key for row in rows])
    }
    for row in rows:
        review = standing.get(row.key, {})
        row.review_id, row.verdict = review.get("id"), review.get("verdict")
        row.true_value, row.true_species = review.get("true_value"), review.get("true_species")
        row.finding = review.get("finding")
        if reopen and not review:
            row.reopened, row.history = True, False


def end(
    connection: Connection, which: sa.ColumnElement[bool], how: str, now: float, **columns: Any
) -> dict[int, int]:
    """Gives their observations' keys, by their own ids."""
    ending = (
        reviews.update().where(which, reviews.c.ended.is_(None)).values(ended=how, ended_at=now, **columns)
    )
    ended = connection.execute(ending.returning(reviews.c.id, reviews.c.observation_key))
    return {review.id: review.observation_key for review in ended}


def _fall_back(
    connection: Connection, program: Program, rows: Sequence[Observation], now: float, reopen: bool = False
) -> None:
    put_in_force(connection, rows, reopen)
    rescoring.touch(connection, program, rows, now)
    changes.record(connection, "observation.reviewed", [row for row in rows if row.verdict], now)
    changes.record(connection, "observation.reopened", [row for row in rows if not row.verdict], now)


def _repeats(
    connection: Connection, program: Program, row: Observation, review: Review, earlier: Row
) -> bool:
    """A caller whose answer was lost sends the same verdict again. It counts once."""
    is_late = review.revision not in (None, row.revision)
    if not (earlier["given_on"] == review.revision if is_late else earlier["id"] == row.review_id):
        return False
    said: Row = review.said()
    if review.verdict == "corrected":
        said |= kind_of(program).truth(connection, program, row, review)
    return said.items() <= earlier.items()
