"""Readings in an export."""

import math
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from app.core.observations.estimates import BEST, FAIL, PASS, best_cells, qartod_flag
from app.inference.readings.lines import is_right
from app.kinds.readings.models import Models
from app.storage.database import Row
from app.storage.tables.observations import Observation
from app.storage.tables.programs import Program, Quantity


def exported(connection: Connection, program: Program) -> list[str]:
    return [
        *("id", "observer", "value", "qualifier", "observed_at", "event", "site", "latitude", "longitude"),
        *("prior_mean", "prior_sd", "photo_url", "verdict", "true_value", "note", "revision"),
        *("finding", "days", "quantity", "unit", "depth", "replicate", "confirmed_at", "confirmation_note"),
    ]


def unlisted(
    connection: Connection, program: Program, which: sa.ColumnElement[bool], after: int
) -> list[Row]:
    """Every reading is an observation."""
    return []


class Estimates:
    def __init__(self, program: Program, models: Models, above: float | None) -> None:
        self._program, self._models, self._above = program, models, above
        self._types = dict.fromkeys(
            each["name"] for model in models.of.values() for each in model.describe()["error_types"]
        )
        self.names = [
            *(*BEST, "interval_low", "interval_high", "qartod_flag", "flag_reason"),
            *("error_probability", "needs_verification", "expected_error"),
            *(f"p_{name}" for name in self._types),
            *("model_version", "reasons"),
        ]

    def cells(self, row: Observation, score: Row) -> list[Any]:
        quantity = self._program.quantity(row.quantity)
        types, possible = score["error_types"], quantity.allows(row.value)
        reviewed = row.true_value if quantity.allows(row.true_value) else None
        best = best_cells(row.value if possible else None, row.verdict, reviewed, score, self._above)
        interval = _interval(quantity, score["true_value"]) if possible else (None, None)
        flag = qartod_flag(row, score) if possible else FAIL
        if possible and row.verdict == "corrected" and self._was_right(row):
            flag = PASS
        return [
            *(*best, *interval),
            *(flag, score["flag_reason"]),
            *(score["error_probability"], score["needs_verification"], score["expected_error"]),
            *(round(types.get(name, 0), 6) for name in self._types),
            *(score["model_version"], " ".join(score["reasons"])),
        ]

    def _was_right(self, row: Observation) -> bool:
        value, truth = row.value or 0, row.true_value or 0
        if (row.qualifier == "at_least" and truth >= value) or (
            row.qualifier == "at_most" and truth <= value
        ):
            return True
        return bool(is_right(value, truth, self._models.of[row.quantity or ""].tolerance))


def _interval(quantity: Quantity, true_value: Row) -> tuple[float, float]:
    """Rounded outwards to the data's decimals, give or take the noise in the stored ends."""
    (low, high), size = true_value["interval"], 10 ** true_value["decimals"]
    low, high = math.floor(low * size + 0.01) / size, math.ceil(high * size - 0.01) / size
    return max(low, quantity.minimum), min(high, quantity.maximum)
