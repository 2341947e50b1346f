import sqlalchemy as sa

from app.storage.database import metadata
from app.storage.tables.programs import program_column

imports = sa.Table(
    "imports",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    program_column(),
    sa.Column("digest", sa.Text, nullable=False),  # of the file, so that a second run can finish the first
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("report", sa.JSON, nullable=False),
    sa.Column("refused_rows", sa.Text),  # CSV
    sa.Column("choices", sa.JSON(none_as_null=True)),  # of columns and units, for later files
    sa.Column("created_at", sa.Double, nullable=False),
    sqlite_autoincrement=True,
)

# Observations, lists and verdicts that came again later by another way, so that an undo leaves them.
# A correction that came again is under `revisions`, by the key of the observation or list that it changed.
repeats = sa.Table(
    "repeats",
    metadata,
    sa.Column("table_name", sa.Text, nullable=False),
    sa.Column("key", sa.BigInteger, nullable=False, index=True),
    sa.Column("import_id", sa.Integer),  # of the later one; none for a call
)
