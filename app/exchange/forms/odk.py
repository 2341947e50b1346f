"""ODK Central's API: signing in, its submissions, and where it keeps photos."""

import asyncio
import re
from typing import Any
from urllib.parse import quote, unquote

import orjson

from app.common import limits, remote
from app.common.remote import Answer, RemoteFault
from app.exchange.forms import service
from app.exchange.forms.submission import Submission, answers_of, seconds_at, text_of
from app.storage.database import Database, Row

ANSWER_SECONDS = 60
ENCRYPTED = "It is encrypted, so Central does not give its answers."

_IMAGE = re.compile(r".+\.(jpe?g|png|gif|webp|heic|avif)", re.IGNORECASE)
_KEPT = ("submitterId", "submitterName", "deviceId")  # of `__system`: any may be what names the observer


def form_address(settings: Row) -> str:
    return f"{settings['url']}/v1/projects/{settings['project']}/forms/{quote(settings['form'], safe='')}"


async def get(database: Database, form: Row, address: str, limit: int) -> Answer:
    """Call Central. One session serves every process for the day that it lasts."""

    async def call() -> Answer:
        headers = {"Authorization": f"Bearer {form['session']}"}
        return await remote.call("GET", address, ANSWER_SECONDS, limit, headers=headers)

    def save() -> None:
        with database.write() as connection:
            service.update(connection, form, session=form["session"])

    if form["session"] and (answer := await call()).status != 401:
        return answer
    form["session"] = await _sign_in(form)
    await asyncio.to_thread(save)
    return await call()


def content_of(answer: Answer, name: str, kind: type) -> dict[str, Any]:
    """A successful answer's JSON, which must have this field."""
    if answer.status != 200:
        advice = " Give the address that it redirects to." if answer.location else ""
        raise RemoteFault(f"Central answered {answer}.{advice}")
    try:
        content = orjson.loads(answer.body)
    except orjson.JSONDecodeError:
        content = None
    if not (isinstance(content, dict) and isinstance(content.get(name), kind)):
        raise RemoteFault("The answer was not one of ODK Central's. Check the server's address.")
    return content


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
    return quote(content_of(answer, "token", str)["token"], safe="!$+/=")
