"""Reading a form's history again, and undoing it."""

import time
from collections.abc import Sequence

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.problems import Conflict
from app.core.access import actions
from app.core.kind.protocol import kind_of
from app.core.models import versions
from app.core.observations import deleting, store
from app.core.programs import service as programs
from app.exchange.forms import seen, service
from app.exchange.forms.schemas import Service
from app.storage.database import Database, Row, among, fetch
from app.storage.paging import in_parts
from app.storage.tables.forms import form_submissions, unread
from app.storage.tables.imports import repeats
from app.storage.tables.observations import KEY_BITS, Observation, observations
from app.storage.tables.programs import Program

_seen = form_submissions.c
_SEEN = form_submissions.select().where(among(_seen.key))
_REPEATED = sa.select(repeats.c.key).where(repeats.c.table_name == observations.name, among(repeats.c.key))


def read_again(connection: Connection, program: Program, source: Service, now: float) -> Row:
    """The next poll takes every submission as news. Only what the mapping now reads otherwise is edited."""
    form = service.lock(connection, program, source, polled=True)
    connection.execute(
        form_submissions.update().filter_by(program_id=program.id, service=source).values(digests=[])
    )
    anew = {
        "connected_at": now,
        "asked_at": now,
        "paused": False,
        "due": True,
        "version": form["version"] + 1,
    }
    service.update(connection, form, **service.UNREAD, **anew)
    actions.record(connection, program.name, "form read again", service=source)
    return service.every(connection, program)[source]


def undo(database: Database, program: Program, source: Service, discard_later_work: bool = False) -> Row:
    """Delete what the form brought, and stop polling it. If cut short, the next call finishes it."""
    program.require("reading")
    theirs = sa.select(_seen.key).filter_by(program_id=program.id, service=source)
    if not discard_later_work:
        _refuse_if_worked_on(database, program, theirs)
    with database.write() as connection:
        programs.lock(connection, program.id)
        if form := service.find(connection, program.id, source):
            service.update(
                connection, form, **service.UNREAD, paused=True, due=False, version=form["version"] + 1
            )
        connection.execute(unread.delete().filter_by(program_id=program.id, service=source))
        last = connection.scalar(theirs.order_by(_seen.key.desc()).limit(1)) or 0  # later posts stay
    count, since = 0, time.time()
    for keys in in_parts(database, theirs):
        with database.write() as connection:
            program = programs.lock(connection, program.id)
            rows = _remove(connection, program, [key for key in keys if key <= last], discard_later_work)
        count, since = count + len(rows), min([since, *(row.received_at for row in rows)])
    with database.write() as connection:
        program = programs.lock(connection, program.id)
        kind_of(program).after_undo(connection, program)
        actions.record(connection, program.name, "form undone", service=source, observations=count)
        training = deleting.retrain(connection, program, since, "form undone") if count else None
    return {"observations": count, "training": training}


def _refuse_if_worked_on(database: Database, program: Program, theirs: sa.Select) -> None:
    count = 0
    for keys in in_parts(database, theirs):
        with database.read() as connection:
            count += sum(is_worked_on for _, is_worked_on in _brought(connection, program, keys))
    if count:
        cause = f"{count:,} of the form's readings have been reviewed or corrected here."
        raise Conflict(
            f"{cause} Reading its history again keeps that work. To undo it and lose that, set force."
        )


def _brought(connection: Connection, program: Program, keys: Sequence[int]) -> list[tuple[Observation, bool]]:
    """Each with whether it was worked on here. Not what a file also holds, nor what was withdrawn here."""
    submissions = fetch(connection, _SEEN, among=keys)
    followed = {one["id"] + end for one in submissions for end in one["withdrawn"]}
    marks = {one["id"] + end: known for one in submissions for end, known in one["readings"].items()}
    stored = store.find_all(connection, program, marks)
    rows = [row for row in stored.values() if not row.import_id and (row.id in followed or not row.withdrawn)]
    query = _REPEATED.where(repeats.c.import_id.is_not(None))
    repeated = {one["key"] for one in fetch(connection, query, among=[row.key for row in rows])}
    return [(row, _is_worked_on(program, row, marks[row.id])) for row in rows if row.key not in repeated]


def _is_worked_on(program: Program, row: Observation, marks: dict[str, str] | None) -> bool:
    is_as_sent = marks is not None and seen.marks_of(program, {"value": row.value}).items() <= marks.items()
    return not row.withdrawn and (row.verdict is not None or (row.edited and not is_as_sent))


def _remove(
    connection: Connection, program: Program, keys: Sequence[int], discard_work: bool
) -> list[Observation]:
    rows = [
        row for row, is_worked_on in _brought(connection, program, keys) if discard_work or not is_worked_on
    ]
    connection.execute(form_submissions.delete().where(_seen.key.in_(keys)))
    if rows:
        going = [row.key for row in rows]
        deleting.forget_orphans(connection, deleting.delete(connection, going))
        first = min(going) % (1 << KEY_BITS)
        versions.bar(connection, program, "it learnt from a form that was undone", time.time(), first, None)
    return rows
