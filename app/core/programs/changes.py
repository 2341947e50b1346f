"""Recording changes, in the transaction that makes them."""

from collections.abc import Sequence
from typing import Literal

from sqlalchemy import Connection

from app.storage.database import Row, insert_many
from app.storage.tables.changes import changes

Type = Literal[
    "observation.flagged",
    "observation.cleared",
    "observation.reviewed",
    "observation.reopened",
    "model.activated",
]


def record(connection: Connection, type: Type, subjects: Sequence[Row], now: float) -> None:
    """A subject is an observation's row, or just a `program_id` and a `model_version`."""
    rows = [
        {
            "id": None,
            "program_id": subject["program_id"],
            "type": type,
            "observation_key": subject.get("key"),
            "review_id": subject.get("review_id"),
            "model_version": subject["model_version"],
            "created_at": now,
        }
        for subject in subjects
    ]
    insert_many(connection, changes, rows)
