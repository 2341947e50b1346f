"""What a process keeps in memory of programs, so that none of it outlasts a deleted one."""

from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import sqlalchemy as sa
from sqlalchemy import Connection, Engine

from app.storage.tables.programs import programs

Cached = TypeVar("Cached")

_every: list[Any] = []
_known: WeakKeyDictionary[Engine, set[int]] = WeakKeyDictionary()


def of_programs(function: Cached) -> Cached:
    """For a function that has `cache_clear`."""
    _every.append(function)
    return function


def clear() -> None:
    for function in _every:
        function.cache_clear()


def follow(connection: Connection) -> None:
    """If another process has deleted a program since the last call, the caches are emptied."""
    standing = set(connection.scalars(sa.select(programs.c.id).where(~programs.c.deleted)))
    if _known.get(connection.engine, set()) - standing:
        clear()
    _known[connection.engine] = standing
