from dataclasses import dataclass
from typing import Annotated

import sqlalchemy as sa

from app.storage.database import BigKey, metadata, partial_index
from app.storage.tables.observers import observers
from app.storage.tables.programs import program_column, programs
from app.storage.tables.rows import table_of


@dataclass(slots=True)
class ListRow:
    """A checklist, less its species: each is an observation. An empty list still tells of absences."""

    key: Annotated[int, BigKey] = 0  # numbered as observations are
    program_id: Annotated[int, sa.Integer, sa.ForeignKey(programs.c.id)] = 0
    id: str = ""
    observer_key: Annotated[int, BigKey, sa.ForeignKey(observers.c.key)] = 0
    received_at: float = 0
    import_id: int | None = None
    app_id: int | None = None
    edits: int = 0
    observed_at: float | None = None
    latitude: float | None = None
    longitude: float | None = None
    site: str | None = None
    duration_minutes: float | None = None
    complete: bool = False
    covariates: str = "{}"  # JSON
    withdrawn: bool = False
    # A hash of its site or map cell. None if it is no other list's context.
    place: Annotated[int | None, sa.BigInteger] = None
    digests: str = ""  # of each content that it has had, to know a retry by
    answer: str = ""  # the first, as JSON, less its species

    counted: bool = True  # whether its observer's profile takes it in


checklists = table_of(
    "checklists",
    ListRow,
    sa.UniqueConstraint("program_id", "id"),
    sa.Index(None, "observer_key"),
    sa.Index(None, "program_id", "observed_at"),
    besides=["counted"],
)
_c = checklists.c
partial_index("checklists_place", _c.program_id, _c.place, _c.observed_at, where=_c.place.is_not(None))

# What a list's own columns held before a file changed them, for that import's undo.
list_revisions = sa.Table(
    "list_revisions",
    metadata,
    sa.Column("id", BigKey, primary_key=True),
    sa.Column("checklist_key", BigKey, sa.ForeignKey(_c.key, ondelete="CASCADE"), nullable=False, index=True),
    sa.Column("import_id", sa.Integer, nullable=False),
    sa.Column("content", sa.JSON, nullable=False),
)

# The one name under which each spelling is stored.
taxa = sa.Table(
    "taxa",
    metadata,
    program_column(),
    sa.Column("spelling", sa.Text, nullable=False),  # folded
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("common_name", sa.Text),
    sa.Column("loaded", sa.Boolean, nullable=False),  # from a taxonomy, and not from a list
    sa.PrimaryKeyConstraint("program_id", "spelling"),
)
