"""What the pages show of a reading and of a program's verified readings. For reviewers only."""

import math

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from app.database import Row, fetch
from app.inference.common import Floats
from app.inference.readings import corrections
from app.inference.readings.data import Reach
from app.inference.readings.mixture import Scale
from app.inference.readings.posterior import Posterior
from app.observations.service import NAMED
from app.observations.tables import observations
from app.programs.service import Program
from app.readings.columns import STORED, matrix_of, numbered, readings_of
from app.training import versions

SHOWN = 6
LATEST_VERIFIED = 1_500
USUAL_REACH = Reach(kilometres=25, seconds=12 * 3600, count=SHOWN)  # for a model that uses no neighbours
DEGREE_KILOMETRES = 111.2

_c = observations.c


def of_event(connection: Connection, program: Program, row: Row) -> list[Row]:
    """The latest other readings of its event."""
    if row["event"] is None:
        return []
    mates = NAMED.where(_c.program_id == program.id, _c.event == row["event"], _c.key != row["key"])
    return fetch(connection, mates.where(~_c.withdrawn).order_by(_c.key.desc()).limit(SHOWN))


def nearby(connection: Connection, program: Program, row: Row) -> list[Row]:
    """The nearest other observers' readings at about the same time, each with its `kilometres`."""
    if row["latitude"] is None or row["observed_at"] is None:
        return []
    reach = versions.active(connection, program).reach or USUAL_REACH
    # From the pole, a tiny difference rounds to zero. PostgreSQL would refuse to square it.
    north = (_c.latitude + 90) - (row["latitude"] + 90)
    turn = sa.func.abs(_c.longitude - row["longitude"])
    east = (180 - sa.func.abs(turn - 180)) * math.cos(math.radians(row["latitude"]))
    squared = (north * north + east * east) * DEGREE_KILOMETRES**2
    query = NAMED.add_columns(squared.label("squared")).where(
        _c.program_id == program.id,
        _c.latitude.is_not(None),
        _c.observed_at.between(row["observed_at"] - reach.seconds, row["observed_at"] + reach.seconds),
        squared <= reach.kilometres**2,
        _c.observer_key != row["observer_key"],
        ~_c.withdrawn,
    )
    if row["event"] is not None:
        query = query.where(_c.event.is_distinct_from(row["event"]))
    gap = sa.func.abs(_c.observed_at - row["observed_at"])
    nearest: dict[int, Row] = {}
    for other in fetch(connection, query.order_by("squared", gap).limit(5 * SHOWN)):
        nearest.setdefault(other["observer_key"], other | {"kilometres": math.sqrt(other["squared"])})
    return list(nearest.values())[:SHOWN]


def peaks(program: Program, value: float, true_value: Row) -> list[Row]:
    """A score's likely true values. A reason names the first that is `sharp` and not the reading."""
    return corrections.peaks(value, true_value, program.minimum, program.maximum)


def chances(program: Program, true_value: Row, edges: Floats) -> Floats:
    """The probability that the true value lies between each two of these values."""
    scale = Scale(program.minimum, program.maximum, log=true_value["scale"] == "log1p")
    weight, centre, sd = (
        np.array([[part[name] for part in true_value["components"]]]) for name in ("weight", "mean", "sd")
    )
    points = np.where(sd == 0, np.clip(centre, scale.low, scale.high), centre)  # rounding may put one outside
    posterior = Posterior(weight, points, sd, np.zeros(weight.shape, np.int64), scale)
    return np.diff(posterior.cdf(np.clip(scale.forward(edges), *scale.edges)[None])[0])


def verified(connection: Connection, program: Program) -> list[Row]:
    """The latest readings with a known true value, each with the `error_type` that explains it best."""
    known = STORED.where(_c.program_id == program.id, _c.review_id.is_not(None), _c.true_value.is_not(None))
    latest = (
        known.where(~_c.withdrawn, _c.true_value.between(program.minimum, program.maximum))
        .order_by(_c.review_id.desc())
        .limit(LATEST_VERIFIED)
    )
    rows = fetch(connection, latest, accumulates=program.accumulates)
    if not rows:
        return []
    matrix = matrix_of(rows, program)
    types = versions.active(connection, program).classify(readings_of(matrix, numbered(matrix, [])))
    return [row | {"error_type": name} for row, name in zip(rows, types, strict=True)]
