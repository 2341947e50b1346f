"""Polling ODK Central, a page at a time."""

import asyncio
import time
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from urllib.parse import quote, urlencode

import httpx
import sqlalchemy as sa
import structlog
from sqlalchemy import Connection

from app.common import limits
from app.common.problems import Refusal
from app.common.remote import Answer, RemoteFault, origin_of
from app.core.programs import service as programs
from app.exchange.forms import odk, receiving, service
from app.exchange.forms.submission import seconds_at
from app.storage.database import Database, Row, fetch
from app.storage.tables.forms import forms

PAGE_ROWS = 250
# Central stamps a submission before it is committed, so one can appear with a time that we have passed.
OVERLAP_SECONDS = 600
LONGEST_REST = 900

log = structlog.get_logger()


def make_due(connection: Connection, now: float) -> None:
    """A server that keeps failing rests for longer each time."""
    for form in fetch(connection, forms.select().where(forms.c.service == "odk")):
        rest = min(30 * 2 ** min(form["failures"], 10), LONGEST_REST)
        if form["failures"] < 2 or now >= form["polled_at"] + rest:
            service.update(connection, form, due=True)


def due(connection: Connection) -> list[int]:
    return list(connection.scalars(sa.select(forms.c.id).where(forms.c.due)))


def poll(database: Database, id: int) -> None:
    """Take the next page. If more follow, the form is due again at once."""
    with database.write() as connection:
        found = fetch(connection, forms.update().where(forms.c.id == id).values(due=False).returning(forms))
    for form in found:
        try:
            outcome = _take_page(database, form) | {"error": None, "failures": 0}
        except Refusal as refusal:
            log.warning("a poll of ODK Central failed", form=id, cause=str(refusal))
            outcome = {"error": str(refusal), "failures": form["failures"] + 1}
            if form["failures"] >= 2:
                outcome |= {"paging": None, "session": None}  # either may itself be what fails
        with database.write() as connection:
            service.update(connection, form, **outcome, polled_at=time.time())


def _take_page(database: Database, form: Row) -> Row:
    """Central gives the newest first, so `since` may move only after the last page."""
    answer = asyncio.run(_fetch(database, form))
    content = odk.content_of(answer, "value", list)
    submissions = [odk.submission_of(form["settings"], one) for one in content["value"]]
    latest = {one.id: one for one in sorted(submissions, key=lambda one: one.revision)}
    ordered = sorted(latest.values(), key=lambda one: one.submitted_at)
    for start in range(0, len(ordered), receiving.AT_ONCE):
        with database.write() as connection:
            programs.lock(connection, form["program_id"])
            if not service.update(connection, form, polled_at=time.time()):
                return {}
            receiving.receive(
                connection, form["program_id"], "odk", ordered[start : start + receiving.AT_ONCE], time.time()
            )
        database.give_way()

    paging = form["paging"] or {"began": _server_time(answer), "newest": form["since"], "next": None}
    deletions = [seconds_at(one["__system"].get("deletedAt")) or 0 for one in content["value"]]
    newest = max([paging["newest"], *deletions, *(one.revision for one in ordered)])
    link = content.get("@odata.nextLink")
    if not (link and ordered):
        return {"paging": None, "since": max(form["since"], min(newest, paging["began"] - OVERLAP_SECONDS))}
    following = _on_our_server(form, link)
    if following == paging["next"]:
        raise RemoteFault("Central's link to the next page led to the same page.")
    return {"paging": paging | {"newest": newest, "next": following}, "due": True}


async def _fetch(database: Database, form: Row) -> Answer:
    if form["paging"]:
        answer = await odk.get(database, form, form["paging"]["next"], limits.FORM_PAGE_BYTES)
    else:
        answer = await odk.get(database, form, _first_page(form, "deletedAt"), limits.FORM_PAGE_BYTES)
        if answer.status in (400, 501):  # an older Central, which cannot list deleted submissions
            answer = await odk.get(database, form, _first_page(form), limits.FORM_PAGE_BYTES)
    if answer.status in (403, 404):
        raise RemoteFault(
            f"Central answered {answer}. Check the project's number and the form's id, "
            "and that this user is a viewer of the project."
        )
    return answer


def _first_page(form: Row, *also: str) -> str:
    since = (
        datetime.fromtimestamp(form["since"], UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    )
    changed = " or ".join(f"__system/{name} ge {since}" for name in ("submissionDate", "updatedAt", *also))
    query = urlencode({"$top": PAGE_ROWS, "$filter": changed}, safe="$", quote_via=quote)
    return f"{odk.form_address(form['settings'])}.svc/Submissions?{query}"


def _on_our_server(form: Row, link: object) -> str:
    """Central writes its public name in links. Whatever that is, the session goes only to the admin's."""
    try:
        path = httpx.URL(_first_page(form)).join(str(link)).raw_path.decode()
    except (httpx.InvalidURL, ValueError):
        raise RemoteFault("Central's link to the next page is not an address.") from None
    return origin_of(form["settings"]["url"]) + path


def _server_time(answer: Answer) -> float:
    """Its clock, not ours, is the one that stamps submissions."""
    with suppress(ValueError):
        return parsedate_to_datetime(answer.headers.get("date", "")).timestamp()
    return time.time()
