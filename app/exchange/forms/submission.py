"""A submission as either service sends it, brought to one shape."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from app.common import limits

LOCATION = "_geolocation"

# What a form notes of the phone and its owner. No reading needs it, so it is never kept.
_PRIVATE = re.compile(r"(.*/)?(phonenumber|simserial|subscriberid|audit)", re.IGNORECASE)


@dataclass(frozen=True)
class Submission:
    id: str  # outlives edits
    answers: dict[str, str]  # by the question's path, such as rain/amount
    photos: dict[str, str]  # their links, likewise
    submitted_at: float
    revision: float  # greater for a later one. Zero says that it replaces nothing.
    removed: bool = False  # rejected or deleted on the server
    fault: str | None = None  # why no mapping can read it


def answers_of(content: dict[str, Any]) -> dict[str, str]:
    """Every answer as text. A point is "latitude longitude", and repeats are left out."""
    return {path: text for path, text in _flat(content, "") if not _PRIVATE.fullmatch(path)}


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


def _flat(group: dict[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for name, value in group.items():
        path = text_of(prefix + name)[: limits.ID_LENGTH]
        match value:
            case {"type": "Point", "coordinates": [longitude, latitude, *_]}:
                point = text_of(f"{latitude} {longitude}")
                yield from ((path, point), (LOCATION, point))
            case dict():
                yield from _flat(value, path + "/")
            case list():
                pass
            case _:
                yield path, text_of(value)
