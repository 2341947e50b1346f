"""Withdrawing observations, and restoring them. All of it needs the program's lock."""

from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.problems import NotFound
from app.core.access import actions
from app.core.access.service import Key
from app.core.kind.protocol import kind_of
from app.core.kind.revisions import require
from app.core.observations import early, rescoring, store
from app.core.programs import service as programs
from app.storage.database import among
from app.storage.tables.observations import Observation, withdrawals
from app.storage.tables.programs import Program

_STANDING = among(withdrawals.c.observation_key) & withdrawals.c.restored_at.is_(None)


def withdraw(
    connection: Connection, program: Program, rows: Sequence[Observation], key_id: int | None, now: float
) -> None:
    """The rows stay, so that a retry or an import cannot revive them."""
    if rows := [replace(row, withdrawn=True) for row in rows if not row.withdrawn]:
        noted = [{"observation_key": row.key, "key_id": key_id, "created_at": now} for row in rows]
        connection.execute(withdrawals.insert(), noted)
        rescoring.touch(connection, program, rows, now)


def withdraw_by_id(
    connection: Connection, program_id: int, id: str, revision: int | None, key: Key, now: float
) -> NotFound | None:
    """It takes the lock itself. If the id has not arrived, gives the answer to raise after the commit."""
    program = programs.lock(connection, program_id)
    try:
        row = store.find(connection, program, id, key.app)
    except NotFound:
        return early.keep(connection, program, Observation, id, key, now)
    require(f"observation {id!r}", None if row.withdrawn else revision, row.revision)
    withdraw(connection, program, [row], key.id, now)
    return None


def restore(connection: Connection, program: Program, rows: Sequence[Observation], now: float) -> None:
    if rows := [replace(row, withdrawn=False) for row in rows if row.withdrawn]:
        ending = withdrawals.update().where(_STANDING).values(restored_at=now)
        connection.execute(ending, {"among": [row.key for row in rows]})
        rescoring.touch(connection, program, rows, now)


def restore_by_id(connection: Connection, program_id: int, id: str, now: float) -> None:
    """For an admin. It takes the lock itself."""
    program = programs.lock(connection, program_id)
    kind_of(program).restore(connection, program, store.find(connection, program, id), now)
    actions.record(connection, program.name, "observation restored")


def last(connection: Connection, rows: Sequence[Observation]) -> list[Observation]:
    """Those of them that were withdrawn last, and together."""
    query = sa.select(withdrawals.c.observation_key, sa.func.coalesce(withdrawals.c.created_at, 0)).where(
        _STANDING
    )
    times = {one[0]: one[1] for one in connection.execute(query, {"among": [row.key for row in rows]})}
    return [row for row in rows if row.withdrawn and times[row.key] == max(times.values())]
