"""Totals or means by month. A site's readings of one month go together, so intervals are over sites."""

import calendar
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from scipy.special import stdtrit

from app.core.kind.reporting import Log
from app.core.reports.days import days_of, means, months_of, starts
from app.core.reports.periods import Period
from app.inference.common import Floats, Ints

IN_PART = ", in part"
MOST_MONTHS = 60  # a longer period is shown by the months of the year
ENOUGH_DAYS = 0.85  # of a month: with fewer readings, a gauge's total may miss much


class Month(NamedTuple):
    name: str
    entries: int
    sites: int  # those that count, once for each year
    value: float | None = None  # their mean
    interval: tuple[float, float] | None = None  # 95%


@dataclass(frozen=True)
class Months:
    log: Log
    months: list[Month]
    is_folded: bool  # each stands for that month of every year
    by_place: dict[int, dict[int, float]]  # and then by place in `months`


def of(log: Log, period: Period, zone: ZoneInfo) -> Months | None:
    """None if it has no value with a date."""
    start, end = period.seconds(zone)
    rows = np.flatnonzero((log.time >= start) & (log.time < end) & ~np.isnan(log.value))
    if not len(rows):
        return None
    day = days_of(log.time[rows], zone)
    order = np.lexsort((log.time[rows], log.observer[rows], day, log.series[rows]))
    rows, day = rows[order], day[order]
    series, month = log.series[rows], months_of(day)
    first, last = months_of(np.array([period.since.toordinal(), period.until.toordinal()])).tolist()
    is_folded = last - first >= MOST_MONTHS
    slot = month % 12 if is_folded else month - first
    units = starts(series, month)
    if log.is_total:  # part of a month cannot stand beside the whole ones of other years
        values = _totals(log, rows, day, month, None if is_folded else period)
    else:
        values = means(log.value[rows], units)
    counts = np.repeat(~np.isnan(values), np.diff(units, append=len(rows)))
    units, values = units[~np.isnan(values)], values[~np.isnan(values)]

    months = []
    for at in range(12 if is_folded else last - first + 1):
        year, number = divmod(at if is_folded else first + at, 12)
        name = calendar.month_abbr[number + 1] + f" {year}" * (not is_folded)
        if not is_folded and _days_of(first + at, period) < _days_of(first + at):
            name += IN_PART
        own, each = log.value[rows[counts & (slot == at)]], values[slot[units] == at]
        # One site alone has only its own readings to show how sure its mean is.
        sample = own if len(each) == 1 and not log.is_total else each
        months.append(Month(name, len(own), len(each), *(_estimate(sample) if len(each) else ())))
    place = log.place[rows[units]]
    order = np.lexsort((slot[units], place))
    place, slot = place[order], slot[units][order]
    by_place: dict[int, dict[int, float]] = {}
    for cell, value in zip(cells := starts(place, slot), means(values[order], cells), strict=True):
        by_place.setdefault(int(place[cell]), {})[int(slot[cell])] = float(value)
    return Months(log, months, is_folded, by_place)


def _totals(log: Log, rows: Ints, day: Ints, month: Ints, period: Period | None) -> Floats:
    """For each series and month, or NaN if too few days were read. Only the period's days count."""
    series, observer = log.series[rows], log.observer[rows]
    # Replicates measure the same rain, and so do two people's readings of one day.
    visits = starts(series, day, observer, log.time[rows])
    theirs = starts(series[visits], day[visits], observer[visits])
    each, visits = np.add.reduceat(means(log.value[rows], visits), theirs), visits[theirs]
    days = starts(series[visits], day[visits])
    each, visits = means(each, days), visits[days]
    units = starts(series[visits], month[visits])
    months, back = np.unique(month[visits[units]], return_inverse=True)
    length = np.array([_days_of(one, period) for one in months.tolist()])[back]
    read = np.diff(units, append=len(visits))
    return np.where(read >= ENOUGH_DAYS * length, np.add.reduceat(each, units), np.nan)


def _days_of(month: int, period: Period | None = None) -> int:
    """How many of its days are in the period."""
    first = date(month // 12, month % 12 + 1, 1)
    last = first.replace(day=calendar.monthrange(first.year, first.month)[1])
    return (min(last, period.until) - max(first, period.since)).days + 1 if period else last.day


def _estimate(sample: Floats) -> tuple[float, tuple[float, float] | None]:
    """The mean, with Student's interval. That of values which are never negative stops at 0."""
    mean, size = float(sample.mean()), len(sample)
    if size < 2:
        return mean, None
    half = float(stdtrit(size - 1, 0.975) * sample.std(ddof=1) / np.sqrt(size))
    return mean, (max(mean - half, 0) if sample.min() >= 0 else mean - half, mean + half)
