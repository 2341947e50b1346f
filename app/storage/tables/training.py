import sqlalchemy as sa

from app.storage.database import metadata, partial_index
from app.storage.tables.programs import program_column

models = sa.Table(
    "models",
    metadata,
    program_column(),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("trained", sa.Boolean, nullable=False),  # else a starter
    sa.Column("basis", sa.JSON, nullable=False),  # the program's settings that it was made for
    sa.Column("last_review_id", sa.BigInteger, nullable=False),  # it has seen no later verdict
    sa.Column("sequence", sa.BigInteger, nullable=False),  # nor any later observation
    sa.Column("barred", sa.Text),  # why it may never be active again
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("description", sa.JSON, nullable=False),
    sa.Column("saved", sa.JSON, nullable=False),
    sa.PrimaryKeyConstraint("program_id", "version"),
)

trainings = sa.Table(
    "trainings",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    program_column(),
    sa.Column("cause", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    # Rises with each start. Only the latest attempt may finish, so a worker that was given up on cannot.
    sa.Column("attempt", sa.Integer, nullable=False, default=0),
    sa.Column("sequence", sa.BigInteger, nullable=False, default=0),  # the program's, when it started
    sa.Column("progress", sa.Double, nullable=False, default=0),
    sa.Column("step", sa.Text),
    sa.Column("model_version", sa.Integer),
    sa.Column("activated", sa.Boolean),
    sa.Column("reason", sa.Text),
    sa.Column("comparison", sa.JSON),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("started_at", sa.Double),
    sa.Column("heartbeat_at", sa.Double),
    sa.Column("finished_at", sa.Double),
    sa.Index(None, "program_id", "id"),
)
UNFINISHED = trainings.c.finished_at.is_(None)
# A program has at most one training running and one queued.
partial_index(
    "trainings_unfinished", trainings.c.program_id, trainings.c.status, where=UNFINISHED, unique=True
)
