"""The columns that an export or a scored file adds to what was submitted."""

import math
from typing import Any

from app.database import Row
from app.inference.readings.lines import is_right
from app.intake.values import guard, is_missing
from app.programs.service import Program

PASS, SUSPECT, FAIL = 1, 3, 4  # QARTOD's flags, which here describe what was submitted
_CHECKED = {"correct": PASS, "corrected": FAIL, "rejected": FAIL}


def cell(value: Any) -> Any:
    """Text never becomes a formula, and numbers stay numbers."""
    if type(value) is str:
        return guard(value)
    if type(value) is float and value.is_integer() and abs(value) < 1e15:
        whole = int(value)
        # Written plainly, a real -9999 would be read back as missing.
        return f"{value:.3e}" if whole < 0 and is_missing(str(whole)) else whole
    return str(value).lower() if type(value) is bool else value


class ReadingEstimates:
    def __init__(self, program: Program, model: Any) -> None:
        self._program, self._tolerance = program, model.tolerance
        self._types = [each["name"] for each in model.describe()["error_types"]]
        self.names = [
            *("best_value", "best_value_source", "interval_low", "interval_high", "qartod_flag"),
            *("error_probability", "needs_verification", "expected_error"),
            *(f"p_{name}" for name in self._types),
            *("model_version", "reasons"),
        ]

    def cells(self, row: Row, score: Row) -> list[Any]:
        program, types = self._program, score["error_types"]
        best, source = self._best(row, score)
        possible = program.minimum <= row["value"] <= program.maximum
        flag = PASS if row["verdict"] == "corrected" and self._was_right(row) else _flag(row, score, possible)
        return [
            *(cell(best), source, *score["true_value"]["interval"], flag),
            *(score["error_probability"], cell(score["needs_verification"]), score["expected_error"]),
            *(round(types.get(name, 0), 6) for name in self._types),
            *(score["model_version"], guard(" ".join(score["reasons"]))),
        ]

    def _was_right(self, row: Row) -> bool:
        overflowed = row["qualifier"] == "at_least" and row["true_value"] >= row["value"]
        return overflowed or bool(is_right(row["value"], row["true_value"], self._tolerance))

    def _best(self, row: Row, score: Row) -> tuple[float | None, str | None]:
        if row["verdict"] in ("correct", "corrected"):
            return row["true_value"], "reviewer"
        median, wrong = float(score["true_value"]["median"]), score["error_probability"] >= 0.5
        if row["verdict"] == "rejected" and not wrong:
            return None, None  # The model would only repeat the value that the reviewer refused.
        near = 1e-3 * (self._program.maximum - self._program.minimum)
        if not wrong and math.isclose(median, row["value"], abs_tol=min(near, 0.02 * max(abs(median), near))):
            return row["value"], "submitted"
        return median, "model"


class SpeciesEstimates:
    def __init__(self) -> None:
        self.names = [
            *("best_value", "best_value_source", "qartod_flag", "error_probability", "needs_verification"),
            *("frequency", "likely_instead", "model_version", "reasons"),
        ]

    def cells(self, row: Row, score: Row) -> list[Any]:
        instead = score["likely_instead"][:1]
        source: str | None
        best, source = row["species"], "submitted"
        if row["verdict"] in _CHECKED:
            best, source = row["true_species"], "reviewer" if row["true_species"] else None
        elif instead and instead[0]["probability"] > 0.5:
            best, source = instead[0]["name"], "model"
        return [
            *(cell(best), source, _flag(row, score), score["error_probability"]),
            *(
                cell(score["needs_verification"]),
                score["frequency"],
                cell(instead[0]["name"]) if instead else None,
            ),
            *(score["model_version"], guard(" ".join(score["reasons"]))),
        ]


def estimates_of(program: Program, model: Any) -> ReadingEstimates | SpeciesEstimates:
    return ReadingEstimates(program, model) if program.kind == "reading" else SpeciesEstimates()


def _flag(row: Row, score: Row, possible: bool = True) -> int:
    if row["verdict"] in _CHECKED:
        return _CHECKED[row["verdict"]]
    if not possible:
        return FAIL
    by_lot = row["audit"] and row["selection"] != 1
    return (
        SUSPECT if score["error_probability"] >= 0.5 or (score["needs_verification"] and not by_lot) else PASS
    )
