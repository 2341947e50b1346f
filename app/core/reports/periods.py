"""Runs of days. An observation counts on the day when it was made, or else received."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from dateutil.relativedelta import relativedelta
from sqlalchemy import Connection

from app.common.problems import Refusal
from app.storage.tables.observations import during, observations
from app.storage.tables.programs import Program

MOST_STEPS = 62
STRAYS = 5  # at either end: so few, far from the rest, are mistyped years

_c = observations.c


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
