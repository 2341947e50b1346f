"""What a process keeps in memory of programs, so that none of it outlasts a deleted one."""

from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from sqlalchemy import Connection, Engine

from app.core.programs import service
from app.storage.tables.programs import Program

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


def follow(connection: Connection) -> list[Program]:
    """Every program. If another process has deleted one since the last call, the caches are emptied."""
    programs = service.every(connection)
    standing = {program.id for program in programs}
    if _known.get(connection.engine, set()) - standing:
        clear()
    _known[connection.engine] = standing
    return programs
