"""ODK Central's API: signing in, its submissions, and where it keeps photos."""

import re
import time
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import quote, unquote, urlencode

import httpx

from app.common import limits, remote
from app.common.remote import Answer, RemoteFault, origin_of
from app.exchange.forms.submission import (
    Page,
    Submission,
    answers_of,
    content_of,
    repeats_of,
    seconds_at,
    text_of,
)
from app.storage.database import Row

NAME = "ODK Central"
SECRET = "password"
# Central stamps a submission before it is committed, so one can appear with a time that we have passed.
OVERLAP_SECONDS = 600
ANSWER_SECONDS = 60
ENCRYPTED = "It is encrypted, so Central does not give its answers."

_IMAGE = re.compile(r".+\.(jpe?g|png|gif|webp|heic|avif)", re.IGNORECASE)
_KEPT = ("submitterId", "submitterName", "deviceId")  # of `__system`: any may be what names the observer


def form_address(settings: Row) -> str:
    return f"{settings['url']}/v1/projects/{settings['project']}/forms/{quote(settings['form'], safe='')}"


def credentials(form: Row) -> dict[str, str]:
    return {"Authorization": f"Bearer {form['session']}"}


async def get(form: Row, address: str, limit: int) -> Answer:
    """It may put a new session in the form. Saved, that serves every process for the day that it lasts."""

    async def call() -> Answer:
        return await remote.call("GET", address, ANSWER_SECONDS, limit, headers=credentials(form))

    if form["session"] and (answer := await call()).status != 401:
        return answer
    form["session"] = await _sign_in(form)
    return await call()


async def latest(form: Row, count: int) -> list[Submission]:
    answer = await get(form, _first_page(form | {"since": 0}, count), limits.FORM_PAGE_BYTES)
    return [submission_of(form["settings"], one) for one in _listing(answer)["value"][:count]]


async def page(form: Row, count: int) -> Page:
    """What has changed. Central gives the newest first, so `since` may move only after the last page."""
    address = form["paging"]["next"] if form["paging"] else _first_page(form, count, "deletedAt")
    answer = await get(form, address, limits.FORM_PAGE_BYTES)
    if answer.status in (400, 501) and not form["paging"]:  # an older Central cannot list what was deleted
        answer = await get(form, _first_page(form, count), limits.FORM_PAGE_BYTES)
    content = _listing(answer)
    submissions = [submission_of(form["settings"], one) for one in content["value"]]
    by_id = {one.id: one for one in sorted(submissions, key=lambda one: one.revision)}
    ordered = sorted(by_id.values(), key=lambda one: one.submitted_at)

    paging = form["paging"] or {"began": _server_time(answer), "newest": form["since"], "next": None}
    deletions = [seconds_at(one["__system"].get("deletedAt")) or 0 for one in content["value"]]
    newest = max([paging["newest"], *deletions, *(one.revision for one in ordered)])
    link = content.get("@odata.nextLink")
    if not (link and ordered):
        since = max(form["since"], min(newest, paging["began"] - OVERLAP_SECONDS))
        return Page(ordered, {"paging": None, "since": since})
    following = _on_our_server(address, link)
    if following == paging["next"]:
        raise RemoteFault("Central's link to the next page led to the same page.")
    return Page(ordered, {"paging": paging | {"newest": newest, "next": following}})


def submission_of(settings: Row, content: Any) -> Submission:
    match content:
        case {"__id": str(given), "__system": dict(system)} if seconds_at(system.get("submissionDate")):
            stamps = [seconds_at(system.get(name)) or 0 for name in ("submissionDate", "updatedAt")]
        case _:
            raise RemoteFault("Central sent a submission with no id or time.")
    id = text_of(given)
    answers = answers_of(content | {"__system": {name: system.get(name) for name in _KEPT}})
    folder = f"{form_address(settings)}/submissions/{quote(id, safe='')}/attachments/"
    return Submission(
        id=id.removeprefix("uuid:")[: limits.ID_LENGTH],
        answers=answers,
        photos={
            path: folder + quote(text, safe="") for path, text in answers.items() if _IMAGE.fullmatch(text)
        },
        submitted_at=stamps[0],
        revision=max(stamps),
        removed=system.get("reviewState") == "rejected" or bool(system.get("deletedAt")),
        fault=ENCRYPTED if system.get("status") else None,
        repeats=repeats_of(content, whole_paths=False),
        polled=True,
    )


def photo_address(settings: Row, link: str) -> str | None:
    """The link, if it is exactly that of an attachment of this form."""
    folder = form_address(settings) + "/submissions/"
    found = re.fullmatch(re.escape(folder) + r"([^/?#]+)/attachments/([^/?#]+)", link)
    parts = [unquote(part) for part in found.groups()] if found else []
    # A server or its proxy could read any of these as a step to another path.
    if not parts or any(re.search(r"^\.|[/\\;\x00-\x1f]|%[0-9a-fA-F]{2}", part) for part in parts):
        return None
    return folder + "/attachments/".join(quote(part, safe="") for part in parts)


async def _sign_in(form: Row) -> str:
    settings = form["settings"]
    given = {"email": settings["email"], "password": form["secret"]}
    answer = await remote.call("POST", f"{settings['url']}/v1/sessions", ANSWER_SECONDS, 1 << 20, json=given)
    if answer.status == 401:
        raise RemoteFault("Central refused the email and password.")
    return quote(content_of(answer, NAME, "token", str)["token"], safe="!$+/=")


def _listing(answer: Answer) -> dict[str, Any]:
    if answer.status in (403, 404):
        raise RemoteFault(
            f"Central answered {answer}. Check the project's number and the form's id, "
            "and that this user is a viewer of the project."
        )
    return content_of(answer, NAME, "value", list)


def _first_page(form: Row, count: int, *also: str) -> str:
    since = (
        datetime.fromtimestamp(form["since"], UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    )
    changed = " or ".join(f"__system/{name} ge {since}" for name in ("submissionDate", "updatedAt", *also))
    query = urlencode({"$top": count, "$filter": changed, "$expand": "*"}, safe="$*", quote_via=quote)
    return f"{form_address(form['settings'])}.svc/Submissions?{query}"


def _on_our_server(address: str, link: object) -> str:
    """Central writes its public name in links. Whatever that is, the session goes only to the admin's."""
    try:
        return origin_of(address) + httpx.URL(address).join(str(link)).raw_path.decode()
    except (httpx.InvalidURL, ValueError):
        raise RemoteFault("Central's link to the next page is not an address.") from None


def _server_time(answer: Answer) -> float:
    """Its clock, not ours, is the one that stamps submissions."""
    with suppress(ValueError):
        return parsedate_to_datetime(answer.headers.get("date", "")).timestamp()
    return time.time()
