"""What files of readings and of checklists have in common once their cells are read."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import ValidationError

from app.common.problems import Refusal
from app.files.cells import Entry

OUTDATED = "Counted as duplicates, since they say what has since been corrected"

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(slots=True)
class Submission:
    """What a request would have sent, and the rows that it was made from."""

    content: Any
    entries: list[Entry]
    plain_id: str = ""  # that release 0.1.0 would have made for it: see `app.core.observers.erased`


def moment_of(seconds: float) -> datetime:
    return _EPOCH + timedelta(0, seconds)  # unlike `fromtimestamp`, this works before 1970 on Windows


def why(error: Refusal | ValidationError) -> tuple[str, str]:
    """The field and the cause, as an entry's `refused`."""
    refusal = Refusal.of(error) if isinstance(error, ValidationError) else error
    if not refusal.errors:
        return "", str(refusal)
    field, message = refusal.errors[0]["field"], refusal.errors[0]["message"]
    return "" if field == "body" else field.replace("prior.", "prior_"), message.removeprefix(f"{field}: ")


def lacks(entry: Entry, *fields: str) -> bool:
    """Refuse the entry if one of these is empty."""
    for field in fields:
        if entry.get(field) is None:
            entry["refused"] = field, "is empty"
            return True
    return False


def note(entry: Entry, sentence: str) -> None:
    """The report counts the rows that have each."""
    entry["notes"] = [*entry.get("notes", ()), sentence]


def tidy_place(entry: Entry) -> None:
    if entry.get("latitude") == entry.get("longitude") == 0:
        entry["latitude"] = entry["longitude"] = None
        note(entry, "Given no place, since latitude 0 and longitude 0 stand for none")
