"""Finding stored readings that were made nearby at about the same time.

Searching the table for each reading would cost more than all the rest of a score. So each process keeps
the periods that it has needed in memory, and before each use reads what has changed since.
"""

import threading
from itertools import product

import numpy as np
import sqlalchemy as sa
from cachetools import LRUCache, cached
from scipy.spatial import cKDTree
from sqlalchemy import Connection

from app.core.programs.service import has_written
from app.inference.common import Floats, positions
from app.inference.readings.data import Reach
from app.kinds.readings.columns import KEY, OBSERVER, PLACE, STORED, TIME, Facts, matrix_of, read
from app.storage.prepared import Prepared
from app.storage.tables.observations import KEY_BITS, observations
from app.storage.tables.programs import Program

KEPT_READINGS = 200_000  # in memory, for one program
CHANGES_TO_FOLLOW = 20_000  # after more than these, reading the periods afresh is quicker
UNINDEXED = 256  # new places that are searched one by one before a period's tree is built again

_c = observations.c
_THIS_PROGRAM = STORED.where(_c.program_id == sa.bindparam("program_id"))
_CHANGED = Prepared(
    _THIS_PROGRAM.where(_c.touched > sa.bindparam("seen"), _c.touched <= sa.bindparam("sequence"))
)
_IN_PERIOD = Prepared(
    _THIS_PROGRAM.where(
        _c.latitude.is_not(None),
        _c.observed_at >= sa.bindparam("start"),
        _c.observed_at < sa.bindparam("end"),
        ~_c.withdrawn,
    )
)


def near(connection: Connection, program: Program, reach: Reach | None, matrix: Floats) -> Floats:
    """The stored readings that may be neighbours of these. May include the readings themselves."""
    placed = _usable(matrix)
    if reach is None or not len(placed):
        return placed[:0]
    # A transaction's own writes may yet be rolled back, so they must not get into what others use.
    if has_written(connection):
        neighbourhood = Neighbourhood(reach.seconds)
    else:
        neighbourhood = _shared(
            connection.engine, program.id, program.active_version, program.purged_at, reach.seconds
        )
    with neighbourhood.lock:
        neighbourhood.catch_up(connection, program)
        return neighbourhood.near(connection, program, reach, placed)


class Period:
    """Each observer's latest reading in one stretch of time: an observer counts once."""

    def __init__(self, matrix: Floats) -> None:
        in_order = matrix[np.lexsort((matrix[:, KEY], matrix[:, TIME]))][::-1]
        self.matrix = in_order[np.unique(in_order[:, OBSERVER], return_index=True)[1]]
        self.places = in_space(self.matrix)
        self.rows = {observer: row for row, observer in enumerate(self.matrix[:, OBSERVER].tolist())}
        self.tree: cKDTree | None = None
        self.unindexed: set[int] = set()

    def add(self, reading: Floats, place: Floats) -> None:
        row = self.rows.setdefault(reading[OBSERVER], len(self.rows))
        if row == len(self.matrix):
            self.matrix, self.places = _doubled(self.matrix), _doubled(self.places)
        if not self.matrix[row, TIME] > reading[TIME]:
            if self.places[row].tolist() != place.tolist():
                self.unindexed.add(row)
            self.matrix[row], self.places[row] = reading, place

    def near(self, places: Floats, reach: Reach) -> Floats:
        if not self.rows:
            return self.matrix[:0]
        if self.tree is None or len(self.unindexed) > UNINDEXED:
            self.tree = cKDTree(self.places[: len(self.rows)], balanced_tree=False, copy_data=True)
            self.unindexed = set()
        trees = [(self.tree, np.arange(self.tree.n))]
        if self.unindexed:
            rows = np.fromiter(self.unindexed, int)
            trees.append((cKDTree(self.places[rows], balanced_tree=False), rows))
        # One more than a model uses, as the nearest is often the observer's own.
        nearest = range(1, reach.count + 2)
        distances, found = [], []
        for tree, rows in trees:
            distance, index = tree.query(places, nearest, distance_upper_bound=reach.kilometres * 1.001)
            distances.append(distance)
            found.append(rows[np.minimum(index, tree.n - 1)])
        distance = np.hstack(distances)
        furthest = np.partition(distance, reach.count, axis=1)[:, reach.count, None]
        return self.matrix[np.unique(np.hstack(found)[np.isfinite(distance) & (distance <= furthest)])]


class Neighbourhood:
    """One program's periods, each as long as the model's reach in time."""

    def __init__(self, seconds: float) -> None:
        self.lock = threading.Lock()
        self.seconds = seconds
        self.periods: LRUCache[int, Period] = LRUCache(
            KEPT_READINGS, lambda period: min(len(period.rows) + 50, KEPT_READINGS)
        )
        self.seen = 0

    def catch_up(self, connection: Connection, program: Program) -> None:
        seen, self.seen = self.seen, max(self.seen, program.sequence)
        if not self.periods or program.sequence <= seen:
            return
        # Should reading fail, the periods are gone with the changes that they missed.
        periods, self.periods = self.periods, LRUCache(KEPT_READINGS, self.periods.getsizeof)
        if program.sequence - seen > CHANGES_TO_FOLLOW:
            return
        rows = _read(connection, program, _CHANGED, seen=seen, sequence=program.sequence)
        # A key ends in the sequence at which its row arrived. One touched since may have moved or gone.
        if old := [row.key for row in rows if row.touched != row.key % (1 << KEY_BITS)]:
            for number in [n for n, period in periods.items() if np.isin(period.matrix[:, KEY], old).any()]:
                del periods[number]
        matrix = _usable(matrix_of([row for row in rows if not row.withdrawn], program))
        numbers = (matrix[:, TIME] // self.seconds).astype(int).tolist()
        for number, reading, place in zip(numbers, matrix, in_space(matrix), strict=True):
            if number in periods:
                periods[number].add(reading, place)
        for number in set(numbers):
            if number in periods:
                periods[number] = periods[number]  # its size has changed
        self.periods = periods

    def near(self, connection: Connection, program: Program, reach: Reach, placed: Floats) -> Floats:
        numbers, places = placed[:, TIME] // self.seconds, in_space(placed)
        wanted = sorted({int(number) + step for number, step in product(set(numbers.tolist()), (-1, 0, 1))})
        found = [
            period.near(places[np.abs(numbers - number) <= 1], reach)
            for number in wanted
            if (period := self._period(connection, program, number)).rows
        ]
        return np.concatenate(found) if found else placed[:0]

    def _period(self, connection: Connection, program: Program, number: int) -> Period:
        period = self.periods.get(number)
        if period is None:
            start = number * self.seconds
            rows = _read(connection, program, _IN_PERIOD, start=start, end=start + self.seconds)
            period = self.periods[number] = Period(_usable(matrix_of(rows, program)))
        return period


@cached(LRUCache(16), lock=threading.Lock())
def _shared(
    engine: sa.Engine, program_id: int, version: int, purged_at: int, seconds: float
) -> Neighbourhood:
    return Neighbourhood(seconds)


def _read(connection: Connection, program: Program, query: Prepared, **parameters: float) -> list[Facts]:
    return read(connection, program, query, program_id=program.id, **parameters)


def _usable(matrix: Floats) -> Floats:
    return matrix[~np.isnan(matrix[:, TIME] + matrix[:, PLACE.start])]


def in_space(matrix: Floats) -> Floats:
    return positions(*matrix[:, PLACE].T)


def _doubled(array: Floats) -> Floats:
    return np.concatenate([array, np.full((len(array) + 16, array.shape[1]), np.nan)])
