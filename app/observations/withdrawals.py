"""Withdrawing observations, and restoring them. All of it needs the program's lock."""

from collections.abc import Sequence

import sqlalchemy as sa
from sqlalchemy import Connection

from app.database import Row, among, fetch_among
from app.observations import store
from app.observations.tables import withdrawals
from app.observers import profiles
from app.programs.service import Program

_STANDING = among(withdrawals.c.observation_key) & withdrawals.c.restored_at.is_(None)


def withdraw(
    connection: Connection, program: Program, rows: Sequence[Row], key_id: int | None, now: float
) -> None:
    """The rows stay, so that a retry or an import cannot revive them."""
    if rows := [row | {"withdrawn": True, "flagged": False} for row in rows if not row["withdrawn"]]:
        _write(connection, program, rows)
        noted = [{"observation_key": row["key"], "key_id": key_id, "created_at": now} for row in rows]
        connection.execute(withdrawals.insert(), noted)


def restore(connection: Connection, program: Program, rows: Sequence[Row], now: float) -> None:
    if rows := [row for row in rows if row["withdrawn"]]:
        for row in rows:
            row |= {"withdrawn": False, "flagged": row["flag_reason"] is not None and not row["history"]}
        _write(connection, program, rows)
        ending = withdrawals.update().where(_STANDING).values(restored_at=now)
        connection.execute(ending, {"among": [row["key"] for row in rows]})
        store.rescore(connection, program, [row for row in rows if not row["verdict"]], now)


def times(connection: Connection, rows: Sequence[Row]) -> dict[int, float | None]:
    """When each of those that are withdrawn was, by key."""
    query = sa.select(*withdrawals.c["observation_key", "created_at"]).where(_STANDING)
    found = fetch_among(connection, query, [row["key"] for row in rows])
    return {one["observation_key"]: one["created_at"] for one in found}


def _write(connection: Connection, program: Program, rows: Sequence[Row]) -> None:
    store.revise(connection, program, rows, ["withdrawn", "flagged"])
    profiles.mark_stale(connection, {row["observer_key"] for row in rows})
