"""The record of what admins did."""

import time
from contextvars import ContextVar
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.fields import with_times
from app.storage.paging import fetch_page
from app.storage.tables.access import actions, keys


class Actor(NamedTuple):
    key_id: int | None  # none on the command line


# Set by each way in. What the service does by itself has no actor, and is not recorded.
actor: ContextVar[Actor | None] = ContextVar("actor", default=None)


def record(connection: Connection, program: str | None, action: str, /, **details: Any) -> None:
    """Call it in the action's own transaction. Details never hold a secret or name an observer."""
    if acting := actor.get():
        row = {"key_id": acting.key_id, "program": program, "action": action, "details": details}
        connection.execute(actions.insert().values(**row, created_at=time.time()))


def search(connection: Connection, limit: int, cursor: str | None = None) -> dict[str, Any]:
    """Newest first."""
    query = sa.select(actions, keys.c.name.label("key_name")).outerjoin_from(actions, keys)
    return fetch_page(connection, query, actions.c.id, limit, cursor, with_times)
