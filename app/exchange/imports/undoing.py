"""Undoing an import."""

import time
from collections.abc import Sequence

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.problems import Conflict
from app.core.access import actions
from app.core.kind.protocol import kind_of
from app.core.models import versions
from app.core.observations import deleting, flags, rescoring, store
from app.core.programs import service as programs
from app.core.reviews import service as reviews
from app.exchange.imports import reverting, service
from app.exchange.imports.schemas import Report, Undone
from app.files.spool import batched
from app.storage import paging
from app.storage.database import Database, fetch, fetch_as
from app.storage.paging import in_parts
from app.storage.tables.checklists import checklists, list_revisions
from app.storage.tables.imports import imports, repeats
from app.storage.tables.observations import KEY_BITS, WHOLE, Observation, in_program, observations, revisions
from app.storage.tables.programs import Program
from app.storage.tables.reviews import reviews as review_table

_c, _list, _review = observations.c, checklists.c, review_table.c
_COUNT = sa.select(sa.func.count())
_SENT_AS = sa.func.coalesce(_c.checklist_key, _c.key)  # the key of what an observation came in
_WORKED_ON = ~_c.withdrawn & (
    sa.exists().where(_review.id == _c.review_id, _review.import_id.is_distinct_from(_c.import_id))
    | sa.exists().where(revisions.c.observation_key == _c.key, revisions.c.import_id.is_(None))
)


def undo(database: Database, program_id: int, import_id: int, discard_later_work: bool = False) -> Undone:
    """Leave the program as if the import had never been made. If cut short, it is finished by the next call.

    What has come again stays, as does what is worked on meanwhile. So do withdrawn observations, since no
    import may revive them.
    """
    with database.write() as connection:
        program = programs.lock(connection, program_id)
        report, sent = service.get(connection, program, import_id), kind_of(program).SENT
        if report.status == "undone":
            return Undone(observations=0, verdicts=0, training=None)
        undone = _begin(connection, program, report, discard_later_work)
    # The second are the species that it added to lists of others.
    for table in dict.fromkeys((sent, observations)):
        for keys in in_parts(database, sa.select(table.c.key).filter_by(import_id=import_id)):
            with database.write() as connection:
                _remove(connection, programs.lock(connection, program_id), import_id, keys)
    for ids in in_parts(database, sa.select(_review.id).filter_by(import_id=import_id, ended=None)):
        with database.write() as connection:
            program, now = programs.lock(connection, program_id), time.time()
            which = _review.id.in_(ids) & (_review.import_id == import_id)
            _hand_over_verdicts(connection, which)
            rows = store.load(connection, set(reviews.end(connection, which, "undone", now).values()))
            reviews.put_in_force(connection, rows)
            rescoring.touch(connection, program, rows, now)
    edited = sa.select(revisions.c.observation_key).filter_by(import_id=import_id)
    for keys in in_parts(database, sa.select(_c.key).where(_c.key.in_(edited))):
        with database.write() as connection:
            reverting.revert(connection, programs.lock(connection, program_id), import_id, keys, time.time())
    with database.write() as connection:
        program = programs.lock(connection, program_id)
        kind_of(program).take_back(connection, program, import_id, [])
        stored = service.find(connection, program, import_id)
        undone.training = deleting.retrain(connection, program, stored["created_at"], "import undone")
        if stored["status"] != "undone":  # the worker may have helped with a long one, and finished first
            programs.invalidate(connection, program)
            kind_of(program).after_undo(connection, program)
            service.save(connection, report.model_copy(update={"status": "undone"}))
    return undone


def finish_undoing(database: Database) -> None:
    """For the worker, in case the process that began an undo has died."""
    with database.read() as connection:
        begun = fetch(connection, sa.select(imports.c.id, imports.c.program_id).filter_by(status="undoing"))
    for one in begun:
        undo(database, one["program_id"], one["id"])


def _begin(connection: Connection, program: Program, report: Report, discard_later_work: bool) -> Undone:
    """Count what will go, end the models that learnt from it, and stop the import if it is still running."""
    id, sent, now = report.id or 0, kind_of(program).SENT, time.time()
    connection.execute(repeats.delete().filter_by(import_id=id))
    _hand_over_verdicts(connection, _review.import_id == id)
    for table, key in ((revisions, "observation_key"), (list_revisions, "checklist_key")):
        again = _repeats(revisions, table.c[key]).where(repeats.c.import_id > id)
        repeated = table.update().where(table.c.import_id == id, again.exists())
        connection.execute(repeated.values(import_id=again.scalar_subquery()))
    going = _c.import_id.is_not_distinct_from(id) & ~_c.withdrawn & ~_repeats(sent, _SENT_AS).exists()
    given = sa.and_(_review.import_id == id, _review.ended.is_(None), _review.observation_key == _c.key)
    undone = Undone(
        observations=connection.scalar(_COUNT.where(in_program(program.id), going)) or 0,
        verdicts=connection.scalar(_COUNT.where(given, ~going)) or 0,
        training=None,
    )
    if report.status == "undoing":
        return undone
    worked_on = connection.scalars(sa.select(_SENT_AS).where(in_program(program.id), going, _WORKED_ON)).all()
    if worked_on and not discard_later_work:
        raise Conflict(
            f"{len(worked_on):,} of this import's observations have since been reviewed or edited. "
            "To undo it and lose that work, set the option force."
        )
    its_own = sa.select(sa.func.min(sent.c.key)).where(~_repeats(sent, sent.c.key).exists())
    first = connection.scalar(its_own.where(sent.c.program_id == program.id, sent.c.import_id == id))
    review = connection.scalar(sa.select(sa.func.min(_review.id)).filter_by(import_id=id))
    if first or review:
        cause = "it learnt from an import that was undone"
        versions.bar(connection, program, cause, now, first and first % (1 << KEY_BITS), review)
    for keys in batched(sorted(set(worked_on)), paging.ROWS_AT_ONCE):
        _remove(connection, program, id, keys, discard_work=True)
    report.status, report.refusals = "undoing", []
    service.save(connection, report, refused_rows=None, choices=None)
    actions.record(connection, program.name, "import undone", id=id, observations=undone.observations)
    return undone


def _remove(
    connection: Connection, program: Program, import_id: int, keys: Sequence[int], discard_work: bool = False
) -> None:
    """Delete these readings or lists, or hand them to the first import that repeated them, or to none."""
    sent = kind_of(program).SENT
    theirs = (_c.import_id == import_id) & (_c.key.in_(keys) | _c.checklist_key.in_(keys))
    worked_on = () if discard_work else connection.scalars(sa.select(_SENT_AS).where(theirs, _WORKED_ON))
    heirs: dict[int, int | None] = dict.fromkeys(worked_on)
    again = _repeats(sent, sent.c.key)
    query = sa.select(sent.c.key, again.scalar_subquery()).where(sent.c.key.in_(keys), again.exists())
    heirs |= connection.execute(query.where(sent.c.import_id == import_id)).all()
    for heir in set(heirs.values()):
        kept = [key for key in heirs if heirs[key] == heir]
        query = WHOLE.where(theirs, _SENT_AS.in_(kept)).order_by(_c.key)
        _hand_over(connection, program, fetch_as(Observation, connection, query), heir)
        connection.execute(sent.update().where(sent.c.key.in_(kept)).values(import_id=heir))

    emptied = sa.and_(_list.key.in_(keys), _list.import_id == import_id, ~_list.withdrawn)
    emptied &= ~sa.exists().where(_c.checklist_key == _list.key)
    going = connection.scalars(sa.select(_c.key).where(theirs, ~_c.withdrawn)).all()
    whose = deleting.delete(connection, going)
    whose.update(connection.scalars(checklists.delete().where(emptied).returning(_list.observer_key)))
    deleting.forget_orphans(connection, whose)
    programs.invalidate(connection, program)


def _repeats(table: sa.Table, key: sa.ColumnElement[int]) -> sa.Select:
    """The first import that sent this row again. A call comes before any, as null."""
    again = sa.select(repeats.c.import_id).where(repeats.c.table_name == table.name, repeats.c.key == key)
    return again.order_by(repeats.c.import_id.nulls_first()).limit(1)


def _hand_over(connection: Connection, program: Program, rows: list[Observation], heir: int | None) -> None:
    """They count as having arrived now, live or in the later import."""
    program = programs.get(connection, program.id)
    if heir is None:
        before, history = program.arrivals, False
        programs.advance(connection, program, 0, arrived=len(rows))
    else:
        report = service.get(connection, program, heir)
        before, history = report.stored, not report.queued
        report.stored, report.duplicate = before + len(rows), max(report.duplicate - len(rows), 0)
        service.save(connection, report)
    for row in rows:
        row.import_id, row.history = heir, history and not row.reopened
    flags.enter(program, rows, before)
    rescoring.move(connection, program, rows, time.time())


def _hand_over_verdicts(connection: Connection, which: sa.ColumnElement[bool]) -> None:
    again = _repeats(review_table, _review.id)
    connection.execute(
        review_table.update().where(which, again.exists()).values(import_id=again.scalar_subquery())
    )
