"""What each site usually reads, and which sites move with it."""

import math
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from app.inference.common import Floats, Ints
from app.inference.readings.adaptive import constants as c
from app.inference.readings.adaptive.axis import Axis
from app.inference.readings.adaptive.bounds import moments
from app.inference.readings.data import Readings

NO_LIMITS = -1e300, 1e300


@dataclass(frozen=True)
class Table:
    """A row for each site, by rising key, and a last row for any new site. It holds no name or place."""

    key: Ints
    trend: Floats  # (sites, TREND_KNOTS): its level over the years, against the program's
    season: Floats  # (sites, SITE_SEASON_KNOTS), against the program's
    spread: Floats  # of its readings around those
    bias: Floats  # in spreads: what predictions from context miss on average
    noise: Floats  # a factor on their sd
    repeats: Floats  # how often a right reading equals the one before
    links: Ints  # (sites, LINKS): keys, the closest link first; -1 for none
    correlation: Floats  # with each of those

    @classmethod
    def blank(cls, key: Ints, spread: float, repeats: float) -> Self:
        size = len(key) + 1
        curves = np.zeros((size, c.TREND_KNOTS)), np.zeros((size, c.SITE_SEASON_KNOTS))
        terms = (np.full(size, start) for start in (spread, 0.0, 1.0, repeats))
        return cls(key, *curves, *terms, np.full((size, c.LINKS), -1), np.zeros((size, c.LINKS)))  # type: ignore[call-arg]

    def rows(self, site: Ints) -> Ints:
        row = self.key.searchsorted(site)
        return np.where(self.key.take(row, mode="clip") == site, row, len(self.key)) if len(self.key) else row

    def without(self, sites: Ints) -> Self:
        kept = np.append(~np.isin(self.key, sites), True)
        gone = np.isin(self.links, sites)
        left = replace(self, links=np.where(gone, -1, self.links), correlation=self.correlation * ~gone)
        return type(self)(self.key[kept[:-1]], *(getattr(left, f.name)[kept] for f in fields(self)[1:]))


@dataclass(frozen=True)
class Sites:
    axis: Axis
    level: float
    season: Floats  # (SEASON_KNOTS,)
    hours: Floats  # (HOUR_KNOTS,): the daily cycle
    between: float  # the sd of sites' levels
    years: tuple[float, float]  # the time of the trends' first knot, and from one knot to the next
    seasonal: bool  # whether the readings span a year
    cadence: float  # the usual seconds between a site's readings
    runs: float  # how far one repeat makes the next likelier, from 0 to 1
    gaps: float  # the share of readings that follow a missed one
    limits: tuple[float, float]  # the ends of the instrument's scale, where readings pile up there
    table: Table
    vague: float = 0.0  # how much may lie beyond what so few readings show
    totals: bool = False  # whether a reading is what has gathered since the last

    @classmethod
    def blank(cls, axis: Axis, level: float, spread: float) -> Self:
        """For a program with no data: daily readings, that often repeat and follow a gap."""
        curves, table = (
            (np.zeros(c.SEASON_KNOTS), np.zeros(c.HOUR_KNOTS)),
            Table.blank(np.zeros(0, int), spread, 0.3),
        )
        return cls(axis, level, *curves, 0.0, (0.0, c.YEAR), False, c.DAY, 0.3, 0.1, NO_LIMITS, table)

    @property
    def window(self) -> float:
        """Readings this many seconds apart were made at about the same time."""
        return min(max(self.cadence / 2, c.WINDOWS[0]), c.WINDOWS[1])

    @property
    def periods(self) -> tuple[int, int]:
        """The windows before and after a reading's own that hold its context. Totals look at other days."""
        day = math.ceil(self.cadence / self.window) * self.compares_days
        return c.OWN * day + 1, day + 1

    @property
    def compares_days(self) -> bool:
        """Whether readings are totals, taken neither so often nor so seldom that the window is cut short."""
        return self.totals and self.window == self.cadence / 2

    def usual(self, row: Ints, time: Floats) -> tuple[Floats, Floats]:
        """m and s of the model's page, for these rows of the table. Times may be unknown."""
        table, timed = self.table, ~np.isnan(time)
        time = np.where(timed, time, np.inf)
        year, day = (np.where(timed, time, 0) / period % 1 for period in (c.YEAR, c.DAY))
        cycles = on_cycle(self.season[None], 0, year) + on_cycle(self.hours[None], 0, day)
        cycles += on_cycle(table.season, row, year)
        mean = self.level + timed * cycles + on_line(table.trend, row, self.along(time))
        return mean, np.sqrt(table.spread[row] ** 2 + ~timed * self.season.var())

    def side(self, readings: Readings, value: Floats) -> Ints:
        """Of each of these values that only bounds the true one, by its qualifier or by being a limit."""
        return np.where(readings.censored, readings.side, self.piled(value))

    def piled(self, value: Floats) -> Ints:
        return (value == self.limits[1]).astype(np.int64) - (value == self.limits[0])

    def residual(self, value: Floats, side: Ints, usual: Floats, spread: Floats) -> Floats:
        """In spreads. For a bound, it is the mean of those that lie beyond."""
        return moments((self.axis.forward(value) - usual) / spread, side)[0]

    def along(self, time: Floats) -> Floats:
        """Each time's place among the trends' knots."""
        return np.fmax(np.fmin((time - self.years[0]) / self.years[1], c.TREND_KNOTS - 1), 0)


def on_line(curves: Floats, row: Ints | int, place: Floats) -> Floats:
    """Each row's curve, straight between its knots, at a place from 0 to their number."""
    knot, knots = place.astype(np.int64), curves.shape[1]
    left = curves[row, knot % knots]
    return left + (place - knot) * (curves[row, (knot + 1) % knots] - left)


def on_cycle(curves: Floats, row: Ints | int, phase: Floats) -> Floats:
    return on_line(curves, row, phase * curves.shape[1])
