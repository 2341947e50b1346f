from dataclasses import dataclass, field
from typing import Annotated

import sqlalchemy as sa

from app.storage.database import BigKey, partial_index
from app.storage.tables.programs import programs
from app.storage.tables.rows import table_of


@dataclass(slots=True)
class Observer:
    key: Annotated[int, BigKey]  # negative until a newcomer is saved
    program_id: Annotated[int, sa.Integer, sa.ForeignKey(programs.c.id)]
    id: str  # the app's; everything else refers to `key`
    characteristics: dict[str, str] = field(default_factory=dict)
    # What each app has said of them, by its id, and under "" what admins have. The above joins these.
    described: dict[str, dict[str, str]] = field(default_factory=dict)
    erased: bool = False
    profile: bytes | None = None  # what one model version makes of their record
    profile_version: int | None = None
    stale: bool = True  # the profile must be made again before it is used
    due: bool = False  # their observations await rescoring
    revision: int = 0  # counts the changes to their record

    latest_at: float | None = None  # the time of their latest observation, where it was asked for
    is_new: bool = False  # so they have no record to read


observers = table_of(
    "observers", Observer, sa.UniqueConstraint("program_id", "id"), besides=("latest_at", "is_new")
)
partial_index("observers_due", observers.c.program_id, where=observers.c.due == sa.true())
