import sqlalchemy as sa

from app.storage.database import metadata

programs = sa.Table(
    "programs",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text, nullable=False, unique=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("unit", sa.Text),
    sa.Column("minimum", sa.Double),
    sa.Column("maximum", sa.Double),
    sa.Column("tolerance", sa.Double),
    sa.Column("relative_tolerance", sa.Double),
    sa.Column("accumulates", sa.Boolean, nullable=False),
    sa.Column("method", sa.Text, nullable=False),
    sa.Column("timezone", sa.Text, nullable=False),
    sa.Column("review_share", sa.Double, nullable=False),
    sa.Column("audit_share", sa.Double, nullable=False),
    sa.Column("minimum_probability", sa.Double, nullable=False),
    sa.Column("default", sa.Boolean, nullable=False, default=False),
    sa.Column("active_version", sa.Integer, nullable=False, default=0),
    sa.Column("held", sa.Boolean, nullable=False, default=False),  # by a rollback
    # Keys the audit's draw, so that nobody can foresee it.
    sa.Column("secret", sa.LargeBinary, nullable=False),
    sa.Column("arrivals", sa.BigInteger, nullable=False, default=0),  # observations not from files
    # Counts every new, edited, reviewed or withdrawn observation.
    sa.Column("sequence", sa.BigInteger, nullable=False, default=0),
    # The sequence up to which scores know their context, and the version that has scored the whole queue.
    sa.Column("settled", sa.BigInteger, nullable=False, default=0),
    sa.Column("queue_version", sa.Integer, nullable=False, default=0),
)


def program_column() -> sa.Column[int]:
    return sa.Column("program_id", sa.Integer, sa.ForeignKey(programs.c.id), nullable=False)
