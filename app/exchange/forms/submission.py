"""A submission as either service sends it, brought to one shape."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import orjson

from app.common import limits
from app.common.remote import Answer, RemoteFault
from app.storage.database import Row

LOCATION = "_geolocation"

# What a form notes of the phone and its owner. No reading needs it, so it is never kept.
_PRIVATE = re.compile(r"(.*/)?(phonenumber|simserial|subscriberid|audit)", re.IGNORECASE)
_NO_REPEATS = ("_attachments", "_notes", "_supplementalDetails")  # Kobo's own lists


@dataclass(frozen=True)
class Submission:
    id: str  # outlives edits
    answers: dict[str, str]  # by the question's path, such as rain/amount
    photos: dict[str, str]  # their links, likewise
    submitted_at: float
    revision: float  # greater for a later one. Zero says that it replaces nothing.
    removed: bool = False  # rejected or deleted on the server
    fault: str | None = None  # why no mapping can read it
    # The answers of each round of each repeat, by its place, such as 1 or, in a repeat within that, 1.2
    repeats: dict[str, dict[str, str]] = field(default_factory=dict)
    # Kobo does not date its edits. It gives each an id, and names the one before.
    version: str = ""
    replaces: str = ""
    serial: int | None = None  # Kobo's number for it, if it was polled
    polled: bool = False

    @property
    def supersedes(self) -> bool:
        """Whether it may change what is stored. A post that is no edit may only repeat it."""
        return self.polled or bool(self.revision)

    def texts(self) -> list[str]:
        return [text for answers in (self.answers, *self.repeats.values()) for text in answers.values()]


@dataclass(frozen=True)
class Page:
    """One answer to a poll."""

    submissions: list[Submission]  # oldest first
    progress: Row  # the form's new columns, once they are taken
    # Where the server does not list what was deleted: it holds no others above this serial, and up to this.
    span: tuple[int, int | None] | None = None


def content_of(answer: Answer, server: str, name: str, kind: type) -> dict[str, Any]:
    """A successful answer's JSON, which must have this field."""
    if answer.status != 200:
        advice = " Give the address that it redirects to." if answer.location else ""
        raise RemoteFault(f"{server} answered {answer}.{advice}")
    try:
        content = orjson.loads(answer.body)
    except orjson.JSONDecodeError:
        content = None
    if not (isinstance(content, dict) and isinstance(content.get(name), kind)):
        raise RemoteFault(f"The answer was not one of {server}'s. Check the server's address.")
    return content


def answers_of(content: dict[str, Any], prefix: str = "") -> dict[str, str]:
    """Every answer outside repeats, as text. A point is "latitude longitude"."""
    flat = _flat(content, prefix)
    return {path: text for path, text in flat if isinstance(text, str) and not _PRIVATE.fullmatch(path)}


def repeats_of(content: dict[str, Any], whole_paths: bool, prefix: str = "") -> dict[str, dict[str, str]]:
    """Within a repeat, Kobo gives each question's whole path and Central only the rest of it."""
    rounds = [
        ("" if whole_paths else f"{path}/", one)
        for path, listed in _flat(content, prefix)
        if isinstance(listed, list) and not path.startswith(_NO_REPEATS)
        for one in listed
        if isinstance(one, dict)
    ]
    found = {}
    for number, (start, one) in enumerate(rounds, 1):
        found[str(number)] = answers_of({name: one[name] for name in one if name != "__id"}, start)
        found |= {f"{number}.{place}": inner for place, inner in repeats_of(one, whole_paths, start).items()}
    return found


def text_of(value: Any) -> str:
    """One character longer than any field may be, so that cutting it cannot pass unseen."""
    return "" if value is None else str(value).replace("\0", "")[: limits.TEXT_LENGTH + 1]


def seconds_at(stamp: Any) -> float | None:
    """A server's own time, which is UTC where it has no offset."""
    try:
        time = datetime.fromisoformat(stamp)
    except (TypeError, ValueError):
        return None
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp() if 1970 < time.year < 9000 else None


def _flat(group: dict[str, Any], prefix: str) -> Iterator[tuple[str, str | list[Any]]]:
    for name, value in group.items():
        path = text_of(prefix + name)[: limits.ID_LENGTH]
        match value:
            case {"type": "Point", "coordinates": [longitude, latitude, *_]}:
                point = text_of(f"{latitude} {longitude}")
                yield from ((path, point), (LOCATION, point))
            case dict():
                yield from _flat(value, path + "/")
            case list():
                yield path, value
            case _:
                yield path, text_of(value)
