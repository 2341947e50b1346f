"""Times as the program's days and months, and sums over groups of rows."""

from datetime import date, datetime
from zoneinfo import ZoneInfo

import numpy as np

from app.core.reports.record import QUARTER_HOUR
from app.inference.common import Floats, Ints

_EPOCH = date(1970, 1, 1).toordinal()


def days_of(times: Floats, zone: ZoneInfo) -> Ints:
    """As ordinals."""
    slots, back = np.unique(times // QUARTER_HOUR, return_inverse=True)
    days = [datetime.fromtimestamp(slot * QUARTER_HOUR, zone).toordinal() for slot in slots.tolist()]
    return np.array(days, np.int64)[back]


def months_of(days: Ints) -> Ints:
    """As twelve times the year, plus the month from 0."""
    return (days - _EPOCH).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) + 1970 * 12


def starts(*columns: Ints | Floats) -> Ints:
    """Where each run of rows begins that are equal in all these columns."""
    differs = np.zeros(len(columns[0]), bool)
    differs[:1] = True
    for column in columns:
        differs[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(differs)


def means(values: Floats, first: Ints) -> Floats:
    """Of the runs that begin at `first`."""
    return np.add.reduceat(values, first) / np.diff(first, append=len(values))
