"""The figures of any run of days. An observation counts on the day when it was made, or else received."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from dateutil.relativedelta import relativedelta
from sqlalchemy import Connection

from app.common.problems import Refusal
from app.core.reports.quality import WHOLE_FILE
from app.core.reviews.errors import JUDGED, counts_of, was_wrong
from app.inference.audits import TOO_WIDE, wilson
from app.storage.database import Row, fetch
from app.storage.tables.observations import QUEUED, during, observations
from app.storage.tables.programs import Program
from app.storage.tables.reviews import reviews

MOST_STEPS = 62
STRAYS = 5  # at either end: so few, far from the rest, are mistyped years

_c = observations.c
_FLAGGED = _c.flag_reason != "audit"  # a file's history too, though it stays out of the queue


@dataclass(frozen=True)
class Period:
    """Both days are included."""

    since: date
    until: date

    def __post_init__(self) -> None:
        for name in ("since", "until"):
            if not 999 <= getattr(self, name).year <= 9001:
                raise Refusal(f"{name}: the year must be from 1000 to 9000", field=name)
        if self.until < self.since:
            raise Refusal("until: must not be before the first day", field="until")

    @classmethod
    def over(cls, start: float, end: float, zone: ZoneInfo) -> "Period":
        return cls(*(datetime.fromtimestamp(moment, zone).date() for moment in (start, end)))

    def seconds(self, zone: ZoneInfo) -> tuple[float, float]:
        start, end = (datetime.combine(day, time(), zone) for day in (self.since, self.until + timedelta(1)))
        return start.timestamp(), end.timestamp()

    def holds(self, program: Program) -> sa.ColumnElement[bool]:
        """A condition on observations, which leaves out the withdrawn."""
        return during(program.id, *self.seconds(program.zone)) & ~_c.withdrawn

    def steps(self) -> tuple[str, list["Period"]]:
        """Its days, weeks, months or years: the shortest of which there are few enough to plot."""
        since, days = self.since, (self.until - self.since).days + 1
        unit, first, step = next(
            choice
            for length, choice in (
                (1, ("day", since, relativedelta(days=1))),
                (7, ("week", since - timedelta(since.weekday()), relativedelta(weeks=1))),
                (30.4, ("month", since.replace(day=1), relativedelta(months=1))),
                (365.2, ("year", date(since.year, 1, 1), relativedelta(years=1))),
                (days, ("century", date(since.year // 100 * 100, 1, 1), relativedelta(years=100))),
            )
            if days <= length * MOST_STEPS
        )
        starts = [since]
        while (first := first + step) <= self.until:
            starts.append(first)
        return unit, [Period(a, b - timedelta(1)) for a, b in pairwise([*starts, self.until + timedelta(1)])]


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


def whole(connection: Connection, program: Program, strays: bool = True) -> Period | None:
    """From the first observation to the last, or None. Without `strays`, less a few that lie far off."""
    ours = sa.select().where(_c.program_id == program.id, ~_c.withdrawn).limit(STRAYS + 1)
    found: dict[int, float] = {}
    for column, which in (
        (_c.observed_at, _c.observed_at.is_not(None)),
        (_c.received_at, _c.observed_at.is_(None)),
    ):
        for order in (column, column.desc()):
            found.update(
                connection.execute(ours.add_columns(_c.key, column).where(which).order_by(order)).all()
            )
    times = sorted(found.values())
    if not times:
        return None
    ends = (times[0], times[-1]) if strays else without_strays(times)
    return Period.over(*ends, program.zone)


def beside(connection: Connection, program: Program, day: date, quantity: str | None) -> list[date | None]:
    """The nearest days before and after this one on which anything was observed."""
    start, end = Period(day, day).seconds(program.zone)
    query = sa.select(_c.observed_at).where(_c.program_id == program.id, ~_c.withdrawn).limit(1)
    query = query.where(_c.quantity == quantity) if quantity else query
    before = query.where(_c.observed_at < start).order_by(_c.observed_at.desc())
    found = map(connection.scalar, (before, query.where(_c.observed_at >= end).order_by(_c.observed_at)))
    return [None if at is None else datetime.fromtimestamp(at, program.zone).date() for at in found]


def without_strays(times: list[float]) -> tuple[float, float]:
    """The ends of these times, which are in order. A stray is further off than the rest are long."""
    if len(times) <= 2 * STRAYS:
        return times[0], times[-1]
    low, high = times[STRAYS], times[-STRAYS - 1]
    room = max(high - low, 366 * 86_400)
    near = [
        moment
        for moment in (*times[: STRAYS + 1], *times[-STRAYS - 1 :])
        if low - room <= moment <= high + room
    ]
    return near[0], near[-1]


def figures(connection: Connection, program: Program, period: Period, quantity: str | None = None) -> Row:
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
    found = fetch(connection, _of(program, period, quantity, *counts_of(counted), apart))[0]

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
    query = _of(program, period, quantity, *counts_of(counted)).where(_c.audit | _c.review_id.is_not(None))
    found |= fetch(connection, query.outerjoin(reviews, reviews.c.id == _c.review_id))[0]
    return found | {"rate": _rate(found)}


def over_time(
    connection: Connection, program: Program, period: Period, quantity: str | None = None
) -> tuple[str, list[Row]]:
    """The unit of its steps. For each: its `period`, `observations`, `flagged`, `checked` and `wrong`."""
    unit, steps = period.steps()
    counts = _brief(connection, program)
    return unit, [
        fetch(connection, _of(program, step, quantity, *counts))[0] | {"period": step} for step in steps
    ]


def by_quantity(connection: Connection, program: Program, period: Period) -> dict[str, Row]:
    """The same counts for each quantity. Nothing, if there is only one."""
    if len(program.quantities) < 2:
        return {}
    counts = _brief(connection, program)
    query = _of(program, period, None, _c.quantity, *counts).group_by(_c.quantity)
    found = {row["quantity"]: row for row in fetch(connection, query)}
    return {name: found.get(name, {count.name: 0 for count in counts}) for name in program.quantities}


def _brief(connection: Connection, program: Program) -> list[sa.Label[int]]:
    wrong = was_wrong(connection, program)
    return counts_of({"observations": sa.true(), "flagged": _FLAGGED, "checked": JUDGED, "wrong": wrong})


def _of(program: Program, period: Period, quantity: str | None, *columns: sa.ColumnElement) -> sa.Select:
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
