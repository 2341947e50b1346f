"""All that a period's report says."""

from collections import Counter
from dataclasses import dataclass
from datetime import date

import sqlalchemy as sa
from sqlalchemy import Connection

from app.core.kind.protocol import kind_of
from app.core.kind.reporting import Place
from app.core.observations import store
from app.core.observations.service import views
from app.core.reports import coverage, figures, monthly, people, periods
from app.core.reports.periods import Period
from app.inference.wording import PROBABLY
from app.storage.database import Row
from app.storage.tables.observations import CONTENDING, Observation, made_at, observations
from app.storage.tables.programs import Program

LEADING = 12  # doubts, each with its plot
LISTED = 100
MOST_ALIKE = 3  # among the leading, so that one fault does not fill them
_SEARCHED = 1_000

_c = observations.c
Doubt = tuple[Observation, Row]  # with its view


@dataclass(frozen=True)
class Findings:
    period: Period  # less any few days that lie far off, unless they were asked for
    strays: int  # on those days
    figures: Row  # see `figures.of`
    reasons: dict[str, int]  # flags by their reason
    places: list[Place]
    coverage: coverage.Coverage
    months: list[monthly.Months]
    suspected: int
    mistakes: list[Row]
    to_thank: list[people.Person]
    to_help: list[people.Person]
    leading: list[Doubt]
    following: list[Doubt]


def of(connection: Connection, program: Program, since: date | None, until: date | None) -> Findings | None:
    """By default from the first observation to the last. None if the period has none."""
    asked = Period(since or date(1000, 1, 1), until or date(9000, 1, 1))
    whole, usual = periods.whole(connection, program), periods.whole(connection, program, strays=False)
    if not (whole and usual) or asked.until < whole.since or asked.since > whole.until:
        return None
    counted = Period(max(asked.since, whole.since), min(asked.until, whole.until))
    if not (counts := figures.of(connection, program, counted))["observations"]:
        return None
    period = _shown(since, until, usual, counted, date.today())
    both = Period(min(period.since, counted.since), max(period.until, counted.until))  # a list may be empty
    logs, places = kind_of(program).logs(connection, program, *both.seconds(program.zone))
    start, end = period.seconds(program.zone)
    # Said without the index of times, since doubts and verdicts are few and have their own.
    when = made_at(observations)
    first, beyond = counted.seconds(program.zone)
    within = (when >= first) & (when < beyond) & ~_c.withdrawn
    mistakes = people.mistakes(connection, program, within)
    doubted = sa.select().where(_c.program_id == program.id, CONTENDING, _c.flag_reason != "audit", within)
    reasons = doubted.add_columns(_c.flag_reason, sa.func.count()).group_by(_c.flag_reason)
    return Findings(
        period,
        sum(int(log.size[(log.time < start) | (log.time >= end)].sum()) for log in logs),
        counts,
        dict(connection.execute(reasons.order_by(sa.func.count().desc(), _c.flag_reason)).all()),
        places,
        coverage.of(logs, places, period, program.zone),
        [months for log in logs if (months := monthly.of(log, period, program.zone))],
        sum(not one.found for one in mistakes),
        people.commonest(mistakes),
        *people.to_thank_and_to_help(connection, program, within, logs, mistakes),
        *_doubts(connection, program, doubted),
    )


def _shown(since: date | None, until: date | None, usual: Period, counted: Period, today: date) -> Period:
    """Days that are yet to come are not due."""
    first, last = since or usual.since, min(until or usual.until, max(today, min(usual.until, counted.until)))
    return Period(first, last) if first <= last else counted


def _doubts(connection: Connection, program: Program, doubted: sa.Select) -> tuple[list[Doubt], list[Doubt]]:
    """The most doubtful that are still open, and those that follow."""
    query = doubted.add_columns(_c.key).where(people.OPEN)
    # A time in the future is wrong whatever the value is.
    chance = sa.case(
        ((_c.doubt == "future_time") & (_c.error_probability < PROBABLY), PROBABLY),
        else_=_c.error_probability,
    )
    order = chance.desc(), _c.key
    rows = store.load(connection, connection.scalars(query.order_by(*order).limit(_SEARCHED)).all())
    seen: Counter[tuple] = Counter()
    leading: list[Observation] = []
    for row in rows:
        alike = (row.doubt,) if row.doubt != "likely_error" else (row.series, row.species, row.error_type)
        seen[alike] += 1
        if seen[alike] <= MOST_ALIKE and len(leading) < LEADING:
            leading.append(row)
    chosen = {row.key for row in leading}
    following = [row for row in rows if row.key not in chosen][:LISTED]
    # Scoring afresh reads each one's neighbours, which is slow for many that lie far apart in time.
    fresh = views(connection, program, leading, fresh=True, quoted=True)
    return (
        sorted(zip(leading, fresh, strict=True), key=lambda doubt: -doubt[1]["score"]["error_probability"]),
        list(zip(following, views(connection, program, following), strict=True)),
    )
