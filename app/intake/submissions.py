"""What files of readings and of checklists have in common once their cells are read."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Protocol, get_args

from pydantic import ValidationError
from sqlalchemy import Connection

from app.intake.cells import Entry, Reader
from app.intake.values import quoted
from app.observations.store import History
from app.problems import Refusal
from app.programs.service import Program
from app.reviews.schemas import Review, Verdict

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_VERDICTS = get_args(Verdict)


@dataclass(slots=True)
class Submission:
    """What a request would have sent, and the rows that it was made from."""

    content: Any
    entries: list[Entry]
    plain_id: str = ""  # of one whose id the import made: see `app.intake.identity`


class FileKind(Protocol):
    """`app.intake.readings` or `app.intake.checklists`.

    In the end each entry has `refused`, or else a `status`: stored, duplicate or missing.
    """

    def batches(self, reader: Reader, size: int) -> Iterator[list[Entry]]: ...

    def submissions(self, reader: Reader, entries: Iterable[Entry]) -> list[Submission]: ...

    def submit(
        self,
        connection: Connection,
        program: Program,
        submissions: Sequence[Submission],
        now: float,
        history: History,
        dry_run: bool = False,
    ) -> None:
        """Also gives each entry its `observation` row and its `answer`, where it has them."""


def file_kind(program: Program) -> FileKind:
    from app.intake import checklists, readings

    return readings if program.kind == "reading" else checklists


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


def check_verdict(entry: Entry) -> None:
    """Refuse the entry if its verdict is unsound, before its observation is stored."""
    has_truth = entry.get("true_value") is not None or entry.get("true_species") is not None
    if (verdict := entry.get("verdict")) is not None:
        word = entry["verdict"] = verdict.casefold().replace(" ", "_")
        if word not in _VERDICTS:
            entry["refused"] = "verdict", f"{quoted(verdict)} is not one of {', '.join(_VERDICTS)}"
        elif word != "correct" and has_truth != (word == "corrected"):
            entry["refused"] = "verdict", f"{word} {'goes with no' if has_truth else 'needs a'} true value"
    elif not has_truth:
        return
    if abs(entry.get("true_value") or 0) > 1e15:
        entry["refused"] = "true_value", "is too large a number"
    if entry.get("note") or entry.get("true_species"):
        try:
            Review.model_validate(
                {"verdict": "corrected"} | {name: entry.get(name) for name in ("note", "true_species")}
            )
        except ValidationError as error:
            entry["refused"] = why(error)
