"""Recording changes, in the transaction that makes them."""

from collections.abc import Sequence
from typing import Literal

import sqlalchemy as sa
from sqlalchemy import Connection

from app.storage.database import insert_many
from app.storage.tables.changes import changes
from app.storage.tables.observations import Observation

Type = Literal[
    "observation.flagged",
    "observation.cleared",
    "observation.reviewed",
    "observation.reopened",
    "model.activated",
]


def record(connection: Connection, type: Type, rows: Sequence[Observation], now: float) -> None:
    subjects = [(row.program_id, row.key, row.review_id, row.model_version) for row in rows]
    _insert(connection, type, subjects, now)


def record_activation(connection: Connection, program_id: int, version: int, now: float) -> None:
    _insert(connection, "model.activated", [(program_id, None, None, version)], now)


def activations(connection: Connection, program_id: int) -> Sequence[sa.Row[int, float]]:
    """Each version that was made active and when, the latest first."""
    query = sa.select(*changes.c["model_version", "created_at"]).order_by(changes.c.id.desc())
    return connection.execute(query.filter_by(program_id=program_id, type="model.activated")).all()


def skip_ahead(connection: Connection, now: float) -> None:
    """Make the next id the time in microseconds, so that a restored backup never uses an id again."""
    least = {"least": int(now * 1e6)}
    if connection.dialect.name == "sqlite":
        ahead = "UPDATE sqlite_sequence SET seq = :least WHERE name = 'changes' AND seq < :least"
    else:
        ahead = "SELECT setval('changes_id_seq', :least) FROM changes_id_seq WHERE last_value + 1000 < :least"
    connection.execute(sa.text(ahead), least)


def _insert(
    connection: Connection, type: Type, subjects: Sequence[tuple[int | None, ...]], now: float
) -> None:
    names = ("program_id", "observation_key", "review_id", "model_version")
    common = {"id": None, "type": type, "created_at": now}
    insert_many(
        connection, changes, [dict(zip(names, subject, strict=True)) | common for subject in subjects]
    )
