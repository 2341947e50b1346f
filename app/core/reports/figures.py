"""The counts and the error rate of a period."""

from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from app.core.reports.periods import Period
from app.core.reports.quality import WHOLE_FILE
from app.core.reviews.errors import JUDGED, counts_of, was_wrong
from app.inference.audits import TOO_WIDE, wilson
from app.storage.database import Row, fetch
from app.storage.tables.observations import QUEUED, observations
from app.storage.tables.programs import Program
from app.storage.tables.reviews import reviews

_c = observations.c
_FLAGGED = _c.flag_reason != "audit"  # a file's history too, though it stays out of the queue


class Rate(NamedTuple):
    """The share that was wrong as submitted, among the observations that it speaks `for_count`."""

    value: float
    low: float
    high: float
    checked: int
    wrong: int
    for_count: int
    at_random: bool  # with a 95% interval. Else nearly all were checked, and the bounds are certain.

    @property
    def known(self) -> bool:
        return self.high - self.low <= TOO_WIDE


def of(connection: Connection, program: Program, period: Period, quantity: str | None = None) -> Row:
    """Counts, and the error `rate`, which is None where nothing tells it.

    `flagged` leaves out what was only drawn at random. `checked` and `wrong` are of all, so their ratio is
    no error rate. `flagged_checked` and `flagged_wrong` say what came of the flags.
    """
    wrong = was_wrong(connection, program)
    counted = {
        "observations": sa.true(),
        "imported": _c.import_id.is_not(None),
        "flagged": _FLAGGED,
        "waiting": QUEUED,
        "in_lot": ~_c.history,
    }
    apart = sa.func.count(_c.observer_key.distinct()).label("observers")
    found = fetch(connection, _select(program, period, quantity, *counts_of(counted), apart))[0]

    # A file's verdicts may be of the suspicious rows alone, so only people's count as random checks.
    drawn = _c.audit & JUDGED & reviews.c.key_id.is_not(None)
    counted = {
        **{verdict: _c.verdict == verdict for verdict in ("correct", "corrected", "rejected", "cannot_tell")},
        "checked": JUDGED,
        "wrong": wrong,
        "flagged_checked": _FLAGGED & JUDGED,
        "flagged_wrong": _FLAGGED & wrong,
        "audits": drawn,
        "audits_wrong": drawn & wrong,
        "audits_waiting": _c.audit & QUEUED,
    }
    query = _select(program, period, quantity, *counts_of(counted)).where(
        _c.audit | _c.review_id.is_not(None)
    )
    found |= fetch(connection, query.outerjoin(reviews, reviews.c.id == _c.review_id))[0]
    return found | {"rate": _rate(found)}


def over_time(
    connection: Connection, program: Program, period: Period, quantity: str | None = None
) -> tuple[str, list[Row]]:
    """The unit of its steps. For each: its `period`, `observations`, `flagged`, `checked` and `wrong`."""
    unit, steps = period.steps()
    counts = _brief(connection, program)
    return unit, [
        fetch(connection, _select(program, step, quantity, *counts))[0] | {"period": step} for step in steps
    ]


def by_quantity(connection: Connection, program: Program, period: Period) -> dict[str, Row]:
    """The same counts for each quantity. Nothing, if there is only one."""
    if len(program.quantities) < 2:
        return {}
    counts = _brief(connection, program)
    query = _select(program, period, None, _c.quantity, *counts).group_by(_c.quantity)
    found = {row["quantity"]: row for row in fetch(connection, query)}
    return {name: found.get(name, {count.name: 0 for count in counts}) for name in program.quantities}


def _brief(connection: Connection, program: Program) -> list[sa.Label[int]]:
    wrong = was_wrong(connection, program)
    return counts_of({"observations": sa.true(), "flagged": _FLAGGED, "checked": JUDGED, "wrong": wrong})


def _select(program: Program, period: Period, quantity: str | None, *columns: sa.ColumnElement) -> sa.Select:
    query = sa.select(*columns).select_from(observations).where(period.holds(program))
    return query.where(_c.quantity == quantity) if quantity else query


def _rate(found: Row) -> Rate | None:
    total, checked, wrong = found["observations"], found["checked"], found["wrong"]
    if checked and checked >= WHOLE_FILE * total:
        return Rate(
            wrong / checked, wrong / total, (wrong + total - checked) / total, checked, wrong, total, False
        )
    if not (checked := found["audits"]):
        return None
    wrong = found["audits_wrong"]
    return Rate(wrong / checked, *wilson(wrong / checked, checked), checked, wrong, found["in_lot"], True)
