"""Models for programs that have no verdicts yet."""

import numpy as np

from app.inference.readings import naming
from app.inference.readings.communities import Communities
from app.inference.readings.data import Quantity
from app.inference.readings.eisma2023.model import PublishedModel
from app.inference.readings.lines import Line, Lines


def name_line(slope: float, offset: float, sd: float, unit: str, taken: list[str]) -> Line:
    """As for any method, but a tenfold reading goes by the paper's name."""
    line = naming.name_line(slope, offset, sd, unit, taken)
    if line.name == "10_times_too_large" and "slope_outlier" not in taken:
        return Line("slope_outlier", line.label, line.advice, slope, offset, sd)
    return line


def starter(quantity: Quantity) -> PublishedModel:
    """One reading in twelve is wrong: by a slipped decimal point, a dropped sign, or in no usual way."""
    low, high = quantity.minimum, quantity.maximum
    span = high - low
    # What is counted from zero is mostly small. Anything else is mostly mid-range.
    centre = 0.1 * span if low == 0 else (low + high) / 2
    slips = [(0.1, 0.01), (10.0, 0.005), *([(-1.0, 0.01)] if low < 0 else [])]
    lines = [naming.none((quantity.tolerance or 0) / 3), naming.unknown(1.0, 0.0, 0.1 * span)]
    lines += [name_line(slope, 0.0, abs(slope) * span / 500, quantity.unit, []) for slope, _ in slips]
    errors = [0.06, *(rate for _, rate in slips)]
    communities = Communities(
        ["few", "unknown"], np.array([0.75, 0.25]), _with_none(np.outer([0.4, 2.8], errors)), {}
    )
    return _untrained(quantity, (centre, (0.3 * span) ** 2), lines, communities)


def rainfall_starter(quantity: Quantity) -> PublishedModel:
    """The paper's lines and communities. Rates that it rounds to 0% are kept a little above."""
    lines = [
        naming.none(max((quantity.tolerance or 0) / 3, 55_750**-0.5)),
        name_line(0.1, 0.02, 163**-0.5, "mm", []),
        name_line(1.002, 2.28, 4.6**-0.5, "mm", []),
        naming.unknown(0.96, 3.5, 0.009**-0.5),
        name_line(10.31, -0.69, 1.5**-0.5, "mm", []),
    ]
    errors = [
        [0.001, 0.01, 0.01, 0.0003],
        [0.001, 0.03, 0.02, 0.0003],
        [0.005, 0.17, 0.025, 0.001],
        [0.06, 0.06, 0.11, 0.002],
    ]
    share = np.array([47, 19, 16, 7])
    names = ["few", "few_2", "meniscus", "unknown"]
    communities = Communities(names, share / share.sum(), _with_none(np.array(errors)), {})
    return _untrained(quantity, (15.0, 2400.0), lines, communities)


def _with_none(errors: np.ndarray) -> np.ndarray:
    return np.column_stack([1 - errors.sum(1), errors])


def _untrained(
    quantity: Quantity, prior: tuple[float, float], lines: list[Line], communities: Communities
) -> PublishedModel:
    tolerance = quantity.tolerance or 0.0, quantity.relative_tolerance or 0.0
    centre = min(max(prior[0], quantity.minimum), quantity.maximum)
    return PublishedModel(quantity, tolerance, (centre, prior[1]), Lines(lines), communities)
