import sqlalchemy as sa

from app.storage.database import BigKey, metadata, partial_index
from app.storage.tables.access import keys
from app.storage.tables.observations import observation_column

reviews = sa.Table(
    "reviews",
    metadata,
    sa.Column("id", BigKey, primary_key=True),
    observation_column(),
    sa.Column("verdict", sa.Text, nullable=False),
    sa.Column("true_value", sa.Double),
    sa.Column("true_species", sa.Text),
    sa.Column("finding", sa.Text),
    sa.Column("days", sa.Integer),
    sa.Column("note", sa.Text),
    sa.Column("key_id", sa.Integer, sa.ForeignKey(keys.c.id)),
    sa.Column("import_id", sa.Integer),
    sa.Column("created_at", sa.Double, nullable=False),
    # `undone`, `voided` or `edited`. The latest review that has not ended is the one in force.
    sa.Column("ended", sa.Text),
    sa.Column("ended_at", sa.Double),
    # The observation's revisions on which it was given and undone, to know a repeat by.
    sa.Column("given_on", sa.Integer),
    sa.Column("undone_on", sa.Integer),
    sqlite_autoincrement=True,
)
partial_index("reviews_key", reviews.c.key_id, reviews.c.created_at, where=reviews.c.key_id.is_not(None))

# That an observer looked again, and stands by an observation. The latest that has not ended is in force.
confirmations = sa.Table(
    "confirmations",
    metadata,
    sa.Column("id", BigKey, primary_key=True),
    observation_column(),
    sa.Column("note", sa.Text),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("ended_at", sa.Double),  # by an edit of the value
    sa.Column("given_on", sa.Integer, nullable=False),  # the revision, to know a repeat by
)

# Who is looking at an item of the queue, or has skipped it.
claims = sa.Table(
    "claims",
    metadata,
    observation_column(),
    sa.Column("holder", sa.Text, nullable=False),
    sa.Column("key_id", sa.Integer),
    sa.Column("skipped", sa.Boolean, nullable=False),
    sa.Column("until", sa.Double, nullable=False),
    sa.PrimaryKeyConstraint("holder", "observation_key"),
)

# The keys that have been handed an edited observation since its value was last edited.
edits_seen = sa.Table(
    "edits_seen",
    metadata,
    observation_column(),
    sa.Column("key_id", sa.Integer, sa.ForeignKey(keys.c.id), nullable=False),
    sa.PrimaryKeyConstraint("key_id", "observation_key"),
)
