"""What a score offers in place of a reading: one source for reasons, exports and the review page."""

import math
import re
from typing import Any

import numpy as np

from app.inference.common import Floats, Ints
from app.inference.readings.data import Quantity, Readings
from app.inference.wording import POSSIBLY, is_worth_naming

LEAST_LIKELY = 0.03
MOST_DECIMALS = 9

_CODE = re.compile(r"(-99+|999+)(\.[09]+)?|-9\.99+")


def is_code(value: float) -> bool:
    """Whether it is written like a code for no data: -99, -99.99, -9.99, 9999."""
    return bool(_CODE.fullmatch(f"{value:.15g}"))


def decimals_of(values: Floats) -> Ints:
    """How many decimals it takes to write each."""
    shifted = np.minimum(np.abs(values), 1e15)[:, None] * 10.0 ** np.arange(MOST_DECIMALS + 1)
    whole = np.abs(shifted - shifted.round()) <= 1e-13 * shifted
    whole[:, -1] = True
    return whole.argmax(1)


def written_decimals(readings: Readings, count: int, quantity: Quantity, step: float | None) -> Ints:
    """For the first `count`: the most decimals of the reading, its event's others and the `step`."""
    step = step or 10.0 ** math.floor(math.log10((quantity.maximum - quantity.minimum) / 100))
    rows = readings.event >= 0
    rows[:count] = True
    value, event = readings.value[rows], readings.event[rows]
    possible = (value >= quantity.minimum) & (value <= quantity.maximum)
    written = decimals_of(np.append(value * possible, step))
    own = np.maximum(written[:-1], written[-1])
    if event.max(initial=-1) >= 0:
        events, place = np.unique(event, return_inverse=True)
        most = np.zeros(len(events), np.int64)
        np.maximum.at(most, place, own)
        own = np.where(event >= 0, most[place], own)
    return own[:count]


def peaks(value: float, true_value: dict[str, Any], minimum: float, maximum: float) -> list[dict[str, Any]]:
    """A score's likely true values, likeliest first, rounded to the digits that a person would write.

    One that is not `sharp` stands for all of an error type's wide humps: a place to look, and no answer.
    An impossible value that looks like a code says nothing of the true one, so it has none.
    """
    if is_code(value) and not minimum <= value <= maximum:
        return []
    log, span, is_measured = true_value["scale"] == "log1p", maximum - minimum, not is_code(value)
    # An answer that release 0.1.0 stored does not say.
    decimals = true_value.get("decimals", MOST_DECIMALS)
    found: dict[float | str, dict[str, Any]] = {}
    for part in sorted(true_value["components"], key=lambda part: -part["weight"]):
        kind, centre = part["error_type"], math.expm1(min(part["mean"], 700)) if log else part["mean"]
        centre = min(max(centre, minimum), maximum)
        spread = part["sd"] * (1 + centre if log else 1)
        meant = max(-math.floor(math.log10(3 * spread + 1e-8 * min(span, 100))), 0)
        place = float(min(max(round(centre, min(meant, decimals)), minimum), maximum)) + 0.0
        narrow = spread <= 0.004 * span + 0.03 * abs(centre)
        sharp = is_measured and narrow and place != value and abs(centre - value) > 2 * spread
        if kind == "none":
            place, sharp = value, True
        peak = {"value": place, "sharp": sharp, "error_type": kind, "weight": 0}
        found.setdefault(place if sharp else kind, peak)["weight"] += part["weight"]
    likely = (peak for peak in found.values() if peak["weight"] >= LEAST_LIKELY)
    return sorted(likely, key=lambda peak: -peak["weight"])


def correction(value: float, answer: dict[str, Any], quantity: Quantity) -> dict[str, Any] | None:
    """The one value that the reason names, if any stands out. Only a person mends an impossible one."""
    error = answer["error_probability"]
    if error < POSSIBLY or not quantity.minimum <= value <= quantity.maximum:
        return None
    found = peaks(value, answer["true_value"], quantity.minimum, quantity.maximum)
    best = next((peak for peak in found if peak["sharp"] and peak["value"] != value), None)
    if best is None or not is_worth_naming(best["weight"], error):
        return None
    return {"value": best["value"], "probability": round(best["weight"], 9), "error_type": best["error_type"]}
