"""Reading reviews."""

from collections.abc import Collection

import sqlalchemy as sa
from sqlalchemy import Connection

from app.access.tables import keys
from app.database import Row, among, fetch, fetch_among
from app.fields import time_of
from app.programs.service import Program
from app.reviews.tables import reviews

_SHOWN = sa.select(
    *reviews.c["id", "verdict", "true_value", "true_species", "note", "key_id", "created_at", "ended"],
    keys.c.name.label("key_name"),
).outerjoin_from(reviews, keys)
_BY_ID = _SHOWN.where(among(reviews.c.id))


def by_id(connection: Connection, program: Program, ids: Collection[int]) -> dict[int, Row]:
    return {row["id"]: _view(program, row) for row in fetch_among(connection, _BY_ID, ids)}


def of(connection: Connection, program: Program, observation_key: int) -> list[Row]:
    query = _SHOWN.where(reviews.c.observation_key == observation_key).order_by(reviews.c.id)
    return [_view(program, row) for row in fetch(connection, query)]


def undone_note(connection: Connection, row: Row, key_id: int) -> str | None:
    """The note of this key's verdict, if undoing that was the observation's latest change."""
    this = {"observation_key": row["key"], "key_id": key_id, "undone_on": row["revision"] - 1}
    return connection.scalar(sa.select(reviews.c.note).filter_by(**this))


def _view(program: Program, row: Row) -> Row:
    return row | {"created_at": time_of(row["created_at"], program.zone)}
