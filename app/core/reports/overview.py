"""How a program stands now, and whether its reviewers are keeping up."""

from datetime import date, datetime, time, timedelta
from itertools import pairwise

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from app.storage.database import Row, fetch
from app.storage.tables.access import keys
from app.storage.tables.observations import QUEUED, in_program, observations
from app.storage.tables.programs import Program
from app.storage.tables.reviews import reviews

DAYS = 7

_c = observations.c
_COUNT = sa.select(sa.func.count()).select_from(observations)


def stored(connection: Connection, program: Program) -> int:
    return connection.execute(_COUNT.where(in_program(program.id), ~_c.withdrawn)).scalar_one()


def waiting(connection: Connection, program: Program) -> int:
    return connection.execute(_COUNT.where(_c.program_id == program.id, QUEUED)).scalar_one()


def oldest_waiting(connection: Connection, program: Program) -> float | None:
    """When the queue's oldest item arrived."""
    # Without the sum, a database would walk the whole table in key order to the first that is queued.
    first = connection.scalar(sa.select(sa.func.min(_c.key + 0)).where(_c.program_id == program.id, QUEUED))
    return connection.scalar(sa.select(_c.received_at).where(_c.key == first))


def daily(connection: Connection, program: Program, now: float) -> list[Row]:
    """Each of the last days, with how many observations were `submitted` (files apart) and `reviewed`."""
    days, edges = _days(program, now)
    arrived = _COUNT.where(
        _c.program_id == program.id,
        _c.import_id.is_(None),
        ~_c.withdrawn,
        _c.received_at >= sa.bindparam("start"),
        _c.received_at < sa.bindparam("end"),
    )
    times = connection.scalars(_by_people(program, edges[0], reviews.c.created_at)).all()
    reviewed = np.histogram(times, edges)[0].tolist()
    return [
        {"day": day, "submitted": connection.scalar(arrived, {"start": start, "end": end}), "reviewed": count}
        for day, (start, end), count in zip(days, pairwise(edges), reviewed, strict=True)
    ]


def begun(connection: Connection, program: Program) -> Row:
    """Whether it has a `reviewer` with a key, and any `verdict`."""
    reviewer = sa.exists().where(
        keys.c.program_id == program.id, keys.c.role == "reviewer", keys.c.revoked_at.is_(None)
    )
    judged = sa.exists().where(_c.program_id == program.id, _c.review_id.is_not(None))
    return fetch(connection, sa.select(reviewer.label("reviewer"), judged.label("verdict")))[0]


def _days(program: Program, now: float) -> tuple[list[date], list[float]]:
    """The last days in the program's zone, and the midnights about them."""
    today = datetime.fromtimestamp(now, program.zone).date()
    days = [today - timedelta(back) for back in range(DAYS - 1, -2, -1)]
    return days[:-1], [datetime.combine(day, time(), program.zone).timestamp() for day in days]


def _by_people(program: Program, since: float, *columns: sa.ColumnElement) -> sa.Select:
    """The verdicts in force that came from a key, not from a file."""
    return (
        sa.select(*columns)
        .select_from(reviews.join(observations, _c.key == reviews.c.observation_key))
        .where(reviews.c.key_id.in_(sa.select(keys.c.id)), reviews.c.created_at >= since)
        # The sums keep the search on the index of these few reviews, and off those of all observations.
        .where(_c.program_id + 0 == program.id, _c.review_id + 0 == reviews.c.id, ~_c.withdrawn)
    )
