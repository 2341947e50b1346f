"""Reading reviews."""

from collections.abc import Iterable

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.fields import with_times
from app.storage.database import Row, among, fetch
from app.storage.tables.access import keys
from app.storage.tables.observations import Observation
from app.storage.tables.programs import Program
from app.storage.tables.reviews import reviews

_SHOWN = sa.select(
    *reviews.c["id", "verdict", "true_value", "true_species", "note", "key_id", "created_at", "ended"],
    *reviews.c["finding", "days"],
    keys.c.name.label("key_name"),
).outerjoin_from(reviews, keys)
_BY_ID = _SHOWN.where(among(reviews.c.id))


def by_id(connection: Connection, program: Program, ids: Iterable[int | None]) -> dict[int | None, Row]:
    return {
        row["id"]: with_times(row, program.zone) for row in fetch(connection, _BY_ID, among=set(ids) - {None})
    }


def of(connection: Connection, program: Program, observation_key: int) -> list[Row]:
    query = _SHOWN.where(reviews.c.observation_key == observation_key).order_by(reviews.c.id)
    return [with_times(row, program.zone) for row in fetch(connection, query)]


def undone_note(connection: Connection, row: Observation, key_id: int) -> str | None:
    """The note of this key's verdict, if undoing that was the observation's latest change."""
    this = {"observation_key": row.key, "key_id": key_id, "undone_on": row.revision - 1}
    return connection.scalar(sa.select(reviews.c.note).filter_by(**this))
