"""The record of what admins did."""

import time
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from app.access.tables import actions, keys
from app.database import fetch
from app.fields import page_of, read_cursor, time_of


def record(
    connection: Connection, key_id: int | None, program: str | None, action: str, /, **details: Any
) -> None:
    """Call it in the action's own transaction. Details never hold a secret or name an observer."""
    row = {"key_id": key_id, "program": program, "action": action, "details": details}
    connection.execute(actions.insert().values(**row, created_at=time.time()))


def search(connection: Connection, limit: int, cursor: str | None = None) -> dict[str, Any]:
    """Newest first."""
    query = sa.select(actions, keys.c.name.label("key_name")).outerjoin_from(actions, keys)
    if cursor:
        query = query.where(actions.c.id < sa.literal(read_cursor(cursor), sa.BigInteger))
    rows = fetch(connection, query.order_by(actions.c.id.desc()).limit(limit + 1))
    return page_of([row | {"created_at": time_of(row["created_at"])} for row in rows], limit, "id")
