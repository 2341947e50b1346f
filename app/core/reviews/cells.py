"""The verdict that a file's row gives."""

from typing import get_args

from pydantic import ValidationError

from app.core.kind.review import Review, Verdict
from app.files.cells import Entry
from app.files.submissions import why
from app.files.values import quoted

_VERDICTS = get_args(Verdict)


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
