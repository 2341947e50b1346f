from dataclasses import dataclass
from typing import Annotated

import sqlalchemy as sa

from app.storage.database import BigKey, metadata, partial_index
from app.storage.tables.access import keys
from app.storage.tables.observers import observers
from app.storage.tables.programs import Count, program_column, programs
from app.storage.tables.rows import table_of

# A key is the program's id followed by 40 bits of its sequence. So a batch knows its keys before it
# is inserted, and a program's rows lie together, in order of arrival.
KEY_BITS = 40
BEYOND_KEYS = 1 << 62


@dataclass(slots=True)
class Observation:
    key: Annotated[int, BigKey] = 0  # until it is stored
    program_id: Annotated[int, sa.Integer, sa.ForeignKey(programs.c.id)] = 0
    id: str = ""  # the app's; everything else refers to `key`
    observer_key: Annotated[int, BigKey, sa.ForeignKey(observers.c.key)] = 0
    received_at: float = 0
    import_id: int | None = None
    app_id: int | None = None  # none if an admin, a file or a poll brought it
    # Its number in order of arrival, live or within its import, and that of the last that came with it.
    arrival: Count = 0
    window_end: Count = 0
    audit: bool = False
    # What was submitted. For a species, `value` is its count.
    quantity: str | None = None  # of a reading
    value: float | None = None
    qualifier: str | None = None
    observed_at: float | None = None
    latitude: float | None = None
    longitude: float | None = None
    photo_url: str | None = None
    event: str | None = None
    site: str | None = None
    depth: float | None = None
    replicate: str | None = None
    prior_mean: float | None = None
    prior_sd: float | None = None
    species: str | None = None
    checklist_key: Annotated[int | None, BigKey] = None
    series: Annotated[int | None, sa.BigInteger] = None  # of a reading: see `sites.series_of`
    source_changed_at: float | None = None  # when its source last changed it, if a file said so
    # What has been done to it since.
    revision: int = 1
    edited: bool = False  # whether its value or species ever was
    confirmed: bool = False  # its observer looked again, and stands by what it now holds
    # What its observer said before they corrected it themselves.
    first_value: float | None = None
    first_species: str | None = None
    withdrawn: bool = False
    history: bool = False  # imported, and kept out of the queue
    reopened: bool = False  # flagged whatever its score
    # The program's sequence at its latest change. None if it arrived as no other's context and never changed.
    touched: Annotated[int | None, sa.BigInteger] = None
    # From the review in force.
    review_id: Annotated[int | None, BigKey] = None
    verdict: str | None = None
    true_value: float | None = None
    true_species: str | None = None
    finding: str | None = None
    # From its score.
    model_version: int = 0
    error_probability: float = 0  # to a whole percent, unless it is doubted
    error_type: str | None = None  # the likeliest other than `none`
    doubt: str | None = None  # why it would be flagged, were there reviewers enough
    priority: float | None = None  # the logarithm of what a review of that doubt is worth
    # From weighing it against the others of its window.
    flag_reason: str | None = None
    flagged: bool = False  # it has a flag reason, and is neither history nor withdrawn
    was_flagged: bool = False  # ever, so that every new model looks at it again
    selection: float | None = None  # the chance that it had of being flagged
    rank: float = 0  # the queue gives the highest first

    observer: str = ""  # their id


observations = table_of(
    "observations",
    Observation,
    sa.UniqueConstraint("program_id", "id"),
    sa.Index(None, "observer_key", "observed_at"),
    besides=["observer"],
)
_c = observations.c
# Selects the fields of `Observation`.
WHOLE = sa.select(observations, observers.c.id.label("observer")).join_from(observations, observers)
CONTENDING = _c.doubt.is_not(None) | (_c.audit == sa.true())  # for a place in the queue
QUEUED = _c.flagged & _c.verdict.is_(None)
LOOKED_AGAIN = (_c.confirmed == sa.true()) | _c.first_value.is_not(None) | _c.first_species.is_not(None)
partial_index("observations_looked_again", _c.observer_key, _c.key, where=LOOKED_AGAIN)
partial_index("observations_queue", _c.program_id, _c.rank, _c.key, where=QUEUED)
partial_index("observations_contending", _c.program_id, _c.import_id, _c.arrival, where=CONTENDING)
partial_index("observations_was_flagged", _c.key, where=_c.was_flagged == sa.true())
partial_index("observations_reviewed", _c.program_id, _c.review_id, where=_c.review_id.is_not(None))
partial_index("observations_verified", _c.observer_key, _c.key, where=_c.verdict.is_not(None))
partial_index("observations_event", _c.program_id, _c.event, where=_c.event.is_not(None))
partial_index("observations_timed", _c.program_id, _c.observed_at, where=_c.observed_at.is_not(None))
partial_index("observations_untimed", _c.program_id, _c.received_at, where=_c.observed_at.is_(None))
partial_index("observations_series", _c.series, _c.observed_at, where=_c.series.is_not(None))
partial_index("observations_site", _c.program_id, _c.site, _c.observed_at, where=_c.site.is_not(None))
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


def made_at(table: sa.FromClause) -> sa.ColumnElement[float]:
    """When an observation or a list was observed, or else received."""
    return sa.func.coalesce(table.c.observed_at, table.c.received_at)


def during(program_id: int, start: float, end: float) -> sa.ColumnElement[bool]:
    """Observed in these seconds, or else received in them, said so that each half has its index."""
    ours, untimed = _c.program_id == program_id, _c.observed_at.is_(None)
    return (ours & (_c.observed_at >= start) & (_c.observed_at < end)) | (
        ours & untimed & (_c.received_at >= start) & (_c.received_at < end)
    )


# Apart from `observations`, so that its rows stay short and quick to scan.
scores = sa.Table(
    "scores",
    metadata,
    observation_column(primary_key=True),
    # Packed lines of JSON, each from after its id: the first answer, and any later one.
    sa.Column("answers", sa.LargeBinary, nullable=False),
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
    sa.Column("import_id", sa.Integer, index=True),  # if a file made the edit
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

# Withdrawals that came before what they withdraw.
early_withdrawals = sa.Table(
    "early_withdrawals",
    metadata,
    sa.Column("id", BigKey, primary_key=True),
    program_column(),
    sa.Column("app_id", sa.Integer),
    sa.Column("digest", sa.Text, nullable=False, unique=True),  # stands for the id, which may hold a name
    sa.Column("key_id", sa.Integer, sa.ForeignKey(keys.c.id), nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Index(None, "program_id", "app_id", "id"),
)
