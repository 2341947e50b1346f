"""Undoing an import."""

import time

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.problems import Conflict
from app.core.access import actions
from app.core.kind.protocol import kind_of
from app.core.models import trainings, versions
from app.core.observations import rescoring, store
from app.core.observers import profiles
from app.core.programs import service as programs
from app.core.reviews import service as reviews
from app.exchange.imports import service
from app.exchange.imports.schemas import Undone
from app.storage.database import Database, fetch
from app.storage.paging import in_parts
from app.storage.tables.checklists import checklists
from app.storage.tables.imports import imports, repeats
from app.storage.tables.observations import KEY_BITS, in_program, observations, revisions
from app.storage.tables.observers import observers
from app.storage.tables.programs import Program
from app.storage.tables.reviews import reviews as review_table

_c, _review = observations.c, review_table.c
_COUNT = sa.select(sa.func.count())


def undo(database: Database, program_id: int, import_id: int, discard_later_work: bool = False) -> Undone:
    """Leave the program as if the import had never been made. If cut short, it is finished by the next call.

    What has come again since stays, as do withdrawn observations, since no import may revive them.
    """
    theirs = _c.import_id.is_not_distinct_from(import_id) & ~_c.withdrawn
    given = (_review.import_id == import_id) & _review.ended.is_(None)
    with database.write() as connection:
        program = programs.lock(connection, program_id)
        report = service.get(connection, program, import_id)
        if report.status == "undone":
            return Undone(observations=0, verdicts=0, training=None)
        _hand_over(connection, program, import_id)
        if not discard_later_work and report.status != "undoing":
            _refuse_if_worked_on(connection, program, import_id)
        _bar_models(connection, program, import_id)
        undone = Undone(
            observations=connection.scalar(_COUNT.where(in_program(program_id), theirs)) or 0,
            verdicts=connection.scalar(_COUNT.where(given, _review.observation_key == _c.key, ~theirs)) or 0,
            training=None,
        )
        if report.status != "undoing":
            actions.record(
                connection, program.name, "import undone", id=import_id, observations=undone.observations
            )
        report.status, report.refusals = "undoing", []
        service.save(connection, report, refused_rows=None, choices=None)

    _delete(database, program_id, observations, import_id)
    _delete(database, program_id, checklists, import_id)
    for ids in in_parts(database, sa.select(_review.id).where(given)):
        with database.write() as connection:
            program, now = programs.lock(connection, program_id), time.time()
            ended = reviews.end(connection, _review.id.in_(ids), "undone", now)
            rows = store.load(connection, set(ended.values()))
            reviews.put_in_force(connection, rows)
            rescoring.touch(connection, program, rows, now)
    with database.write() as connection:
        program = programs.lock(connection, program_id)
        stored = service.find(connection, program, import_id)
        undone.training = _retrain(connection, program, stored["created_at"])
        if stored["status"] != "undone":  # the worker may have helped with a long one, and finished first
            programs.purge(connection, program)
            kind_of(program).after_undo(connection, program)
            service.save(connection, report.model_copy(update={"status": "undone"}))
    return undone


def finish_undoing(database: Database) -> None:
    """For the worker, in case the process that began an undo has died."""
    with database.read() as connection:
        begun = fetch(connection, sa.select(imports.c.id, imports.c.program_id).filter_by(status="undoing"))
    for one in begun:
        undo(database, one["program_id"], one["id"])


def _bar_models(connection: Connection, program: Program, import_id: int) -> None:
    sent = kind_of(program).SENT.c
    first = connection.scalar(
        sa.select(sa.func.min(sent.key)).filter_by(program_id=program.id, import_id=import_id)
    )
    review = connection.scalar(sa.select(sa.func.min(_review.id)).filter_by(import_id=import_id, ended=None))
    if first or review:
        sequence = first and first % (1 << KEY_BITS)
        versions.bar(
            connection, program, "it learnt from an import that was undone", time.time(), sequence, review
        )


def _hand_over(connection: Connection, program: Program, import_id: int) -> None:
    """What came again passes to the first import that repeated it, or to none if a call did."""
    connection.execute(repeats.delete().filter_by(import_id=import_id))
    sent = kind_of(program).SENT
    for table, key in ((sent, sent.c.key), (review_table, _review.id)):
        again = sa.select(repeats.c.import_id).where(repeats.c.table_name == table.name, repeats.c.key == key)
        heir = again.order_by(repeats.c.import_id.nulls_first()).limit(1).scalar_subquery()
        connection.execute(
            table.update().where(table.c.import_id == import_id, again.exists()).values(import_id=heir)
        )
    of_list = sa.select(checklists.c.import_id).where(checklists.c.key == _c.checklist_key).scalar_subquery()
    records = observations.update().where(_c.import_id == import_id, _c.checklist_key.is_not(None))
    connection.execute(records.where(of_list.is_distinct_from(import_id)).values(import_id=of_list))


def _refuse_if_worked_on(connection: Connection, program: Program, import_id: int) -> None:
    reviewed = sa.exists().where(_review.id == _c.review_id, _review.import_id.is_distinct_from(import_id))
    edited = sa.exists().where(revisions.c.observation_key == _c.key)
    theirs = in_program(program.id) & (_c.import_id == import_id) & ~_c.withdrawn
    if count := connection.scalar(_COUNT.where(theirs, reviewed | edited)):
        raise Conflict(
            f"{count:,} of this import's observations have since been reviewed or edited. "
            "To undo it and lose that work, set the option force."
        )


def _delete(database: Database, program_id: int, table: sa.Table, import_id: int) -> None:
    c = table.c
    theirs = (c.import_id == import_id) & ~c.withdrawn
    if table is checklists:
        theirs &= ~sa.exists().where(_c.checklist_key == c.key)
    for keys in in_parts(database, sa.select(c.key).where(theirs)):
        with database.write() as connection:
            program = programs.lock(connection, program_id)
            gone = connection.scalars(
                table.delete().where(c.key.in_(keys), theirs).returning(c.observer_key)
            ).all()
            _forget_strangers(connection, set(gone))
            profiles.touch(connection, set(gone))
            programs.purge(connection, program)


def _forget_strangers(connection: Connection, keys: set[int]) -> None:
    """A wrongly mapped column makes observers of whom nothing else is known."""
    unused = [
        ~sa.exists().where(table.c.observer_key == observers.c.key)
        for table in (observations, revisions, checklists)
    ]
    strangers = [one.key for one in profiles.load(connection, keys) if not one.described]
    connection.execute(observers.delete().where(observers.c.key.in_(strangers), *unused))


def _retrain(connection: Connection, program: Program, since: float) -> int | None:
    """If there has been a training since the import, and anything is left to learn from."""
    remains = connection.scalar(sa.select(sa.exists().where(in_program(program.id))))
    if remains and trainings.has_started_since(connection, program, since):
        return trainings.request(connection, program.id, "import undone", time.time())["id"]
    return None
