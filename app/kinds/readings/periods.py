"""What a process keeps in memory of a quantity's readings: periods of time, and the tails of series.

Searching the table for each reading's neighbours would cost more than all the rest of a score. So each
process keeps the periods that it has needed, and before each use reads what has changed since.
"""

import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any

import numpy as np
import sqlalchemy as sa
from cachetools import LRUCache, cached
from sqlalchemy import Connection

from app.core.programs import caches
from app.core.programs.service import has_written
from app.inference.common import Floats, Ints
from app.kinds.readings.columns import NAMES, STORED, TIME, matrix_of, read, read_context
from app.kinds.readings.period import Period, stations
from app.kinds.readings.tails import Tails
from app.storage.database import is_snapshot
from app.storage.prepared import Prepared
from app.storage.tables.observations import KEY_BITS, observations
from app.storage.tables.programs import Program

KEPT_READINGS, KEPT_IN_ALL = (
    200_000,
    400_000,
)  # for one quantity, and for all programs'. Each takes about 250 bytes.
CHANGES_TO_FOLLOW = 20_000  # after more than these, reading the periods afresh is quicker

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


class Periods:
    """One quantity's, each as long as its model's reach in time."""

    def __init__(self, program_id: int, quantity: str, seconds: float) -> None:
        self._ours = {"program_id": program_id, "quantity": quantity}
        self.lock, self.seconds, self._seen = threading.Lock(), seconds, 0
        self._kept, self.tails, self._is_borrowed = self._empty(), Tails(), False

    def size(self) -> int:
        return int(self._kept.currsize) + len(self.tails) + 10

    def borrowed(self) -> "Periods":
        """A view for as long as the lock is held, whose changes stay its own."""
        view = copy(self)
        view._kept, view.tails, view._is_borrowed = self._empty(), Tails(), True
        view._kept.update(self._kept)
        return view

    @staticmethod
    def _empty() -> LRUCache[int, Period]:
        return LRUCache(KEPT_READINGS, lambda period: min(len(period) + 10, KEPT_READINGS))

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
        return {number: period for number, period in found.items() if len(period)}

    def catch_up(self, connection: Connection, program: Program) -> None:
        seen, self._seen = self._seen, max(self._seen, program.sequence)
        if not (self._kept or self.tails) or program.sequence <= seen:
            return
        # Should reading fail, all is gone with the changes that it missed.
        (kept, tails), self._kept, self.tails = (self._kept, self.tails), self._empty(), Tails()
        if program.sequence - seen > CHANGES_TO_FOLLOW:
            return
        rows = read(connection, program, _CHANGED, **self._ours, seen=seen, sequence=program.sequence)
        matrix = matrix_of([row for row in rows if not row.withdrawn], program)
        # A key ends in the sequence at which its row arrived. One touched since may have moved or gone.
        if old := [row for row in rows if row.touched != row.key % (1 << KEY_BITS)]:
            keys, standing = sorted(row.key for row in old), stations(matrix)
            tails.forget(keys, [row.series for row in old])
            for number in [n for n, period in kept.items() if period.loses(keys, standing)]:
                del kept[number]
        tails.add(matrix)
        for number, part in self._by_period(matrix) if kept else ():
            # One that was empty is read when it is next needed, which most of a backlog's never are.
            if self._is_borrowed or not kept.get(number):
                kept.pop(number, None)
            else:
                kept[number].add(part)
                kept[number] = kept[number]  # its size has changed
        self._kept, self.tails = kept, tails

    def _by_period(self, matrix: Floats) -> Iterator[tuple[int, Floats]]:
        matrix = matrix[~np.isnan(matrix[:, TIME])]
        matrix = matrix[matrix[:, TIME].argsort()]
        numbers, starts = np.unique(self.numbers(matrix), return_index=True)
        return zip(numbers.tolist(), np.split(matrix, starts[1:]), strict=False)


@contextmanager
def up_to_date(connection: Connection, program: Program, quantity: str, seconds: float) -> Iterator[Periods]:
    key = (
        connection.engine,
        program.active_version,
        program.invalidated_sequence,
        program.id,
        quantity,
        seconds,
    )
    periods = _shared(*key)
    with periods.lock:
        # A transaction's own writes may yet be rolled back, and a snapshot may be out of date.
        # Neither must get into what others use.
        view = periods.borrowed() if has_written(connection) or is_snapshot(connection) else periods
        view.catch_up(connection, program)
        yield view
        with _lock:
            if _every.get(key) is periods:
                _every[key] = periods  # its size has changed


_every: LRUCache[Any, Periods] = LRUCache(KEPT_IN_ALL, Periods.size)
_lock = threading.Lock()


@caches.of_programs
@cached(_every, lock=_lock)
def _shared(engine: sa.Engine, version: int, invalidated_sequence: int, *which: Any) -> Periods:
    return Periods(*which)
