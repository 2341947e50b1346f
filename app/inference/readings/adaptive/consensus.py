"""Stand-ins for verdicts, from events that several observers read."""

from dataclasses import replace

import numpy as np

from app.inference.common import Floats, Ints, Verdict
from app.inference.readings.adaptive.constants import AGREE
from app.inference.readings.adaptive.ways import WILD, Ways
from app.inference.readings.data import Readings


def voices(readings: Readings) -> tuple[Ints, Ints, Ints]:
    """The rows in events, one an observer, by event and value; with each event's start and size."""
    rows = np.flatnonzero((readings.event >= 0) & (readings.side == 0))
    rows = rows[np.lexsort((readings.value[rows], readings.observer[rows], readings.event[rows]))]
    event, observer = readings.event[rows], readings.observer[rows]
    rows = rows[(np.diff(event, prepend=-1) != 0) | (np.diff(observer, prepend=-1) != 0)]
    rows = rows[np.lexsort((readings.value[rows], readings.event[rows]))]
    event = readings.event[rows]
    first = np.searchsorted(event, event)
    return rows, first, np.searchsorted(event, event, "right") - first


def middles(readings: Readings, ways: Ways) -> tuple[Floats, Floats]:
    """For each row, the true value on the axis that its event's median suggests, and the event's size.

    The first is NaN for an event of fewer than three, whose median one mistake can move.
    """
    middle, sizes = np.full(len(readings), np.nan), np.ones(len(readings))
    rows, first, size = voices(readings)
    if len(rows):
        median = ways.scale.forward(readings.value[rows[first + size // 2]])
        middle[rows], sizes[rows] = np.where(size > 2, ways.noise.unbiased(median), np.nan), size
    return middle, sizes


def with_consensus(readings: Readings, ways: Ways) -> Readings:
    """Give a reading with no verdict the value on which the event's other readings agree, if they do.

    Of just two that disagree, the more usual is taken as right.
    """
    rows, first, size = voices(readings)
    scale, value = ways.scale, ways.tamed(readings.value[rows])
    place, own = scale.forward(value), np.arange(len(rows))
    # The middle two of the others, or the middle one twice.
    low, high = first + (size - 2) // 2, first + (size - 1) // 2
    low, high = (np.clip(index + (index >= own), 0, len(rows) - 1) for index in (low, high))
    agreed = (place[low] + place[high]) / 2
    limit = scale.speck if ways.exact else AGREE * ways.noise.sd_at(agreed)
    close = np.abs(place - agreed) <= limit
    usual = scale.forward(ways.offset[WILD])
    right = (size == 2) & ~close & (np.abs(place - usual) < np.abs(agreed - usual))
    # The others' noise is in the difference too, and is not this observer's.
    truth = np.where(close, place + (agreed - place) * np.sqrt(1 - 1 / size), agreed)
    truth = value[low] if ways.exact else scale.back(truth)
    truth = np.where(right, value, truth)
    known = (size > 1) & (place[high] - place[low] <= limit) & ~scale.outside(truth)
    known &= readings.verdict[rows] == Verdict.NONE
    verdict, true_value = readings.verdict.copy(), readings.true_value.copy()
    verdict[rows[known]], true_value[rows[known]] = Verdict.CORRECTED, truth[known]
    return replace(readings, verdict=verdict, true_value=true_value)
