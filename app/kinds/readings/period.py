"""Each site's last reading in one period of time, and which of them lie near a place."""

from bisect import bisect_left, bisect_right

import numpy as np
from scipy.spatial import cKDTree

from app.inference.common import Floats, Ints
from app.inference.readings.adaptive.surroundings import points
from app.inference.readings.data import Reach
from app.kinds.readings.columns import KEY, NAMES, PLACE, SITE, TIME

WANDERING = 0.001  # degrees. A phone's place wanders by metres, which is no reason to build the tree again.
UNINDEXED = 256  # new places that are searched apart before the tree is built again
_SLACK = 1.001  # for rounding


def in_space(matrix: Floats) -> Floats:
    """NaN for a reading with no place."""
    return points(matrix[:, SITE].astype(np.int64), *matrix[:, PLACE].T)


def places_of(matrix: Floats) -> Floats:
    return in_space(matrix[~np.isnan(matrix[:, PLACE.start])])


def stations(matrix: Floats) -> set[tuple[float, ...]]:
    """Each reading's key, site and time."""
    return {*map(tuple, matrix[:, [KEY, SITE, TIME]].tolist())}


class Period:
    """A site keeps its row of `matrix`, and new sites follow on."""

    _tree: tuple[cKDTree, Ints] | None
    _indexed: int  # how many rows it holds

    def __init__(self, matrix: Floats) -> None:
        self._matrix, self._points = np.empty((0, len(NAMES))), np.empty((0, 3))
        self._sites, self._rows = np.empty(0), np.empty(0, np.int64)  # by rising site
        self._keys = np.inf, -np.inf  # none of its keys lies beyond these
        self._forget_places()
        self.add(matrix)

    def __len__(self) -> int:
        return len(self._sites)

    @property
    def matrix(self) -> Floats:
        return self._matrix[: len(self)]

    def add(self, matrix: Floats) -> None:
        if not len(matrix):
            return
        matrix = matrix[np.lexsort((matrix[:, KEY], matrix[:, TIME], matrix[:, SITE]))]
        matrix = matrix[np.append(np.diff(matrix[:, SITE]) != 0, True)]  # each site's last
        rows, size = self._rows_of(matrix[:, SITE]), len(self)
        if (new := rows < 0).any():
            rows[new] = np.arange(size, size + new.sum())
            at = self._sites.searchsorted(matrix[new, SITE])
            self._sites, self._rows = (
                np.insert(self._sites, at, matrix[new, SITE]),
                np.insert(self._rows, at, rows[new]),
            )
        if (room := len(self) + size // 4 - len(self._matrix)) > size // 4:
            self._matrix, self._points = (
                np.pad(one, ((0, room), (0, 0)), constant_values=np.nan)
                for one in (self._matrix, self._points)
            )
        time, key = self._matrix[rows, TIME], self._matrix[rows, KEY]
        later = ~((time > matrix[:, TIME]) | ((time == matrix[:, TIME]) & (key > matrix[:, KEY])))
        self._keys = min(self._keys[0], matrix[:, KEY].min()), max(self._keys[1], matrix[:, KEY].max())
        rows, matrix = rows[later], matrix[later]
        old, now = self._matrix[rows[rows < size], PLACE], matrix[rows < size, PLACE]
        if not ((np.abs(old - now) < WANDERING) | (np.isnan(old) & np.isnan(now))).all():
            self._forget_places()
        self._matrix[rows], self._points[rows] = matrix, in_space(matrix)

    def loses(self, keys: list[int], standing: set[tuple[float, ...]]) -> bool:
        """Whether one of these changed readings, by rising key, has left its site and time here."""
        if bisect_left(keys, self._keys[0]) == bisect_right(keys, self._keys[1]):
            return False
        return not stations(self.matrix[np.isin(self.matrix[:, KEY], keys)]) <= standing

    def of(self, sites: Floats) -> Floats:
        rows = self._rows_of(sites)
        return self._matrix[rows[rows >= 0]]

    def nearest(self, places: Floats, reach: Reach) -> tuple[Floats, Ints]:
        """(places, count + 1): distances and rows. One more, as the nearest is often the site itself."""
        if self._tree is None or len(self) - self._indexed > UNINDEXED:
            self._tree, self._indexed = self._index(0), len(self)
        trees = [self._tree, *([self._index(self._indexed)] if self._indexed < len(self) else [])]
        found = [
            tree.query(places, reach.count + 1, distance_upper_bound=reach.kilometres * _SLACK)
            for tree, _ in trees
        ]
        distance = np.hstack([distance for distance, _ in found])
        rows = np.hstack([rows[index] for (_, index), (_, rows) in zip(found, trees, strict=True)])
        best = np.arange(len(places))[:, None], distance.argsort(1)[:, : reach.count + 1]
        return distance[best], rows[best]

    def choosing(self, places: Floats, among: "Period", side: int, reach: Reach) -> Floats:
        """Our sites for which one of the places is as near as their nearest in `among` are.

        `side` is -1, 0 or 1, as `among` is the period before, this one or the next. New sites only bring a
        site's nearest nearer. So the distance that was last found rules out most sites with no search.
        """
        if not len(places):
            return np.empty(0)
        layout, furthest = self._furthest.get(side, (None, np.empty(0)))
        furthest = furthest if layout is among._layout else furthest[:0]
        furthest = np.append(furthest, np.full(len(self) - len(furthest), reach.kilometres))
        self._furthest[side] = among._layout, furthest
        ours, margin = self._points[: len(self)], furthest[:, None] * _SLACK
        rows = np.flatnonzero(((ours >= places.min(0) - margin) & (ours <= places.max(0) + margin)).all(1))
        distance = cKDTree(places, balanced_tree=False).query(ours[rows])[0]
        within = distance <= furthest[rows] * _SLACK
        rows, distance = rows[within], distance[within]
        # A site at one of the places has it as its nearest.
        unsure = rows[distance > 0]
        furthest[unsure] = np.minimum(among.nearest(ours[unsure], reach)[0][:, -1], reach.kilometres)
        return self._matrix[rows[distance <= furthest[rows] * _SLACK], SITE]

    def _rows_of(self, sites: Floats) -> Ints:
        """-1 for a site that has none."""
        if not len(self):
            return np.full(len(sites), -1)
        at = np.minimum(self._sites.searchsorted(sites), len(self) - 1)
        return np.where(self._sites[at] == sites, self._rows[at], -1)

    def _forget_places(self) -> None:
        self._tree = None
        self._indexed, self._layout = 0, object()  # the second stands for the places until one moves
        self._furthest: dict[int, tuple[object, Floats]] = {}

    def _index(self, start: int) -> tuple[cKDTree, Ints]:
        rows = start + np.flatnonzero(~np.isnan(self._points[start : len(self), 0]))
        return cKDTree(self._points[rows], balanced_tree=False), np.append(rows, -1)
