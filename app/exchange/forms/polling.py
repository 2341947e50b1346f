"""Polling form servers, a page at a time."""

import asyncio
import time
from collections.abc import Sequence

import sqlalchemy as sa
import structlog
from sqlalchemy import Connection

from app.common.problems import Refusal
from app.core.programs import service as programs
from app.exchange.forms import receiving, serials, service
from app.exchange.forms.servers import SERVERS
from app.exchange.forms.submission import Submission
from app.storage.database import Database, Row, fetch
from app.storage.tables.forms import forms

PAGE_ROWS = 250
LONGEST_REST = 900

log = structlog.get_logger()


def make_due(connection: Connection, now: float) -> None:
    """A server that keeps failing rests for longer each time."""
    for form in fetch(connection, forms.select().where(forms.c.secret.is_not(None), ~forms.c.paused)):
        rest = min(30 * 2 ** min(form["failures"], 10), LONGEST_REST)
        if form["failures"] < 2 or now >= form["polled_at"] + rest:
            service.update(connection, form, due=True)


def due(connection: Connection) -> list[int]:
    return list(connection.scalars(sa.select(forms.c.id).where(forms.c.due)))


def poll(database: Database, id: int) -> None:
    """Take the next page. If more follow, the form is due again at once."""
    with database.write() as connection:
        this = forms.update().where(forms.c.id == id, forms.c.secret.is_not(None), ~forms.c.paused)
        found = fetch(connection, this.values(due=False).returning(forms))
    for form in found:
        try:
            outcome = _take_page(database, form) | {"error": None, "failures": 0}
        except Refusal as refusal:
            log.warning("a poll of a form server failed", form=id, cause=str(refusal))
            outcome = {"error": str(refusal), "failures": form["failures"] + 1}
            if form["failures"] >= 2:  # either may itself be what fails
                outcome["paging"] = form["session"] = None
        with database.write() as connection:
            service.update(connection, form, **outcome, session=form["session"], polled_at=time.time())


def _take_page(database: Database, form: Row) -> Row:
    page = asyncio.run(SERVERS[form["service"]].page(form, PAGE_ROWS))
    with database.read() as connection:
        submissions = serials.identify(connection, form, page.submissions)
    for start in range(0, len(submissions), receiving.AT_ONCE):
        with database.write() as connection:
            if not _is_unchanged(connection, form):
                return {}
            _receive(connection, form, submissions[start : start + receiving.AT_ONCE])
        database.give_way()
    if page.span:
        with database.write() as connection:
            if not _is_unchanged(connection, form):
                return {}
            serials.note_missing(connection, form, page.span, submissions)
            if not page.progress["paging"]:
                _receive(connection, form, serials.deleted(connection, form))
    return page.progress | ({"due": True} if page.progress["paging"] else {})


def _is_unchanged(connection: Connection, form: Row) -> bool:
    """Takes the program's lock. A page that was asked for under other settings is dropped."""
    programs.lock(connection, form["program_id"])
    return service.update(connection, form, polled_at=time.time())


def _receive(connection: Connection, form: Row, submissions: Sequence[Submission]) -> None:
    if submissions:
        receiving.receive(connection, form["program_id"], form["service"], submissions, time.time())
