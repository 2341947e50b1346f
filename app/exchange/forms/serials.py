"""Knowing Kobo's submissions by their serial numbers, and so which of them it no longer has."""

import time
from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sa
from sqlalchemy import Connection

from app.exchange.forms import service
from app.exchange.forms.submission import Submission
from app.storage.database import Row, fetch
from app.storage.tables.forms import form_submissions

# More gone between two sweeps is a project cleared for space, or an account that lost its view of them.
MOST_DELETED = 25

_c = form_submissions.c


def identify(connection: Connection, form: Row, submissions: list[Submission]) -> list[Submission]:
    """On older servers a submission's uuid changes with its edits, and two submissions can share one."""
    serials = [one.serial for one in submissions if one.serial]
    if not serials:
        return submissions
    near = _c.serial.in_(serials) | _c.id.in_([one.id for one in submissions])
    query = sa.select(_c.serial, _c.id).where(
        _c.program_id == form["program_id"], _c.serial.is_not(None), near
    )
    ids = {row["serial"]: row["id"] for row in fetch(connection, query)}
    taken = set(ids.values())
    for one in submissions:
        taken.add(ids.setdefault(one.serial, f"{one.id}-{one.serial}" if one.id in taken else one.id))
    return list({one.serial: replace(one, id=ids[one.serial]) for one in submissions}.values())


def note_missing(
    connection: Connection, form: Row, span: tuple[int, int | None], listed: Sequence[Submission]
) -> None:
    after, last = span
    missing = _c.serial.not_in([one.serial for one in listed])
    within = [_c.serial > after, sa.true() if last is None else _c.serial <= last]
    changed = form_submissions.update().where(
        _c.program_id == form["program_id"], *within, _c.missing != missing
    )
    connection.execute(changed.values(missing=missing))


def deleted(connection: Connection, form: Row) -> list[Submission]:
    """At the end of a sweep: those to withdraw. If one comes back, it is known again by its id."""
    missing = (_c.program_id == form["program_id"]) & _c.missing
    ids = connection.scalars(sa.select(_c.id).where(missing).limit(MOST_DELETED + 1)).all()
    count = connection.execute(
        form_submissions.update().where(missing).values(serial=None, missing=False)
    ).rowcount
    if count > MOST_DELETED:
        service.update(connection, form, cleared=form["cleared"] + count)
        return []
    return [Submission(id, {}, {}, time.time(), 0, removed=True, polled=True) for id in ids]
