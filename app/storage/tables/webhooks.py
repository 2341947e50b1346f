import sqlalchemy as sa

from app.storage.database import BigKey, metadata, partial_index
from app.storage.tables.programs import program_column

webhooks = sa.Table(
    "webhooks",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    program_column(),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("url", sa.Text, nullable=False),
    sa.Column("secret", sa.Text, nullable=False),  # signing needs it whole
    sa.Column("types", sa.JSON, nullable=False),
    sa.Column("enabled", sa.Boolean, nullable=False),
    sa.Column("last_change", sa.BigInteger, nullable=False),  # changes up to this one have their deliveries
    sa.Column("created_at", sa.Double, nullable=False),
    sqlite_autoincrement=True,
)

# One message for one webhook, and the log of its attempts. The body is made when it is sent, so nothing
# here needs erasing.
deliveries = sa.Table(
    "deliveries",
    metadata,
    sa.Column("id", BigKey, primary_key=True),
    sa.Column("webhook_id", sa.Integer, sa.ForeignKey(webhooks.c.id, ondelete="CASCADE"), nullable=False),
    sa.Column("change_id", sa.BigInteger),  # none for a test message
    sa.Column("type", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False, default="pending"),
    sa.Column("attempts", sa.JSON, nullable=False, default=[]),
    # A job is for one turn, so a job that is repeated or overtaken sends nothing.
    sa.Column("turn", sa.Integer, nullable=False, default=0),
    sa.Column("due_at", sa.Double, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False, index=True),
    sa.Index(None, "webhook_id", "id"),
    sqlite_autoincrement=True,
)
PENDING = deliveries.c.status == sa.literal_column("'pending'")
partial_index("deliveries_due", *deliveries.c["webhook_id", "due_at"], where=PENDING)
