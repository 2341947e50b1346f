"""What every kind's export says of an observation: the value to use, the model's view, and a quality flag."""

from typing import Any

from app.inference.wording import PROBABLY
from app.storage.database import Row
from app.storage.tables.observations import Observation

PASS, SUSPECT, FAIL = 1, 3, 4  # QARTOD's flags, which here describe what was submitted
_CHECKED = {"correct": PASS, "corrected": FAIL, "rejected": FAIL}
_DOUBTS = ("likely_error", "future_time")
BEST = ("best_value", "best_value_source", "estimate", "estimate_probability")


def best_cells(sent: Any, verdict: str | None, reviewed: Any, score: Row, above: float | None) -> list[Any]:
    """The cells of BEST. `sent` and `reviewed` are None where they are impossible."""
    named, error = score["correction"] if sent is not None else None, score["error_probability"]
    estimate: list[Any] = [None, None]  # probably wrong, and nothing to put in its place
    if named:
        estimate = [named["value"], round(named["probability"], 6)]
    elif sent is not None and error <= PROBABLY:
        estimate = [sent, round(1 - error, 6)]

    best, source = sent, "submitted"
    if verdict in _CHECKED:
        best, source = reviewed, "reviewer"
    elif named and above is not None and estimate[1] >= above:
        best, source = named["value"], "model"
    return [best, None if best is None else source, *estimate]


def qartod_flag(row: Observation, score: Row) -> int:
    if row.verdict in _CHECKED:
        return _CHECKED[row.verdict]
    return SUSPECT if score["error_probability"] >= 0.5 or score["flag_reason"] in _DOUBTS else PASS
