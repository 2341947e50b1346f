"""What KoboToolbox's REST service posts, and where it keeps photos."""

import re
from hashlib import blake2b
from typing import Any

from app.common import limits
from app.common.fields import time_of
from app.exchange.forms.submission import LOCATION, Submission, answers_of, seconds_at, text_of
from app.storage.database import Row

NO_ID = "It has no _uuid. In Kobo's REST service, select no subset of fields and add no custom wrapper."

# Kobo's other keys that start with `_` are its own bookkeeping, which changes between retries.
_BOOKKEEPING = re.compile(
    r"_(id|status|version_|xform_id_string|validation_status|supplementalDetails)(/.*)?"
)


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
        # Kobo does not say when an edit was made, only that it is one.
        revision=float(bool(replaced) or current not in ("", id)),
        fault=None if usable else NO_ID,
    )


def photo_address(settings: Row, link: str) -> str | None:
    """The link, if it is exactly that of an attachment of this form."""
    if not settings["url"]:
        return None
    form = re.escape(f"{settings['url']}/api/v2/assets/{settings['form']}/data/")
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
                    photos[text_of(attachment.get("question_xpath") or questions.get(name, name))] = text_of(
                        link
                    )
    return photos
