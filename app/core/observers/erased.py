"""Knowing erased people and their ids when they are sent again.

An erasure's new id is a keyed hash of the old. So the old one need not be kept, and nobody can try names
against it.
"""

import re
from collections.abc import Iterable
from functools import cache

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.problems import Conflict
from app.storage.database import Row, among, fetch
from app.storage.prepared import Prepared
from app.storage.tables.observations import Observation
from app.storage.tables.observers import observers
from app.storage.tables.programs import Program

# What an import makes: for a reading, for a row known by its place, for a list, and for a list's record.
MADE = re.compile(r"[0-9a-f]{26}|[0-9a-f]{16}-\d+|[0-9a-f]{20}(/.*)?", re.DOTALL)

_PERSONAL = ("latitude", "longitude", "photo_url", "event", "site", "characteristics")


def keyed(program: Program, plain: str, size: int) -> str:
    """For an import's ids. Anyone with a list of names could work out a plain hash of what a row says."""
    return program.hashed(plain, size, b"import")


def veiled(program: Program, id: str) -> str:
    return "erased-" + program.hashed(id, 12, b"veiled")


def stored(connection: Connection, program: Program, table: sa.Table, ids: Iterable[str]) -> set[str]:
    found = fetch(connection, _stored(table), among=list(ids), program_id=program.id)
    return {row["id"] for row in found}


def replaced(connection: Connection, program: Program, table: sa.Table, ids: Iterable[str]) -> set[str]:
    """Those of the ids that an erasure took from rows of this table."""
    old = {veiled(program, id): id for id in ids}
    return {old[id] for id in stored(connection, program, table, old)}


def barred(connection: Connection, program: Program, table: sa.Table, ids: Iterable[str]) -> set[str]:
    """The same for an app. It is told nothing of an import's ids, or it could try names against them."""
    return replaced(connection, program, table, (id for id in ids if not MADE.fullmatch(id)))


def refusal() -> Conflict:
    return Conflict("id: this was sent before, by someone who has since been erased", field="id")


def is_erased(connection: Connection, observer_key: int) -> bool:
    return bool(connection.scalar(sa.select(observers.c.erased).where(observers.c.key == observer_key)))


def refuse_if_personal(connection: Connection, row: Observation, edit: Row) -> None:
    """A late edit must not give an erased person's observation its name or place back."""
    renames = edit.get("observer", row.observer) != row.observer
    adds = any(edit.get(name) not in (None, {}, getattr(row, name, None)) for name in _PERSONAL)
    if (renames or adds) and is_erased(connection, row.observer_key):
        raise refusal()


@cache
def _stored(table: sa.Table) -> Prepared:
    c = table.c
    return Prepared(sa.select(c.id).where(c.program_id == sa.bindparam("program_id"), among(c.id)))
