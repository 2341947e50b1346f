"""What readings nearby, at about the same time, say about a true value."""

import math
from dataclasses import dataclass

import numpy as np

from app.inference.common import Floats, Ints, Verdict, positions
from app.inference.readings.data import Reach, Readings
from app.inference.readings.mixture import NEVER, Mixture, Scale, shares

_DOUBT = math.log(0.2)  # n neighbours can favour one value over another by about 5ⁿ at most
_BANDS = np.array([[0.2, 0.8], [0.05, 0.35], [0.65, 0.95]])  # middle, low and high, as shares of the weight
_BURST = 0.1
_LEAST = 1e-3  # of the range: a smaller level or spread is as good as none

# The neighbours' likelihood has a flat part and five bumps: two at their middle, one each at the low and the
# high ones, and one at zero. A matrix of strengths turns the features of `clues` into these columns.
BUMPS = 5
WIDTHS, SHIFTS, HEIGHTS, FLAT = slice(0, 5), slice(5, 10), slice(10, 15), 15
CAUTIOUS = np.zeros((6, 16))
CAUTIOUS[0, WIDTHS] = -3.5, -2.5, -3.1, -3.1, -6.0
CAUTIOUS[[1, 1, 2, 3], [0, 1, 2, 3]] = 0.5  # widths grow with the level
CAUTIOUS[4, :4] = 0.3  # and with the spread
CAUTIOUS[0, HEIGHTS] = 0.0, -1.0, -1.0, -1.0, -4.0
CAUTIOUS[[0, 5], FLAT] = -3.0, -0.5
# A fit is held near CAUTIOUS. Before there is one, neighbours that are many and near must already count.
UNFITTED = CAUTIOUS.copy()
UNFITTED[0, :4] -= 0.6
UNFITTED[5, :4] = -0.25
UNFITTED[[0, 5], FLAT] = -3.8, -0.7


@dataclass
class Nearby:
    """A summary of the neighbours of the rows that have any."""

    rows: Ints
    bands: Floats  # (rows, 3): the weighted mean of the values in each of _BANDS, on the axis
    burst: Floats  # the most that two of them saw; NaN with only one
    closeness: Floats  # the sum of their weights
    voices: Floats  # how many equal neighbours they are worth


def find(readings: Readings, rows: Ints, reach: Reach, scale: Scale) -> Nearby | None:
    """The nearest readings of other observers and other events, one an observer."""
    placed = np.isfinite(readings.latitude + readings.longitude + readings.time) & ~(readings.days > 1)
    rows = rows[placed[rows]]
    if not len(rows) or len(placed) < 2:
        return None
    unverified = np.isnan(readings.true_value)
    value = np.where(unverified, readings.value, readings.true_value)
    doubtful = (readings.verdict == Verdict.REJECTED) | readings.censored
    pool = (placed & ~doubtful & ~scale.outside(value)).nonzero()[0]
    if not len(pool):
        return None
    from scipy.spatial import cKDTree  # only programs with coordinates pay for this import

    points = _points(readings, reach)
    pool = pool[np.lexsort((value[pool], *points[pool].T))]  # so that ties do not fall by the order of rows
    tried = min(3 * reach.count, len(pool) + 1)
    distance, found = cKDTree(points[pool]).query(points[rows], tried, distance_upper_bound=1)
    found = pool[np.minimum(found, len(pool) - 1)]

    observer, event = readings.observer[found], readings.event[rows, None]
    usable = (distance < 1) & (observer != readings.observer[rows, None])
    usable &= (readings.event[found] != event) | (event < 0)
    index, by_observer = np.arange(len(rows))[:, None], np.argsort(observer, axis=1, kind="stable")
    observer = observer[index, by_observer]
    usable[index, by_observer[:, 1:]] &= observer[:, 1:] != observer[:, :-1]
    usable &= usable.cumsum(1) <= reach.count
    some = usable.any(1)
    if not some.any():
        return None
    weight = (usable * np.exp(-5 * np.minimum(distance, 1)))[some]
    return _summary(rows[some], scale.forward(value[found[some]]), weight)


def clues(nearby: Nearby, scale: Scale) -> tuple[Floats, Floats]:
    """(rows, 6) features (1, three levels, spread and closeness) and (rows, BUMPS) places."""
    bands, zero = nearby.bands, max(scale.low, min(0, scale.high))
    features, places = np.empty((len(bands), 6)), np.empty((len(bands), BUMPS))
    features[:, 1:4], features[:, 4] = bands - zero, bands[:, 2] - bands[:, 1]
    features[:, 1:5] = np.log(np.abs(features[:, 1:5]) * (30 / scale.span) + 30 * _LEAST)
    features[:, 0], features[:, 5] = 1, np.log(nearby.closeness + 0.02)
    places[:, 0], places[:, 1:4], places[:, 4] = bands[:, 0], bands, zero
    return features, places


def shapes(
    outputs: Floats, places: Floats, voices: Floats, scale: Scale
) -> tuple[Floats, Floats, Floats, Floats]:
    """The bumps' centres, sds and heights, which sum to 1, and the flat part's height."""
    sd = scale.span * np.exp(np.minimum(np.maximum(outputs[:, WIDTHS], -9), 3))
    flat = np.exp(np.minimum(outputs[:, FLAT], 10)) + np.exp(_DOUBT * voices)
    return places + outputs[:, SHIFTS] * sd, sd, shares(outputs[:, HEIGHTS]), flat


def factor(nearby: Nearby, strength: Floats, prior: Mixture, scale: Scale) -> Mixture:
    """The neighbours' likelihood of the true value.

    They count as one source, since they share their weather, and the flat part lets them all be wrong.
    A cloudburst is too rare to learn from, so what two of them saw gets a fixed share of the belief,
    however unlikely the prior finds it.
    """
    features, places = clues(nearby, scale)
    centre, sd, height, flat = shapes(features @ strength, places, nearby.voices, scale)
    bumps = Mixture.of(np.log(height * sd * math.sqrt(2 * math.pi) + 1e-300), centre, sd * sd)
    burst = np.fmax(nearby.burst, scale.low)[:, None]
    burst_sd = 0.2 * np.abs(burst - places[:, -1:]) + _LEAST * scale.span
    result = bumps.plus(Mixture.flat(scale, np.log(flat)[:, None])).plus(Mixture.of(0.0, burst, burst_sd**2))
    belief = np.exp(result.times(prior, scale).log_mass(scale))
    others, own = belief[:, : -prior.width].sum(1), belief[:, -prior.width :].sum(1)
    result.log_weight[:, -1] = np.where(
        np.isnan(nearby.burst), NEVER, np.log(_BURST * others / (own + 1e-12 * others))
    )
    return result


def _points(readings: Readings, reach: Reach) -> Floats:
    """(rows, 4): place and time, in units of the reach."""
    places = positions(readings.latitude, readings.longitude) / reach.kilometres
    return np.column_stack([places, readings.time / reach.seconds])


def _summary(rows: Ints, place: Floats, weight: Floats) -> Nearby:
    index, order = np.arange(len(rows))[:, None], np.argsort(place, axis=1)
    closeness = weight.sum(1)
    place, share = place[index, order], weight[index, order] / closeness[:, None]
    upper = share.cumsum(1)[:, None]
    overlap = np.minimum(upper, _BANDS[:, 1:]) - np.maximum(upper - share[:, None], _BANDS[:, :1])
    bands = (np.maximum(overlap, 0) @ place[:, :, None])[:, :, 0] / (_BANDS[:, 1] - _BANDS[:, 0])
    counted = (share > 0).cumsum(1)
    second = (counted == counted[:, -1:] - 1).argmax(1)
    burst = np.where(counted[:, -1] > 1, place[index[:, 0], second], np.nan)
    return Nearby(rows, bands, burst, closeness, 1 / (share * share).sum(1))
