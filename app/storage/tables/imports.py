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
    sa.Column("created_at", sa.Double, nullable=False),
    sqlite_autoincrement=True,
)

# See `app.files.layout.Remembered`.
file_options = sa.Table(
    "file_options",
    metadata,
    program_column(),
    sa.Column("remembered", sa.JSON, nullable=False),
    sa.PrimaryKeyConstraint("program_id"),
)
