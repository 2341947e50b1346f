"""The columns that an export or a scored file adds to what was submitted."""

import math
from typing import Any

import numpy as np

from app.database import Row
from app.inference.readings.lines import is_right
from app.inference.wording import PROBABLY
from app.intake.values import guard, is_missing, is_missing_code
from app.problems import Refusal
from app.programs.service import Program

PASS, SUSPECT, FAIL = 1, 3, 4  # QARTOD's flags, which here describe what was submitted
_CHECKED = {"correct": PASS, "corrected": FAIL, "rejected": FAIL}
_DOUBTS = ("likely_error", "future_time")
_BEST = ("best_value", "best_value_source", "estimate", "estimate_probability")


def cell(value: Any) -> Any:
    """Text never becomes a formula, and numbers stay numbers."""
    if type(value) is str:
        return guard(value)
    if type(value) is float and value.is_integer() and abs(value) < 1e15:
        whole = int(value)
        # Written plainly, a real -9999 would be read back as missing.
        return f"{value:.3e}" if whole < 0 and is_missing(str(whole)) else whole
    return str(value).lower() if type(value) is bool else value


def value_cell(value: float, program: Program) -> Any:
    """So would a stored -99 that the range rules out."""
    if value < program.minimum and is_missing_code(f"{value:.15g}"):
        return np.format_float_scientific(value, min_digits=3)
    return cell(value)


class ReadingEstimates:
    def __init__(self, program: Program, model: Any, above: float | None) -> None:
        self._program, self._tolerance, self._above = program, model.tolerance, above
        self._types = [each["name"] for each in model.describe()["error_types"]]
        self.names = [
            *(*_BEST, "interval_low", "interval_high", "qartod_flag", "flag_reason"),
            *("error_probability", "needs_verification", "expected_error"),
            *(f"p_{name}" for name in self._types),
            *("model_version", "reasons"),
        ]

    def cells(self, row: Row, score: Row) -> list[Any]:
        types, possible = score["error_types"], self._is_possible(row["value"])
        reviewed = row["true_value"] if self._is_possible(row["true_value"]) else None
        best = _best(row["value"] if possible else None, row["verdict"], reviewed, score, self._above)
        interval = self._interval(score["true_value"]) if possible else (None, None)
        flag = _flag(row, score) if possible else FAIL
        if possible and row["verdict"] == "corrected" and self._was_right(row):
            flag = PASS
        return [
            *map(cell, (*best, *interval)),
            *(flag, score["flag_reason"]),
            *(score["error_probability"], cell(score["needs_verification"]), score["expected_error"]),
            *(round(types.get(name, 0), 6) for name in self._types),
            *(score["model_version"], guard(" ".join(score["reasons"]))),
        ]

    def _is_possible(self, value: float | None) -> bool:
        return value is not None and self._program.minimum <= value <= self._program.maximum

    def _was_right(self, row: Row) -> bool:
        overflowed = row["qualifier"] == "at_least" and row["true_value"] >= row["value"]
        return overflowed or bool(is_right(row["value"], row["true_value"], self._tolerance))

    def _interval(self, true_value: Row) -> tuple[float, float]:
        """Rounded outwards to the data's decimals, give or take the noise in the stored ends."""
        (low, high), size = true_value["interval"], 10 ** true_value["decimals"]
        low, high = math.floor(low * size + 0.01) / size, math.ceil(high * size - 0.01) / size
        return max(low, self._program.minimum), min(high, self._program.maximum)


class SpeciesEstimates:
    def __init__(self, above: float | None) -> None:
        self._above = above
        self.names = [
            *(*_BEST, "qartod_flag", "flag_reason", "error_probability", "needs_verification"),
            *("frequency", "likely_instead", "model_version", "reasons"),
        ]

    def cells(self, row: Row, score: Row) -> list[Any]:
        instead = score["likely_instead"]
        return [
            *map(cell, _best(row["species"], row["verdict"], row["true_species"], score, self._above)),
            *(_flag(row, score), score["flag_reason"]),
            *(score["error_probability"], cell(score["needs_verification"]), score["frequency"]),
            cell(instead[0]["name"]) if instead else None,
            *(score["model_version"], guard(" ".join(score["reasons"]))),
        ]


def estimates_of(program: Program, model: Any, above: float | None) -> ReadingEstimates | SpeciesEstimates:
    """Only with `above` does a correction of at least that probability become the best value."""
    if above is not None and not 0 < above <= 1:
        raise Refusal(
            "estimates_above: must be a probability above 0 and at most 1, such as 0.95",
            field="estimates_above",
        )
    return ReadingEstimates(program, model, above) if program.kind == "reading" else SpeciesEstimates(above)


def _best(sent: Any, verdict: str | None, reviewed: Any, score: Row, above: float | None) -> list[Any]:
    """The cells of _BEST. `sent` and `reviewed` are None where they are impossible."""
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


def _flag(row: Row, score: Row) -> int:
    if row["verdict"] in _CHECKED:
        return _CHECKED[row["verdict"]]
    return SUSPECT if score["error_probability"] >= 0.5 or score["flag_reason"] in _DOUBTS else PASS
