import sqlalchemy as sa

from app.storage.database import BigKey, metadata
from app.storage.tables.programs import program_column

observers = sa.Table(
    "observers",
    metadata,
    sa.Column("key", BigKey, primary_key=True),
    program_column(),
    sa.Column("id", sa.Text, nullable=False),  # the app's; everything else refers to `key`
    sa.Column("characteristics", sa.JSON, nullable=False),
    # What each app has said of them, by its id, and under "" what admins have. The above joins these.
    sa.Column("described", sa.JSON, nullable=False, default=dict),
    sa.Column("erased", sa.Boolean, nullable=False, default=False),
    # What one model version makes of their record. Stale once the record or the characteristics change.
    sa.Column("profile_version", sa.Integer),
    sa.Column("stale", sa.Boolean, nullable=False, default=True),
    sa.Column("revision", sa.Integer, nullable=False, default=0),  # counts those changes
    sa.Column("profile", sa.LargeBinary),
    sa.UniqueConstraint("program_id", "id"),
)
