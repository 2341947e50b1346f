"""KoboToolbox: what its REST service posts, its API, and where it keeps photos."""

import re
import time
from dataclasses import replace
from hashlib import blake2b
from typing import Any
from urllib.parse import urlencode

from app.common import limits, remote
from app.common.fields import time_of
from app.common.remote import Answer, RemoteFault
from app.exchange.forms.submission import (
    LOCATION,
    Page,
    Submission,
    answers_of,
    content_of,
    repeats_of,
    seconds_at,
    text_of,
)
from app.storage.database import Row, to_json

NAME = "KoboToolbox"
SECRET = "token"
ANSWER_SECONDS = 60
# Kobo cannot say what has changed, so it is swept: read whole. On average, at no more than this pace.
SWEPT_A_MINUTE = 100
LONGEST_REST = 86_400
NO_ID = "It has no _uuid. In Kobo's REST service, select no subset of fields and add no custom wrapper."

# Kobo's other keys that start with `_` are its own bookkeeping, which changes between retries.
_BOOKKEEPING = re.compile(
    r"_(id|status|version_|xform_id_string|validation_status|supplementalDetails)(/.*)?"
)


def credentials(form: Row) -> dict[str, str]:
    return {"Authorization": f"Token {form['secret']}"}


async def get(form: Row, address: str, limit: int) -> Answer:
    return await remote.call("GET", address, ANSWER_SECONDS, limit, headers=credentials(form))


async def latest(form: Row, count: int) -> list[Submission]:
    return (await _list(form, limit=count, sort=to_json({"_id": -1})))[0][:count]


async def page(form: Row, count: int) -> Page:
    """What is new, or else a part of a sweep. It goes by serial: a deletion would shift an offset."""
    now = time.time()
    sweep = form["sweep_at"] <= now or form["swept_at"] < form["asked_at"]
    paging = form["paging"] or {
        "sweep": sweep and now,
        "after": 0 if sweep else int(form["since"]),
        "count": 0,
    }
    after = paging["after"]
    query = {"query": to_json({"_id": {"$gt": after}}), "sort": to_json({"_id": 1})}
    submissions, more = await _list(form, limit=count, **query)
    serials = [one.serial or 0 for one in submissions]
    if more and not (serials and serials == sorted(serials) and serials[0] > after):
        raise RemoteFault(f"{NAME} did not list the submissions in the order that was asked for.")
    last, taken = max([after, *serials]), paging["count"] + len(serials)
    progress: Row = {"paging": None, "since": max(form["since"], last)}
    if more:
        progress["paging"] = paging | {"after": last, "count": taken}
    elif paging["sweep"]:
        progress["swept_at"] = paging["sweep"]
        progress["sweep_at"] = now + min(taken // SWEPT_A_MINUTE * 60, LONGEST_REST)
    return Page(submissions, progress, (after, last if more else None) if paging["sweep"] else None)


async def _list(form: Row, **query: Any) -> tuple[list[Submission], bool]:
    """And whether more follow."""
    address = f"{_data_address(form['settings'])}?{urlencode({'format': 'json', **query})}"
    answer = await get(form, address, limits.FORM_PAGE_BYTES)
    if answer.status in (401, 403):
        raise RemoteFault(f"{NAME} refused the token.")
    if answer.status == 404:  # also its answer to an account that may not see the project
        advice = "Check the project's id, and that the token's account may view its submissions."
        raise RemoteFault(f"{NAME} answered {answer}. {advice}")
    content = content_of(answer, NAME, "results", list)
    return [_polled(one) for one in content["results"]], bool(content.get("next"))


def _polled(content: Any) -> Submission:
    match content:
        case {"_id": int(serial)} if 0 < serial < 2**53:
            status = content.get("_validation_status")
            rejected = isinstance(status, dict) and status.get("uid") == "validation_status_not_approved"
            return replace(submission_of(content, time.time()), serial=serial, polled=True, removed=rejected)
    raise RemoteFault(f"{NAME} sent a submission with no _id.")


def _data_address(settings: Row) -> str:
    return f"{settings['url']}/api/v2/assets/{settings['form']}/data/"


def submission_of(content: dict[str, Any], now: float) -> Submission:
    answers = {path: text for path, text in answers_of(content).items() if not _BOOKKEEPING.fullmatch(path)}
    submitted_at = seconds_at(answers.get("_submission_time"))
    if submitted_at:
        answers["_submission_time"] = text_of(time_of(submitted_at))
    match content.get(LOCATION):
        case [latitude, longitude] if None not in (latitude, longitude):
            answers[LOCATION] = text_of(f"{latitude} {longitude}")

    root, current, replaced = (
        answers.get(name, "").removeprefix("uuid:")
        for name in ("meta/rootUuid", "_uuid", "meta/deprecatedID")
    )
    current = current or answers.get("meta/instanceID", "").removeprefix("uuid:")
    id = root or replaced or current
    usable = 0 < len(id) <= limits.ID_LENGTH
    return Submission(
        id=id if usable else "unknown-" + blake2b(repr(content).encode(), digest_size=8).hexdigest(),
        answers=answers,
        photos=_photos(content.get("_attachments"), answers),
        submitted_at=submitted_at or now,
        revision=float(bool(replaced) or current not in ("", id)),
        fault=None if usable else NO_ID,
        repeats=repeats_of(content, whole_paths=True),
        version=current,
        replaces=replaced,
    )


def photo_address(settings: Row, link: str) -> str | None:
    """The link, if it is exactly that of an attachment of this form."""
    if not settings["url"]:
        return None
    form = re.escape(_data_address(settings))
    found = re.fullmatch(
        rf"({form}[\w-]+/attachments/\w+)(/(?:small|medium|large))?/?(\?format=json)?", link, re.A
    )
    return found and f"{found[1]}{found[2] or ''}/"


def _photos(attachments: Any, answers: dict[str, str]) -> dict[str, str]:
    # Older servers do not name an attachment's question, but its answer is the file's name.
    questions = {text.replace(" ", "_"): path for path, text in answers.items()}
    photos = {}
    for attachment in attachments if isinstance(attachments, list) else []:
        match attachment:
            case {"mimetype": str(kind), "download_url": str(link)} if kind.startswith("image/"):
                name = text_of(attachment.get("filename")).rpartition("/")[2]
                if not attachment.get("is_deleted"):
                    question = attachment.get("question_xpath") or questions.get(name, name)
                    photos[text_of(question)] = text_of(link)
    return photos
