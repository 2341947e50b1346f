"""A score's reasons, in words for a reviewer or a volunteer."""

import math
from collections.abc import Sequence

import numpy as np

from app.inference.common import Bools, Floats
from app.inference.readings.data import Qualifier, Quantity, Readings
from app.inference.readings.posterior import Posterior

Notes = list[tuple[int, str]]  # a row, and a further reason for it

UNTRAINED = "The model is untrained: it has not yet learned from this program's verified readings."


def note(rows: Bools, text: str) -> Notes:
    return [(row, text) for row in rows.nonzero()[0].tolist()]


def amount(value: float, unit: str) -> str:
    """Three significant digits, but every whole one."""
    return f"{value:,.0f} {unit}" if 100 <= abs(value) < 1e12 else f"{value + 0.0:.3g} {unit}"


def _roughly(value: float, sd: float, unit: str) -> str:
    """Without the decimals that are mere noise."""
    return amount(round(value, max(0, -math.floor(math.log10(2 * sd + 1e-9)))), unit)


def reasons(
    readings: Readings,
    posterior: Posterior,
    error_probability: Floats,
    labels: Sequence[str],
    quantity: Quantity,
    notes: Notes,
) -> list[list[str]]:
    """For each reading: the likeliest mistake, then whatever else bears on it."""
    unit = quantity.unit
    place = np.arange(len(posterior)), (posterior.kind > 0).argmax(1)
    # A centre is worth quoting only if the component is narrow, and clearly away from the reading.
    scale, sd = posterior.scale, posterior.sd[place]
    gap = np.abs(scale.clip(posterior.centre[place]) - scale.forward(readings.value))
    sharp = (sd < np.minimum(0.03 * scale.span, gap / 2)) & (readings.qualifier != Qualifier.AT_LEAST)
    centres = posterior.centres[place]
    doubts = sd * (1 + centres) if scale.log else sd
    suspects = posterior.kind[place].tolist(), centres.tolist(), doubts.tolist(), sharp.tolist()
    result = []
    for chance, kind, centre, doubt, quotable in zip(error_probability.tolist(), *suspects, strict=True):
        if chance < 0.001:
            result.append(["Nothing suggests a mistake."])
            continue
        lead = (
            "Probably" if chance >= 0.5 else "Possibly" if chance >= 0.1 else "Probably right. If not, it is"
        )
        instead = f": the true value would be about {_roughly(centre, doubt, unit)}." if quotable else "."
        result.append([f"{lead} {labels[kind]}{instead}"])

    for row in scale.outside(readings.value).nonzero()[0].tolist():
        limits = f"{quantity.minimum:,.10g} to {quantity.maximum:,.10g} {unit}"
        result[row].insert(0, f"{readings.value[row]:,.10g} {unit} is outside the program's range, {limits}.")
    for row in (readings.days > 1).nonzero()[0].tolist():
        days = np.ceil(readings.days[row])
        result[row].append(f"It follows days of silence, so it may be the total of up to {days:.0f} days.")
    for row in readings.qualifier.nonzero()[0].tolist():
        overflowed = readings.qualifier[row] == Qualifier.AT_LEAST
        result[row].append(
            "The gauge overflowed, so the true value is at least the reading."
            if overflowed
            else "A trace: more than nothing, but too little to measure."
        )
    for row, text in notes:
        result[row].append(text)
    return result
