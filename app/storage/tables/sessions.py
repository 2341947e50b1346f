import sqlalchemy as sa

from app.storage.database import metadata
from app.storage.tables.access import keys

sessions = sa.Table(
    "sessions",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),  # of the cookie's token, which is not kept
    sa.Column("key_id", sa.Integer, sa.ForeignKey(keys.c.id), nullable=False),
    sa.Column("expires_at", sa.Double, nullable=False),
    sa.Column("steps", sa.JSON, nullable=False),  # what Undo can take back: see `app.core.reviews.steps`
    sa.Column("spent", sa.JSON, nullable=False, default=list),  # the latest forms that work only once
    sa.Column("draft", sa.JSON(none_as_null=True)),  # a password between a page's preview and its saving
)
