"""Batching, sorting and searching a file's entries, so that memory does not grow with the file."""

import marshal
import sqlite3
from collections.abc import Iterable, Iterator
from typing import Any, Self, TypeVar

Item = TypeVar("Item")

BATCH_BYTES = 32_000_000  # far above a batch of ordinary rows


def weight(item: Any) -> int:
    """About how many bytes plain data holds."""
    return len(marshal.dumps(item))


def batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Batches of `size` items of plain data, or of fewer if they are heavy."""
    return joined(([item] for item in items), size)


def joined(groups: Iterable[list[Item]], size: int) -> Iterator[list[Item]]:
    """The same of groups that must stay whole, so a batch can run over by one group."""
    batch: list[Item] = []
    held = 0
    for group in groups:
        batch += group
        held += weight(group)
        if len(batch) >= size or held >= BATCH_BYTES:
            yield batch
            batch, held = [], 0
    if batch:
        yield batch


class Spool:
    """A private SQLite file, which SQLite itself deletes, however the process ends."""

    def __init__(self) -> None:
        self._file = sqlite3.connect("", check_same_thread=False)
        self._file.execute("CREATE TABLE items (row INTEGER PRIMARY KEY, time REAL, bunch TEXT, item BLOB)")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, items: Iterable[tuple[int, float | None, str | None, Any]]) -> None:
        """Each has its own number, a time, the name of its bunch, and its plain data."""
        packed = ((row, time, bunch, marshal.dumps(item)) for row, time, bunch, item in items)
        self._file.executemany("INSERT INTO items VALUES (?, ?, ?, ?)", packed)

    def by_row(self) -> Iterator[Any]:
        return self._select("ORDER BY row")

    def by_time(self) -> Iterator[Any]:
        return self._select("ORDER BY time, bunch, row")

    def by_bunch(self) -> Iterator[Any]:
        """Bunches in the order of their first rows."""
        return self._select("ORDER BY min(row) OVER (PARTITION BY bunch), row")

    def index(self) -> None:
        """Call before `between` and `of_bunch`."""
        self._file.executescript("CREATE INDEX times ON items (time); CREATE INDEX bunches ON items (bunch)")

    def between(self, start: float, end: float) -> Iterator[Any]:
        return self._select("WHERE time BETWEEN ? AND ?", start, end)

    def of_bunch(self, bunch: str) -> Iterator[Any]:
        return self._select("WHERE bunch = ?", bunch)

    def _select(self, clause: str, *parameters: Any) -> Iterator[Any]:
        found = self._file.execute(f"SELECT item FROM items {clause}", parameters)
        return (marshal.loads(item) for (item,) in found)
