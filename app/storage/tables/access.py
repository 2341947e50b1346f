import sqlalchemy as sa

from app.storage.database import metadata
from app.storage.tables.programs import program_column, programs

# Who sends observations. An app outlives its keys.
apps = sa.Table(
    "apps",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    program_column(),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("inherits", sa.Boolean, nullable=False),  # it had a key before senders were recorded
    sa.UniqueConstraint("program_id", "name"),
)

keys = sa.Table(
    "keys",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("digest", sa.Text, nullable=False, unique=True),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("program_id", sa.Integer, sa.ForeignKey(programs.c.id)),  # none for an admin
    sa.Column("app_id", sa.Integer),  # a submitter's
    sa.Column("from_environment", sa.Boolean, nullable=False, default=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("revoked_at", sa.Double),
)

actions = sa.Table(
    "actions",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("key_id", sa.Integer, sa.ForeignKey(keys.c.id)),  # none for a command
    sa.Column("program", sa.Text),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("details", sa.JSON, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
)
