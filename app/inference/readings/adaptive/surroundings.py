"""Which readings bear on a reading: its site's before and after, and other sites' at about that time.

A few indexed queries can fetch all that these rules may choose, and more rows change nothing.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from app.inference.common import Bools, Floats, Ints, positions
from app.inference.readings.adaptive import constants as c
from app.inference.readings.adaptive.sites import Sites
from app.inference.readings.data import Readings

_STEPS = np.arange(-c.OWN, c.OWN + 1)
_BESIDE = np.array([-1, 0, 1])
_TIME_BITS = 38  # whole seconds, for 4,000 years on either side of 1970


@dataclass(frozen=True)
class Around:
    """Rows of the readings, with -1 for none."""

    own: Ints  # (rows, 2 OWN + 1): the site's readings in order of time, with the reading in the middle
    others: Ints  # (rows, at most OTHERS)
    correlation: Floats  # of each of those sites with this one; 0 if they are not linked


def points(site: Ints, latitude: Floats, longitude: Floats) -> Floats:
    """Places in kilometres, moved by under a metre so that no two sites are equally far."""
    return (
        positions(latitude, longitude) + (site[:, None] * np.array([0.618034, 0.414214, 0.732051]) % 1) / 2e3
    )


def swayed(series: Readings, changed: Bools, sites: Sites, best: Floats) -> Bools:
    """The reverse of `Around.own`, for readings in order of site and time, with their best values."""
    rows = np.flatnonzero(changed)[:, None]
    own = np.clip(rows + _STEPS, 0, len(series) - 1)
    bears = series.site[own] == series.site[rows]
    if sites.totals:  # a later total matters only as the next day's, or to a run of equal values
        repeats = np.zeros(len(series), bool)
        repeats[1:] = (series.value[1:] == best[:-1]) & (series.value[1:] != 0)
        repeats[:-1] |= (series.value[:-1] == best[1:]) & (series.value[:-1] != 0)
        bears &= (series.time[own] + 2 * sites.cadence >= series.time[rows]) | repeats[own]
    found = np.zeros(len(series), bool)
    found[own[bears]] = True
    return found


class Surroundings:
    """Time is cut into periods as long as the window. A site's last reading in each speaks for it."""

    def __init__(self, readings: Readings, sites: Sites) -> None:
        self.readings, self.sites = readings, sites
        timed = np.flatnonzero(~np.isnan(readings.time))
        self._keys, rank = np.unique(readings.site[timed], return_inverse=True)
        codes = _code(rank, readings.time[timed])
        order = codes.argsort()
        codes = codes[order]
        if (codes[1:] == codes[:-1]).any():  # the exact order takes several times as long
            order = np.lexsort(
                [x[timed] for x in (readings.value, readings.key, readings.time, readings.site)]
            )
        self._order = timed[order]
        self._position = np.full(len(readings), -2 * c.OWN)
        self._position[self._order] = np.arange(len(timed))
        site, period = readings.site[self._order], readings.time[self._order] // sites.window
        last = np.ones(len(timed), bool)
        last[:-1] = (site[1:] != site[:-1]) | (period[1:] != period[:-1])
        self._speakers = self._order[last]
        self._codes, self._periods = codes[last], period[last]
        self._trees: list[tuple[Floats, Any, Ints]] = []

    def around(self, rows: Ints) -> Around:
        site, time, table = self.readings.site, self.readings.time[rows, None], self.sites.table
        nothing = np.empty((len(rows), 0), np.int64)
        if not len(self._order):
            return Around(np.full((len(rows), len(_STEPS)), -1), nothing, np.zeros(nothing.shape))
        position = self._position[rows, None] + _STEPS
        own = self._order.take(position, mode="clip")
        own[(position < 0) | (position >= len(self._order)) | (site[own] != site[rows, None])] = -1
        row = table.rows(site[rows])
        candidates = np.hstack([table.links[row], self._nearest(rows)]) if len(self._keys) > 1 else nothing
        if not (candidates >= 0).any():
            return Around(own, nothing, np.zeros(nothing.shape))

        found = self.at(candidates, time)
        found[site[found] == site[rows, None]] = -1
        strength = np.zeros(found.shape)
        strength[:, : c.LINKS] = table.correlation[row]
        same = found[:, c.LINKS :, None] == found[:, None, : c.LINKS]
        strength[:, c.LINKS :] = (same * strength[:, None, : c.LINKS]).max(2, initial=0)
        # The closest links, then the nearest sites, and then the other links.
        late = np.zeros(found.shape, bool)
        late[:, : c.LINKS] = (found[:, : c.LINKS] >= 0).cumsum(1) > c.LINKS_USED
        rank = np.arange(found.shape[1]) + 100 * late
        index, by_row = np.arange(len(rows))[:, None], (found * 256 + rank).argsort(1)
        ordered = found[index, by_row]
        found[index, by_row[:, 1:]] = np.where(ordered[:, 1:] == ordered[:, :-1], -1, ordered[:, 1:])
        best = (rank + 200 * (found < 0)).argsort(1)[:, : min(c.OTHERS, (found >= 0).sum(1).max())]
        return Around(own, found[index, best], strength[index, best])

    def at(self, site: Ints, time: Floats) -> Ints:
        """The reading that speaks for each of these sites nearest to each time, within the window."""
        readings = self.readings
        after = self._codes.searchsorted(
            _code(self._keys.searchsorted(site), np.where(np.isnan(time), 0, time))
        )
        pair = self._speakers.take(np.array([after - 1, after]), mode="clip")
        gap = np.where(readings.site[pair] == site, np.abs(readings.time[pair] - time), np.inf)
        return np.where(gap.min(0) < self.sites.window, np.where(gap[0] <= gap[1], pair[0], pair[1]), -1)

    def _nearest(self, rows: Ints) -> Ints:
        """The nearest sites in each reading's period and the two beside it, nearest first."""
        result = np.full((len(rows), 3 * (c.NEAREST + 1)), -1)
        readings = self.readings
        placed = np.isfinite(readings.latitude[rows] + readings.time[rows])
        if not placed.any():
            return result[:, :0]
        asked = np.repeat(self._points(rows[placed])[:, None], 3, axis=1)
        asked[:, :, 3] += 2 * c.FURTHEST * _BESIDE
        periods = readings.time[rows[placed], None] // self.sites.window + _BESIDE
        held, tree, sites = self._tree(np.unique(periods))
        # Searching a period with no readings would go through all of those beside it.
        some = (
            held.take(held.searchsorted(periods), mode="clip") == periods if len(held) else periods < -np.inf
        )
        distance, found = (
            np.full((*some.shape, c.NEAREST + 1), np.inf),
            np.full((*some.shape, c.NEAREST + 1), -1),
        )
        distance[some], found[some] = tree.query(asked[some], c.NEAREST + 1, distance_upper_bound=c.FURTHEST)
        order = distance.reshape(len(asked), -1).argsort(1, kind="stable")
        result[placed] = sites[np.take_along_axis(found.reshape(len(asked), -1), order, axis=1)]
        return result

    def _tree(self, periods: Floats) -> tuple[Floats, Any, Ints]:
        """The periods that it holds, a tree, and its points' sites.

        One call needs only its own periods. A second is a sign of more to come, and gets them all.
        """
        from scipy.spatial import cKDTree  # only programs with coordinates pay for this import

        if len(self._trees) < 2:
            wanted = ~np.isnan(self.readings.latitude[self._speakers])
            if not self._trees:
                wanted &= (self._periods >= periods[0]) & (self._periods <= periods[-1])
            placed = self._speakers[wanted]
            tree = cKDTree(self._points(placed), balanced_tree=False, compact_nodes=len(placed) > 5000)
            self._trees.append(
                (np.unique(self._periods[wanted]), tree, np.append(self.readings.site[placed], -1))
            )
        return self._trees[-1]

    def _points(self, rows: Ints) -> Floats:
        """With a fourth coordinate that keeps periods out of each other's reach."""
        readings = self.readings
        period = readings.time[rows] // self.sites.window
        place = points(readings.site[rows], readings.latitude[rows], readings.longitude[rows])
        return np.column_stack([place, 2 * c.FURTHEST * period])


def _code(rank: Ints, time: Floats) -> Ints:
    """Sorts by site, and then by time."""
    return (rank << _TIME_BITS) + (time + 2.0 ** (_TIME_BITS - 1)).astype(np.int64)
