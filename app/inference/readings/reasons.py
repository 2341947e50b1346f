"""A score's reasons, in words for a reviewer or a volunteer."""

from typing import Any

import numpy as np

from app.inference.common import Bools
from app.inference.readings.corrections import is_code
from app.inference.readings.data import Qualifier, Quantity, Readings
from app.inference.wording import POSSIBLY, PROBABLY, doubt

Notes = list[tuple[int, str]]  # a row, and a further reason for it

UNTRAINED = "The model is untrained: it has not yet learned from this program's verified readings."
NO_VERDICTS = "The model has learned from this program's readings, but from no verdicts yet."
_QUALIFIED = {
    Qualifier.TRACE: "A trace: more than nothing, but too little to measure.",
    Qualifier.AT_LEAST: "The instrument overflowed, so the true value is at least the reading.",
    Qualifier.AT_MOST: "It is below the limit of detection, so the true value is at most the reading.",
}


def note(rows: Bools, text: str) -> Notes:
    return [(row, text) for row in rows.nonzero()[0].tolist()]


def amount(value: float, unit: str) -> str:
    """Three significant digits, but every whole one."""
    return f"{value:,.0f} {unit}" if 100 <= abs(value) < 1e12 else f"{value + 0.0:.3g} {unit}"


def _mistake(answer: dict[str, Any], labels: dict[str, str], unit: str) -> str:
    """Each "probably" is said of something that itself has over a half."""
    error, types, named = answer["error_probability"], answer["error_types"], answer["correction"]
    if error < 0.001:
        return "Nothing suggests a mistake."
    kind = named["error_type"] if named else max(labels, key=types.__getitem__)
    if error < POSSIBLY:
        return f"Probably right. If not, it may be {labels[kind]}."
    # "Probably wrong, and possibly wrong in no usual way" would add nothing.
    label = None if kind == "unknown" and types[kind] <= PROBABLY < error else labels[kind]
    lead = doubt(label, types[kind], error)
    if not named:
        return f"{lead}."
    verb = "may" if named["probability"] <= PROBABLY < error else "would"
    return f"{lead}: the true value {verb} be about {named['value']:,.15g} {unit}."


def _slip(value: float, answer: dict[str, Any], labels: dict[str, str]) -> list[str]:
    """How an impossible value came about, if that is clear."""
    types = {
        name: chance for name, chance in answer["error_types"].items() if name not in ("none", "unknown")
    }
    likely = [name for name, chance in types.items() if chance > PROBABLY and not is_code(value)]
    return [f"It is probably {labels[name]}." for name in likely]


def reasons(
    readings: Readings,
    answers: list[dict[str, Any]],
    labels: dict[str, str],
    quantity: Quantity,
    notes: Notes,
) -> list[list[str]]:
    """For each reading: the likeliest mistake, then whatever else bears on it. `labels` are of mistakes."""
    unit = quantity.unit
    limits = f"{quantity.minimum:,.10g} to {quantity.maximum:,.10g} {unit}"
    result = [
        [_mistake(answer, labels, unit)]
        if quantity.minimum <= value <= quantity.maximum
        else [
            f"{value:,.10g} {unit} is outside the program's range, {limits}.",
            *_slip(value, answer, labels),
        ]
        for value, answer in zip(readings.value.tolist(), answers, strict=True)
    ]
    for row in (readings.days > 1).nonzero()[0].tolist():
        days = np.ceil(readings.days[row])
        result[row].append(f"It follows days of silence, so it may be the total of up to {days:.0f} days.")
    for row in readings.qualifier.nonzero()[0].tolist():
        result[row].append(_QUALIFIED[readings.qualifier[row]])
    for row, text in notes:
        result[row].append(text)
    return result
