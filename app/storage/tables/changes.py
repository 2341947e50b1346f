import sqlalchemy as sa

from app.storage.database import BigKey, metadata
from app.storage.tables.programs import program_column

# Written under the program's lock, so a program's ids rise in the order of their commits and a cursor
# misses nothing. A row only refers to things: nothing here needs erasing.
changes = sa.Table(
    "changes",
    metadata,
    sa.Column("id", BigKey, primary_key=True),
    program_column(),
    sa.Column("type", sa.Text, nullable=False),
    sa.Column("observation_key", BigKey),
    sa.Column("review_id", BigKey),
    sa.Column("model_version", sa.Integer, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Index(None, "program_id", "id"),
    sqlite_autoincrement=True,
)
