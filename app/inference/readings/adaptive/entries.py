"""Turns readings and their verdicts into what a profile keeps of them."""

import numpy as np

from app.inference.common import Floats, Ints, Verdict
from app.inference.readings.adaptive import digits
from app.inference.readings.adaptive.features import Weights
from app.inference.readings.adaptive.population import Population
from app.inference.readings.adaptive.records import EXCUSED, IMPRECISE, Entries
from app.inference.readings.adaptive.ways import CAREFUL, Ways
from app.inference.readings.data import Readings
from app.inference.readings.lines import is_right
from app.inference.readings.mixture import shares

BLOCK = 1024  # rows at a time, which bounds memory


def blocks(size: int) -> list[slice]:
    return [slice(start, start + BLOCK) for start in range(0, size, BLOCK)]


def entries_of(
    readings: Readings, population: Population, weights: Weights, tolerance: tuple[float, float]
) -> Entries:
    ways = population.ways
    distinct, back = np.unique(readings.value, return_inverse=True)
    chances, place = np.empty((len(distinct), len(ways))), np.empty(len(distinct))
    roundness = np.empty(len(distinct), np.int64)
    for rows in blocks(len(distinct)):
        weighed = population.weigh(distinct[rows])
        chances[rows] = shares(weights.for_newcomers(weighed))
        place[rows], roundness[rows] = weighed.place, weighed.roundness
    chances, place, roundness = chances[back], place[back], roundness[back]

    outcome, residual = np.full(len(back), -1), np.zeros(len(back))
    true_place, true_roundness = place.copy(), roundness.copy()
    rejected = readings.verdict == Verdict.REJECTED
    outcome[rejected] = 1 + chances[rejected, 1:].argmax(1)
    known = np.flatnonzero((readings.verdict != Verdict.NONE) & ~np.isnan(readings.true_value))
    for some in (known[rows] for rows in blocks(len(known))):
        value, true = ways.tamed(readings.value[some]), ways.tamed(readings.true_value[some])
        way, outcome[some] = outcomes(ways, value, true, tolerance)
        off = ways.residual(value, true).clip(-5, 5)
        # In a profile, a residual of exactly 0 means that there is none.
        residual[some] = np.where(way == ways.scattered, off + 1e-5 * (off == 0), 0)
        true_place[some], true_roundness[some] = (
            population.rank(ways.scale.forward(true)),
            digits.roundness(true),
        )
    return Entries(place, roundness, chances, outcome, residual, true_place, true_roundness)


def outcomes(ways: Ways, value: Floats, true: Floats, tolerance: tuple[float, float]) -> tuple[Ints, Ints]:
    """The likeliest way of each verified reading, and its outcome."""
    way, right = ways.log_joint(value, true).argmax(1), is_right(value, true, tolerance)
    way = np.where(right & (way != CAREFUL), ways.scattered, way)
    outcome = np.where(right & (way != CAREFUL), len(ways) + 2 + EXCUSED, way)
    return way, np.where(~right & (way == CAREFUL), len(ways) + 2 + IMPRECISE, outcome)
