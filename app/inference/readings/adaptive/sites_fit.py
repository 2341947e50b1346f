"""Learns the sites' curves by robust backfitting, and their links from what the curves leave."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import stdtr

from app.inference.common import Bools, Floats, Ints, Verdict
from app.inference.readings.adaptive import constants as c
from app.inference.readings.adaptive.axis import Axis
from app.inference.readings.adaptive.bounds import moments
from app.inference.readings.adaptive.sites import NO_LIMITS, Sites, Table, on_line
from app.inference.readings.adaptive.ways import LINES, Ways
from app.inference.readings.data import Quantity, Readings


def choose_axis(quantity: Quantity, readings: Readings, step: float) -> Axis:
    """The axis on which the sites' curves predict the values best. Totals, and values often 0, take roots."""
    ends = quantity.minimum, quantity.maximum
    if readings.value.min() < 0:
        return Axis(1.0, 0.0, *ends)
    axes = [
        Axis(power, step / 2 * (power < 1), max(ends[0], 0 if power < 1 else -np.inf), ends[1])
        for power in c.POWERS
    ]
    if quantity.accumulates or np.mean(readings.value == 0) > 0.2:
        return axes[1]
    some = readings[np.argsort(readings.site, kind="stable")[: c.RATE_ROWS]]

    def merit(axis: Axis) -> float:
        sites, told = fit_sites(axis, some, np.ones(len(some)), step, level_only=False), some[some.value != 0]
        mean, spread = sites.usual(sites.table.rows(told.site), told.time)
        z, side = (axis.forward(told.value) - mean) / spread, sites.side(told, told.value)
        stretch, merits = axis.slope(told.value) / spread, []
        for freedom in c.TAILS:  # one shape for all would favour the axis that happens to have its tails
            density = student(z, freedom) * stretch
            density[side != 0] = stdtr(freedom, -np.sqrt(freedom / (freedom - 2)) * (side * z)[side != 0])
            merits.append(np.log(density + c.STRAY / (ends[1] - ends[0])).sum())
        return float(max(merits))

    return max(axes, key=merit)


def in_another_unit(axis: Axis, readings: Readings, ways: Ways, totals: bool) -> Bools:
    """The rows of sites that are far from all others, and much like them once a line is undone.

    A site may well be ten times as salty as the rest, so powers of ten count only for totals.
    """
    site, counts = np.unique(readings.site, return_inverse=True, return_counts=True)[1:]
    mean, large = np.bincount(site, readings.value) / counts, counts >= 4 * c.FEWEST_AT_SITE
    slope, offset = ways.slope[LINES], ways.offset[LINES]
    units = (slope > 0) & (slope != 1) & (totals | (np.log10(np.abs(slope) + 1e-99) % 1 != 0))
    if large.sum() < 4 or not units.any():
        return np.zeros(len(site), bool)
    place, undone = axis.forward(mean), axis.forward((mean[:, None] - offset[units]) / slope[units])
    middle = np.median(place[large])
    usual = np.median(np.abs(place[large] - middle)) + axis.forward(readings.value).std() / 30
    odd = (np.abs(place - middle) > c.OWN_UNIT * usual) & (np.abs(undone - middle).min(1) < 3 * usual)
    return (odd & large & (np.bincount(site, readings.verdict == Verdict.CORRECT) == 0))[site]


def student(z: Floats, freedom: int = 4) -> Floats:
    """The density of Student's t with variance 1."""
    peak = math.gamma((freedom + 1) / 2) / math.gamma(freedom / 2) / math.sqrt(math.pi * (freedom - 2))
    return peak / np.sqrt(1 + z * z / (freedom - 2)) ** (freedom + 1)


def fit_sites(axis: Axis, readings: Readings, trust: Floats, step: float, level_only: bool) -> Sites:
    """From values in range, each with its chance of being right.

    With `level_only` a site has no season or trend of its own. For rain those would be mere weather.
    """
    place, timed = axis.forward(readings.value), ~np.isnan(readings.time)
    keys, counts = np.unique(readings.site, return_counts=True)
    least = float(np.median(step * axis.slope(np.maximum(readings.value, step)))) / 2
    sites = _rhythm(axis, readings, Table.blank(keys[counts >= c.FEWEST_AT_SITE], 1.0, 0.0))
    row, time = sites.table.rows(readings.site), np.nan_to_num(readings.time)
    size, known, everyone = len(sites.table.spread), row < len(sites.table.key), np.zeros(len(row), np.int64)
    # Readings of one day share their weather, so the program's curves count days.
    a_day = max(timed.sum() / max(len(np.unique(time[timed] // c.DAY)), 1), 1)
    year, day, shared = time / c.YEAR % 1, time / c.DAY % 1, np.multiply(a_day, c.SEASON_PENALTY)
    season = _Curves(everyone, 1, year * c.SEASON_KNOTS, c.SEASON_KNOTS, timed, shared)
    hours = _Curves(everyone, 1, day * c.HOUR_KNOTS, c.HOUR_KNOTS, timed & ~np.bool_(level_only), 20 * shared)
    own = timed & known & ~np.bool_(level_only)
    site_season = _Curves(
        row, size, year * c.SITE_SEASON_KNOTS, c.SITE_SEASON_KNOTS, own, c.SITE_SEASON_PENALTY
    )
    trend = _Curves(row, size, sites.along(time), c.TREND_KNOTS, own, c.TREND_PENALTY, cyclic=False)

    level, levels = float(np.median(place)), np.zeros(size)
    left, weight = place - level, trust
    within = between = float(np.mean(left**2)) + least**2
    spread = np.full(size, np.sqrt(within))
    side, filled, hidden = sites.side(readings, readings.value), place, np.zeros(len(row))
    for turn in range(c.BACKFITS * (1 + bool(side.any()))):
        if side.any():  # as in EM, a bound gives way to what is expected beyond it
            fitted = filled - left
            mean, square = moments((place - fitted) / spread[row], side)
            left, hidden = mean * spread[row], (square - mean**2) * spread[row] ** 2
            filled = fitted + left
        left = season.refit(left, weight * np.minimum(np.sqrt(within) / spread[row], 1))
        left += levels[row]
        held = np.bincount(row, weight, size) + 1e-9
        means = np.bincount(row, weight * left, size) / held
        centre = float(np.average(means, weights=np.append(np.minimum(held[:-1], 20), held[-1])))
        # The variance of the sites' means, less what chance alone would give, with a guess worth one site.
        between = float(np.sum((means[:-1] - centre) ** 2 - within / (held[:-1] + 1)) + within) / size
        between = max(between, within / 200)
        levels = np.append((means - centre)[:-1] / (1 + within / between / held[:-1]), 0)
        level, left = level + centre, left - centre - levels[row]
        for curves in (hours, site_season, trend) if turn > 1 else ():
            left = curves.refit(left, weight)
        squares = np.bincount(
            row, trust * np.minimum(left**2 + hidden, (c.OUTLYING * spread[row]) ** 2), size
        )
        count = np.bincount(row, trust, size) + 1e-9
        within = float(np.exp(np.average(np.log(squares / count + least**2), weights=np.minimum(count, 50))))
        spread = np.sqrt((squares + c.SPREAD_WORTH * within) / (count + c.SPREAD_WORTH) + least**2)
        weight = trust / np.maximum(np.abs(left) / (c.OUTLYING * spread[row]), 1) ** 2
    spread[-1] = np.sqrt(within + least**2)
    table = replace(
        sites.table, trend=trend.values + levels[:, None], season=site_season.values, spread=spread
    )
    shared_curves = {"season": season.values[0], "hours": hours.values[0]}
    return replace(
        sites, level=level, between=np.sqrt(between) if size > 1 else 0.0, table=table, **shared_curves
    )


class _Curves:
    """A curve for each group, straight between its knots, held towards 0 and towards being level."""

    def __init__(
        self,
        group: Ints,
        groups: int,
        place: Floats,
        knots: int,
        used: np.ndarray,
        penalty: Floats | tuple[float, float],
        cyclic: bool = True,
    ) -> None:
        self.group, self.place, self.used, self.values = group, place, used, np.zeros((groups, knots))
        steps = (np.eye(knots) - np.roll(np.eye(knots), 1, axis=1))[: knots if cyclic else -1]
        self.penalty = penalty[0] * np.eye(knots) + penalty[1] * steps.T @ steps

    def refit(self, left: Floats, weight: Floats) -> Floats:
        """One step towards the best curves, given the residuals. Gives the new residuals."""
        if not self.used.any():
            return left
        old, knots = self.values, self.values.shape[1]
        knot = self.place.astype(np.int64)
        cells = np.concatenate([self.group * knots + (knot + side) % knots for side in (0, 1)])
        shares = np.concatenate([knot + 1 - self.place, self.place - knot]) * np.tile(weight * self.used, 2)
        held, pull = (
            np.bincount(cells, x, old.size).reshape(old.shape) for x in (shares, shares * np.tile(left, 2))
        )
        system = self.penalty + held[:, :, None] * np.eye(knots)
        self.values = np.linalg.solve(system, (held * old + pull)[:, :, None])[:, :, 0]
        return left - self.used * on_line(self.values - old, self.group, self.place)


def _rhythm(axis: Axis, readings: Readings, table: Table) -> Sites:
    """Sites with no curves yet: how often they are read, and how often a value is repeated."""
    order = np.lexsort((readings.key, readings.time, readings.site))
    order = order[~np.isnan(readings.time[order])]
    site, time, value = (
        readings.site[order],
        readings.time[order],
        readings.value[order] * (readings.qualifier[order] == 0),
    )
    follows, limits = site[1:] == site[:-1], _limits(readings)
    value = np.where(np.isin(value, limits), 0, value)  # these repeat by nature, as 0 does
    gaps = np.diff(time)[follows & (np.diff(time) > 0)]
    cadence = float(np.median(gaps)) if len(gaps) else c.DAY
    # Only a run's first repeat counts towards the rate, so a stuck gauge cannot make repeats look natural.
    may, does = follows & (value[:-1] != 0), follows & (value[1:] == value[:-1]) & (value[1:] != 0)
    opens = may & ~np.append(False, does)[:-1]
    second = may & np.append(False, does & opens)[:-1]
    rate = (does[opens].sum() + 1) / (opens.sum() + 5)
    again = (does[second].sum() + c.REPEAT_WORTH * rate) / (second.sum() + c.REPEAT_WORTH)
    row, size = table.rows(site[1:][opens]), len(table.spread)
    repeats = (np.bincount(row, does[opens], size) + c.REPEAT_WORTH * rate) / (
        np.bincount(row, minlength=size) + c.REPEAT_WORTH
    )
    first, last = np.quantile(time, [0.005, 1]) if len(time) else (0.0, 0.0)
    return replace(
        Sites.blank(axis, 0.0, 1.0),
        years=(float(first), max(float(last - first) / (c.TREND_KNOTS - 1), c.YEAR)),
        seasonal=bool(last - first > 0.9 * c.YEAR),
        cadence=cadence,
        limits=limits,
        vague=c.VAGUE / (len(readings) + 5) ** 2,
        runs=float(np.clip((again - rate) / (1 - rate), 0.02, 0.3) + c.COARSE_RUNS * rate**3),
        gaps=float((np.sum(gaps > 1.5 * cadence) + 1) / (len(gaps) + 10)),
        table=replace(table, repeats=repeats),
    )


def _limits(readings: Readings) -> tuple[float, float]:
    """Extremes other than 0 that several sites pile up at: a limit of detection, or the top of a tube."""
    measured, found = readings[readings.side == 0], list(NO_LIMITS)
    for which, sign in enumerate((-1, 1)):
        distinct, counts = np.unique(-sign * measured.value, return_counts=True)  # from this end inwards
        beyond, padded = counts.cumsum() - counts, np.pad(counts, 2)
        beside = np.max([padded[start : start + len(counts)] for start in (0, 1, 3, 4)], axis=0)
        piled = (counts >= np.maximum(c.PILED * beside, c.FEWEST_PILED)) & (distinct != 0) & (beside > 0)
        piled &= beyond <= np.minimum(counts / 2, c.BEYOND_PILE * len(readings))
        if piled.any():
            end = float(-sign * distinct[(counts * piled).argmax()])
            readers = len(np.unique(measured.site[measured.value == end]))
            if readers >= min(3, len(np.unique(readings.site))) and end != found[0]:
                found[which] = end
    return found[0], found[1]


def with_links(sites: Sites, readings: Readings) -> Sites:
    """Link each site to those whose residuals at about the same time are most like its own."""
    table = sites.table
    row = table.rows(readings.site)
    used = ~np.isnan(readings.time) & (row < len(table.key))
    busiest = np.argsort(-np.bincount(row[used]), kind="stable")[: c.MOST_LINKED]
    rows = np.flatnonzero(used & np.isin(row, busiest))
    if len(busiest) < 2:
        return sites
    # Periods are centred on the usual time of reading, so that few occasions are cut in two.
    turns = readings.time[rows] / (
        2 * min(sites.window, c.DAY / 2) if sites.cadence < 3 * c.DAY else sites.window / 2
    )
    phase = np.angle(np.exp(2j * np.pi * turns).mean()) / (2 * np.pi)
    period = np.unique(-np.rint(turns - phase), return_inverse=True)[1]
    rows, period = rows[period < c.PRIOR_ROWS], period[period < c.PRIOR_ROWS]
    mean, spread = sites.usual(row[rows], readings.time[rows])
    busiest.sort()
    residual, read = np.zeros((2, period.max() + 1, len(busiest)), np.float32)
    cell = period, busiest.searchsorted(row[rows])
    side = sites.side(readings, readings.value)[rows]
    residual[cell] = sites.residual(readings.value[rows], side, mean, spread).clip(-c.OUTLYING, c.OUTLYING)
    read[cell] = 1
    squares = (residual**2).T @ read + c.LINK_WORTH
    correlation = residual.T @ residual / np.sqrt(squares * squares.T)
    np.fill_diagonal(correlation, 0)
    best = np.argsort(-correlation, axis=1, kind="stable")[:, : c.LINKS]
    found = np.take_along_axis(correlation, best, axis=1).astype(float)
    links, strength = np.full_like(table.links, -1), np.zeros_like(table.correlation)
    links[busiest, : best.shape[1]] = np.where(found > 0, table.key[busiest[best]], -1)
    strength[busiest, : best.shape[1]] = np.maximum(found, 0)
    return replace(sites, table=replace(table, links=links, correlation=strength))
