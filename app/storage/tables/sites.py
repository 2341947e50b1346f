from dataclasses import dataclass
from typing import Annotated

import sqlalchemy as sa

from app.storage.tables.observations import observations
from app.storage.tables.programs import programs
from app.storage.tables.rows import table_of


@dataclass(slots=True)
class Site:
    """A fixed place that is read again and again, by anyone."""

    key: Annotated[int, sa.BigInteger]  # a keyed hash of its id
    program_id: Annotated[int, sa.Integer, sa.ForeignKey(programs.c.id)]
    id: str
    name: str | None = None
    latitude: float | None = None
    longitude: float | None = None
    described: bool = False  # by an admin
    placed_by: Annotated[int | None, sa.BigInteger] = None  # the observer whose reading gave it its place


sites = table_of("sites", Site, sa.UniqueConstraint("program_id", "id"))
AT_SITE = (observations.c.program_id == sites.c.program_id) & (observations.c.site == sites.c.id)
