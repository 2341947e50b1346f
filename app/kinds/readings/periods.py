"""Each site's last reading in each period of time, in memory.

Searching the table for each reading's neighbours would cost more than all the rest of a score. So each
process keeps the periods that it has needed, and before each use reads what has changed since.
"""

import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import sqlalchemy as sa
from cachetools import LRUCache, cached
from scipy.spatial import cKDTree
from sqlalchemy import Connection

from app.core.programs import caches
from app.core.programs.service import has_written
from app.inference.common import Floats, Ints
from app.inference.readings.adaptive.surroundings import points
from app.inference.readings.data import Reach
from app.kinds.readings.columns import KEY, NAMES, PLACE, SITE, STORED, TIME, matrix_of, read, read_context
from app.storage.prepared import Prepared
from app.storage.tables.observations import KEY_BITS, observations
from app.storage.tables.programs import Program

KEPT_READINGS = 200_000  # in memory, for one quantity
CHANGES_TO_FOLLOW = 20_000  # after more than these, reading the periods afresh is quicker
WANDERING = 0.001  # degrees
UNINDEXED = 256  # new places that are searched apart before a period's tree is built again

_c = observations.c
_OURS = (_c.program_id == sa.bindparam("program_id")) & (_c.quantity == sa.bindparam("quantity"))
_CHANGED = Prepared(
    STORED.where(_OURS, _c.touched > sa.bindparam("seen"), _c.touched <= sa.bindparam("sequence"))
)
_DURING = Prepared(
    STORED.where(
        _OURS, _c.observed_at >= sa.bindparam("start"), _c.observed_at < sa.bindparam("end"), ~_c.withdrawn
    )
)
_NONE = np.empty((0, len(NAMES)))


def in_space(matrix: Floats) -> Floats:
    return points(matrix[:, SITE].astype(np.int64), *matrix[:, PLACE].T)


class Period:
    def __init__(self, matrix: Floats) -> None:
        self._matrix, self.rows = _NONE, dict[float, int]()  # by site
        self._tree: tuple[cKDTree, Ints] | None = None
        self._unindexed: set[int] = set()
        self.add(matrix)

    @property
    def matrix(self) -> Floats:
        return self._matrix[: len(self.rows)]

    def add(self, matrix: Floats) -> None:
        if not len(matrix):
            return
        matrix = matrix[np.lexsort((matrix[:, KEY], matrix[:, TIME]))]
        rows = np.array([self.rows.setdefault(site, len(self.rows)) for site in matrix[:, SITE].tolist()])
        if len(self.rows) > len(self._matrix):
            room = np.full(
                (len(self.rows) + len(self._matrix) // 2 - len(self._matrix) // 4, len(NAMES)), np.nan
            )
            self._matrix = np.concatenate([self._matrix, room])
        old = self._matrix[rows]
        later = ~(old[:, TIME] > matrix[:, TIME])
        if self._tree:
            was_placed = ~np.isnan(old[:, PLACE.start])
            self._unindexed.update(rows[later & ~was_placed & ~np.isnan(matrix[:, PLACE.start])].tolist())
            # A phone's place wanders by metres, which is no reason to build the tree again.
            if not (np.abs(old[:, PLACE] - matrix[:, PLACE])[later & was_placed] < WANDERING).all():
                self._tree = None
        self._matrix[rows[later]] = matrix[later]  # of several for one site, the last stays

    def of(self, sites: Collection[float]) -> Floats:
        return self._matrix[[self.rows[site] for site in self.rows.keys() & sites]]

    def nearest(self, places: Floats, reach: Reach) -> tuple[Floats, Ints]:
        """(places, count + 1): distances and rows. One more, as the nearest is often the site itself."""
        if self._tree is None or len(self._unindexed) > UNINDEXED:
            self._tree, self._unindexed = self._indexed(np.arange(len(self.rows))), set()
        trees = [self._tree, *([self._indexed(np.fromiter(self._unindexed, int))] if self._unindexed else [])]
        found = [
            tree.query(places, reach.count + 1, distance_upper_bound=reach.kilometres * 1.001)
            for tree, _ in trees
        ]
        distance = np.hstack([distance for distance, _ in found])
        rows = np.hstack([rows[index] for (_, index), (_, rows) in zip(found, trees, strict=True)])
        best = np.arange(len(places))[:, None], distance.argsort(1)[:, : reach.count + 1]
        return distance[best], rows[best]

    def _indexed(self, rows: Ints) -> tuple[cKDTree, Ints]:
        rows = rows[~np.isnan(self._matrix[rows, PLACE.start])]
        return cKDTree(in_space(self._matrix[rows]), balanced_tree=False), np.append(rows, -1)


class Periods:
    """One quantity's, each as long as its model's reach in time."""

    def __init__(self, program_id: int, quantity: str, seconds: float) -> None:
        self._ours = {"program_id": program_id, "quantity": quantity}
        self.lock, self.seconds, self._seen = threading.Lock(), seconds, 0
        self._kept = self._empty()

    @staticmethod
    def _empty() -> LRUCache[int, Period]:
        return LRUCache(KEPT_READINGS, lambda period: min(len(period.rows) + 10, KEPT_READINGS))

    def numbers(self, matrix: Floats) -> Ints:
        return (matrix[:, TIME] // self.seconds).astype(np.int64)

    def get(self, connection: Connection, program: Program, numbers: Collection[int]) -> dict[int, Period]:
        """Those of the periods that have readings. Missing ones that follow each other are read together."""
        found = {number: self._kept[number] for number in numbers if number in self._kept}
        missing = np.array(sorted(set(numbers) - found.keys()))
        for run in np.split(missing, np.flatnonzero(np.diff(missing) > 1) + 1) if len(missing) else ():
            start, end = float(run[0] * self.seconds), float((run[-1] + 1) * self.seconds)
            matrix = read_context(connection, program, _DURING, **self._ours, start=start, end=end)
            parts = dict(self._by_period(matrix))
            for number in run.tolist():
                found[number] = self._kept[number] = Period(parts.get(number, _NONE))
        return {number: period for number, period in found.items() if period.rows}

    def catch_up(self, connection: Connection, program: Program) -> None:
        seen, self._seen = self._seen, max(self._seen, program.sequence)
        if not self._kept or program.sequence <= seen:
            return
        # Should reading fail, the periods are gone with the changes that they missed.
        kept, self._kept = self._kept, self._empty()
        if program.sequence - seen > CHANGES_TO_FOLLOW:
            return
        rows = read(connection, program, _CHANGED, **self._ours, seen=seen, sequence=program.sequence)
        # A key ends in the sequence at which its row arrived. One touched since may have moved or gone.
        if old := [row.key for row in rows if row.touched != row.key % (1 << KEY_BITS)]:
            for number in [n for n, period in kept.items() if np.isin(period.matrix[:, KEY], old).any()]:
                del kept[number]
        for number, part in self._by_period(matrix_of([row for row in rows if not row.withdrawn], program)):
            if number in kept:
                kept[number].add(part)
                kept[number] = kept[number]  # its size has changed
        self._kept = kept

    def _by_period(self, matrix: Floats) -> Iterator[tuple[int, Floats]]:
        matrix = matrix[~np.isnan(matrix[:, TIME])]
        matrix = matrix[matrix[:, TIME].argsort()]
        numbers, starts = np.unique(self.numbers(matrix), return_index=True)
        return zip(numbers.tolist(), np.split(matrix, starts[1:]), strict=False)


@contextmanager
def up_to_date(connection: Connection, program: Program, quantity: str, seconds: float) -> Iterator[Periods]:
    # A transaction's own writes may yet be rolled back, so they must not get into what others use.
    if has_written(connection):
        periods = Periods(program.id, quantity, seconds)
    else:
        periods = _shared(
            connection.engine,
            program.active_version,
            program.invalidated_sequence,
            program.id,
            quantity,
            seconds,
        )
    with periods.lock:
        periods.catch_up(connection, program)
        yield periods


@caches.of_programs
@cached(LRUCache(64), lock=threading.Lock())
def _shared(engine: sa.Engine, version: int, invalidated_sequence: int, *which: Any) -> Periods:
    return Periods(*which)
