"""What readings nearby, at about the same time, say about a true value."""

import math
from dataclasses import dataclass

import numpy as np

from app.inference.common import Floats, Ints, Verdict
from app.inference.readings.data import Qualifier, Reach, Readings
from app.inference.readings.mixture import Mixture, Scale

_EARTH_KM = 6371.0
_DOUBT = math.log(0.2)  # n neighbours can favour one value over another by about 5ⁿ at most
_BANDS = np.array([[0.2, 0.8], [0.2, 0.8], [0.05, 0.35], [0.65, 0.95]])  # middle (twice), low and high

# How a summary of the neighbours becomes a likelihood: four bumps and a flat part. See `factor`.
CAUTIOUS = (
    *(-0.7, 0.3, -0.3, -0.3),  # each bump's log width
    *(0.0, 0.5, 0.0, 0.0),  # its shift, in widths
    *(0.0, -1.0, -1.0, -1.0),  # its log height
    *(
        0.5,
        0.4,
        0.0,
        0.0,
    ),  # the widths' powers of the level, the spread and the closeness; the heights' of width
    *(-2.0, 0.0, 0.0, -4.0),  # the flat part's log height, its powers of closeness and level; the least level
)


@dataclass
class Nearby:
    """A summary of the neighbours of the rows that have any."""

    rows: Ints
    bands: Floats  # (rows, 4): the weighted mean of the values in each of _BANDS, on the axis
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
    doubtful = (readings.verdict == Verdict.REJECTED) | (
        unverified & (readings.qualifier == Qualifier.AT_LEAST)
    )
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


def factor(nearby: Nearby, strength: Floats, scale: Scale) -> Mixture:
    """The neighbours' likelihood of the true value.

    They count as one source, since they share their weather. A bump at the high ones lets a
    cloudburst that a few saw stand, and the flat part lets them all be wrong.
    """
    least = math.exp(strength[19])
    level = np.log(np.abs(nearby.bands - max(scale.low, min(0, scale.high))) / scale.span + least)
    spread = np.log((nearby.bands[:, 3:] - nearby.bands[:, 2:3]).clip(0) / scale.span + least)
    closeness = np.log(nearby.closeness)[:, None]
    log_width = strength[:4] + strength[12] * level + (strength[13] * spread + strength[14] * closeness)
    log_height = strength[8:12] + strength[15] * log_width
    top = np.log(np.exp(log_height).sum(1, keepdims=True))
    sd = scale.span * np.exp(np.minimum(log_width, 3))
    bumps = Mixture.of(
        log_height - top + np.log(sd * math.sqrt(2 * math.pi)), nearby.bands + strength[4:8] * sd, sd * sd
    )
    flat = strength[16] + strength[17] * closeness + strength[18] * level[:, :1]
    return bumps.plus(Mixture.flat(scale, np.logaddexp(flat, _DOUBT * nearby.voices[:, None])))


def _points(readings: Readings, reach: Reach) -> Floats:
    """(rows, 4): place and time, in units of the reach."""
    latitude, longitude = np.radians(readings.latitude), np.radians(readings.longitude)
    radius = _EARTH_KM / reach.kilometres
    ring = radius * np.cos(latitude)
    axes = ring * np.cos(longitude), ring * np.sin(longitude), radius * np.sin(latitude)
    return np.array([*axes, readings.time / reach.seconds]).T


def _summary(rows: Ints, place: Floats, weight: Floats) -> Nearby:
    index, order = np.arange(len(rows))[:, None], np.argsort(place, axis=1)
    closeness = weight.sum(1)
    place, share = place[index, order], weight[index, order] / closeness[:, None]
    upper = share.cumsum(1)[:, None]
    overlap = np.minimum(upper, _BANDS[:, 1:]) - np.maximum(upper - share[:, None], _BANDS[:, :1])
    bands = (np.maximum(overlap, 0) @ place[:, :, None])[:, :, 0] / (_BANDS[:, 1] - _BANDS[:, 0])
    return Nearby(rows, bands, closeness, 1 / (share * share).sum(1))
