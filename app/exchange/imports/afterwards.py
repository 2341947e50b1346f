"""Queueing an import's doubtful rows, and undoing an import."""

import time
from collections.abc import Iterator

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.problems import Conflict
from app.core.models import trainings
from app.core.observations import store
from app.core.observers import profiles
from app.core.programs import service as programs
from app.core.programs.service import Program
from app.core.reviews import service as reviews
from app.exchange.imports import service
from app.exchange.imports.schemas import Queued, Undone
from app.kinds.readings.neighbours import CHANGES_TO_FOLLOW
from app.storage.database import Database, Row, update_many
from app.storage.tables.checklists import checklists
from app.storage.tables.observations import in_program, observations, revisions
from app.storage.tables.observers import observers
from app.storage.tables.reviews import reviews as review_table
from app.storage.tables.training import trainings as training_table

ROWS_AT_ONCE = 1_000

_c, _review = observations.c, review_table.c


def queue(database: Database, program_id: int, import_id: int) -> Queued:
    """Put before the reviewers those of its rows that the active model doubts, and that have no verdict."""
    with database.write() as connection:
        program = programs.lock(connection, program_id)
        report = service.get(connection, program, import_id)
        report.queued = True
        service.save(connection, report)
    profiles.refresh(database, program_id)
    waiting = sa.select(_c.key).where(
        _c.import_id == import_id, _c.history, _c.verdict.is_(None), ~_c.withdrawn
    )
    queued = 0
    for keys in _parts(database, waiting):
        with database.read() as connection:
            rows = store.load(connection, keys)
            store.score_afresh(connection, programs.get(connection, program_id), rows)
        with database.write() as connection:
            program = programs.lock(connection, program_id)
            rows = store.load(connection, [row["key"] for row in rows if row["flag_reason"]])
            rows = [row | {"history": False} for row in rows if not (row["verdict"] or row["withdrawn"])]
            update_many(connection, observations, rows, ["history"])
            store.rescore(connection, program, rows, time.time())
            queued += sum(row["flagged"] for row in rows)
    return Queued(queued=queued)


def undo(database: Database, program_id: int, import_id: int, discard_later_work: bool = False) -> Undone:
    """Delete what it stored, so that a mended file can bring the same ids. If cut short, run it again.

    Withdrawn observations stay, since no import may revive them.
    """
    with database.read() as connection:
        program = programs.get(connection, program_id)
        began = service.find(connection, program, import_id)["created_at"]
        if not discard_later_work:
            _refuse_if_worked_on(connection, program, import_id)
    with database.write() as connection:
        report = service.get(connection, programs.lock(connection, program_id), import_id)
        if report.status != "undone":
            report.status, report.refusals = "undone", []
            service.save(connection, report, refused_rows=None)

    people: set[int] = set()
    undone = Undone(observations=0, verdicts=0, training=None)
    undone.observations = _delete(database, program_id, observations, import_id, people)
    _delete(database, program_id, checklists, import_id, people)
    given = sa.select(_review.id).where(_review.import_id == import_id, _review.ended.is_(None))
    for ids in _parts(database, given):
        with database.write() as connection:
            program = programs.lock(connection, program_id)
            keys = reviews.end(connection, _review.id.in_(ids), "undone", time.time())
            reviews.put_in_force(connection, program, store.load(connection, set(keys)))
            undone.verdicts += len(keys)
    with database.write() as connection:
        programs.lock(connection, program_id)
        _forget_strangers(connection, people)
        since = (training_table.c.program_id == program_id) & (training_table.c.started_at >= began)
        if (undone.observations or undone.verdicts) and connection.scalar(
            sa.select(sa.exists().where(since))
        ):
            undone.training = trainings.request(connection, program_id, trainings.VOIDED, time.time())["id"]
    return undone


def _parts(database: Database, query: sa.Select) -> Iterator[list[int]]:
    """The query's one column, in order, a part at a time.

    The query must not bound that column itself: SQLite would seek by that bound, and rescan for each part.
    """
    column, after = query.selected_columns[0], 0
    while True:
        with database.read() as connection:
            found = list(connection.scalars(query.where(column > after).order_by(column).limit(ROWS_AT_ONCE)))
        if not found:
            return
        yield found
        after = found[-1]
        database.give_way()


def _refuse_if_worked_on(connection: Connection, program: Program, import_id: int) -> None:
    reviewed = sa.exists().where(_review.id == _c.review_id, _review.import_id.is_distinct_from(import_id))
    edited = sa.exists().where(revisions.c.observation_key == _c.key)
    theirs = in_program(program.id) & (_c.import_id == import_id) & ~_c.withdrawn
    if count := connection.scalar(sa.select(sa.func.count()).where(theirs, reviewed | edited)):
        raise Conflict(
            f"{count:,} of this import's observations have since been reviewed or edited. "
            "To undo it and lose that work, set the option force."
        )


def _delete(database: Database, program_id: int, table: sa.Table, import_id: int, people: set[int]) -> int:
    c, count = table.c, 0
    theirs = (c.import_id == import_id) & ~c.withdrawn
    if table is checklists:
        theirs &= ~sa.exists().where(_c.checklist_key == c.key)
    for keys in _parts(database, sa.select(c.key).where(theirs)):
        with database.write() as connection:
            program = programs.lock(connection, program_id)
            deleting = table.delete().where(c.key.in_(keys), theirs).returning(c.observer_key)
            gone = list(connection.scalars(deleting))
            profiles.mark_stale(connection, set(gone))
            # No process can follow a deletion, so make each read its neighbours afresh.
            programs.advance(connection, program, CHANGES_TO_FOLLOW + 1)
        people.update(gone)
        count += len(gone)
    return count


def _forget_strangers(connection: Connection, keys: set[int]) -> None:
    """A wrongly mapped column makes observers of whom nothing else is known."""
    people: list[Row] = profiles.load(connection, keys)
    unused = [
        ~sa.exists().where(table.c.observer_key == observers.c.key)
        for table in (observations, revisions, checklists)
    ]
    if strangers := [{"stranger": one["key"]} for one in people if not one["characteristics"]]:
        connection.execute(
            observers.delete().where(observers.c.key == sa.bindparam("stranger"), *unused), strangers
        )
