import sqlalchemy as sa

from app.storage.database import BigKey, metadata, partial_index
from app.storage.tables.observers import observers
from app.storage.tables.programs import program_column

# Each species on one is a row of `observations`. An empty list has none, and still tells of absences.
checklists = sa.Table(
    "checklists",
    metadata,
    sa.Column("key", BigKey, primary_key=True, autoincrement=False),  # numbered as observations are
    program_column(),
    sa.Column("id", sa.Text, nullable=False),
    sa.Column("observer_key", BigKey, sa.ForeignKey(observers.c.key), nullable=False, index=True),
    sa.Column("received_at", sa.Double, nullable=False),
    sa.Column("import_id", sa.Integer),
    sa.Column("app_id", sa.Integer),
    sa.Column("edits", sa.Integer, nullable=False),
    sa.Column("observed_at", sa.Double),
    sa.Column("latitude", sa.Double),
    sa.Column("longitude", sa.Double),
    sa.Column("site", sa.Text),
    sa.Column("duration_minutes", sa.Double),
    sa.Column("complete", sa.Boolean, nullable=False),
    sa.Column("covariates", sa.Text, nullable=False),  # JSON
    sa.Column("withdrawn", sa.Boolean, nullable=False),
    sa.Column(
        "place", sa.BigInteger
    ),  # a hash of its site or map cell. None if it is no other list's context.
    sa.Column("digests", sa.Text, nullable=False),  # of each content that it has had, to know a retry by
    sa.Column("answer", sa.Text, nullable=False),  # the first, as JSON, less its species
    sa.UniqueConstraint("program_id", "id"),
)
_c = checklists.c
partial_index("checklists_place", _c.program_id, _c.place, _c.observed_at, where=_c.place.is_not(None))

# The one name under which each spelling is stored.
taxa = sa.Table(
    "taxa",
    metadata,
    program_column(),
    sa.Column("spelling", sa.Text, nullable=False),  # folded
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("common_name", sa.Text),
    sa.PrimaryKeyConstraint("program_id", "spelling"),
)
