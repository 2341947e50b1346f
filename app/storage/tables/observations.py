import sqlalchemy as sa

from app.storage.database import BigKey, metadata, partial_index
from app.storage.tables.access import keys
from app.storage.tables.observers import observers
from app.storage.tables.programs import program_column

# A key is the program's id followed by 40 bits of its sequence. So a batch knows its keys before it
# is inserted, and a program's rows lie together, in order of arrival.
KEY_BITS = 40
BEYOND_KEYS = 1 << 62

observations = sa.Table(
    "observations",
    metadata,
    sa.Column("key", BigKey, primary_key=True, autoincrement=False),
    program_column(),
    sa.Column("id", sa.Text, nullable=False),  # the app's; everything else refers to `key`
    sa.Column("observer_key", BigKey, sa.ForeignKey(observers.c.key), nullable=False),
    sa.Column("received_at", sa.Double, nullable=False),
    sa.Column("import_id", sa.Integer),
    sa.Column("app_id", sa.Integer),  # none if an admin, a file or a poll brought it
    sa.Column("revision", sa.Integer, nullable=False),  # rises with each edit, verdict and withdrawal
    sa.Column("edited", sa.Boolean, nullable=False),  # whether its value or species ever was
    # Its number in order of arrival, live or within its import, and that of the last that came with it.
    sa.Column("arrival", sa.BigInteger, nullable=False),
    sa.Column("window_end", sa.BigInteger, nullable=False),
    # What was submitted. For a species, `value` is its count.
    sa.Column("value", sa.Double),
    sa.Column("qualifier", sa.Text),
    sa.Column("observed_at", sa.Double),
    sa.Column("latitude", sa.Double),
    sa.Column("longitude", sa.Double),
    sa.Column("photo_url", sa.Text),
    sa.Column("event", sa.Text),
    sa.Column("prior_mean", sa.Double),
    sa.Column("prior_sd", sa.Double),
    sa.Column("species", sa.Text),
    sa.Column("checklist_key", BigKey),
    sa.Column("withdrawn", sa.Boolean, nullable=False),
    # The program's sequence when this row last changed as context for others. None if it is never context.
    sa.Column("touched", sa.BigInteger),
    # From the current score.
    sa.Column("model_version", sa.Integer, nullable=False),
    sa.Column("error_probability", sa.Double, nullable=False),
    sa.Column("error_type", sa.Text),  # the likeliest other than `none`
    sa.Column("doubt", sa.Text),  # why it would be flagged, were there reviewers enough
    sa.Column("priority", sa.Double),  # the logarithm of what a review of that doubt is worth
    sa.Column("flag_reason", sa.Text),
    sa.Column("history", sa.Boolean, nullable=False),  # imported, and kept out of the queue
    sa.Column("flagged", sa.Boolean, nullable=False),  # it has a flag reason, and is not history
    sa.Column("audit", sa.Boolean, nullable=False),
    sa.Column("reopened", sa.Boolean, nullable=False),  # flagged whatever its score
    sa.Column("selection", sa.Double),  # the chance that it had of being flagged
    sa.Column("rank", sa.Double, nullable=False),  # the queue gives the highest first
    # From the review in force.
    sa.Column("review_id", BigKey),
    sa.Column("verdict", sa.Text),
    sa.Column("true_value", sa.Double),
    sa.Column("true_species", sa.Text),
    sa.UniqueConstraint("program_id", "id"),
    sa.Index(None, "observer_key", "observed_at"),
)
_c = observations.c
QUEUED = _c.flagged & _c.verdict.is_(None)
partial_index("observations_queue", _c.program_id, _c.rank, _c.key, where=QUEUED)
partial_index("observations_doubted", _c.program_id, _c.import_id, _c.arrival, where=_c.doubt.is_not(None))
partial_index("observations_reviewed", _c.program_id, _c.review_id, where=_c.review_id.is_not(None))
partial_index("observations_verified", _c.observer_key, _c.key, where=_c.verdict.is_not(None))
partial_index("observations_event", _c.program_id, _c.event, where=_c.event.is_not(None))
partial_index("observations_placed", _c.program_id, _c.observed_at, where=_c.latitude.is_not(None))
partial_index("observations_touched", _c.program_id, _c.touched, where=_c.touched.is_not(None))
partial_index("observations_checklist", _c.checklist_key, where=_c.checklist_key.is_not(None))
partial_index("observations_arrived", _c.program_id, _c.received_at, where=_c.import_id.is_(None))
partial_index("observations_audit", _c.program_id, _c.received_at, where=_c.audit == sa.true())


def observation_column(primary_key: bool = False) -> sa.Column[int]:
    name = "key" if primary_key else "observation_key"
    refers = sa.ForeignKey(_c.key, ondelete="CASCADE")
    return sa.Column(name, BigKey, refers, nullable=False, primary_key=primary_key, index=not primary_key)


def in_program(program_id: int, after: int = 0, before: int = BEYOND_KEYS) -> sa.ColumnElement[bool]:
    """For reading a program in key order. Give a cursor here: SQLite seeks by one bound only."""
    first, beyond = program_id << KEY_BITS, (program_id + 1) << KEY_BITS
    return _c.key.between(max(first, after + 1), min(beyond, before) - 1)


# JSON texts, apart from `observations` so that its rows stay short and quick to scan.
scores = sa.Table(
    "scores",
    metadata,
    observation_column(primary_key=True),
    sa.Column("first", sa.Text, nullable=False),
    sa.Column("latest", sa.Text),  # none until it is scored again
)

# What an observation's submitted columns held before each edit.
revisions = sa.Table(
    "revisions",
    metadata,
    sa.Column("id", BigKey, primary_key=True),
    observation_column(),
    sa.Column("observer_key", BigKey, sa.ForeignKey(observers.c.key), nullable=False, index=True),
    sa.Column("content", sa.JSON, nullable=False),
    sa.Column("replaced_at", sa.Double, nullable=False),
    sa.Column("digest", sa.Text),  # of the edit, if it named a revision, to know a repeat by
)

withdrawals = sa.Table(
    "withdrawals",
    metadata,
    sa.Column("id", BigKey, primary_key=True),
    observation_column(),
    sa.Column("key_id", sa.Integer, sa.ForeignKey(keys.c.id)),  # none if a form server was followed
    sa.Column("created_at", sa.Double),  # none if it was before withdrawals were recorded
    sa.Column("restored_at", sa.Double),
)
