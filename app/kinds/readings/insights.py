"""What the pages show of a reading and of a program's verified readings. For reviewers only."""

import math
from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.fields import number
from app.core.models import versions
from app.inference.common import Floats
from app.inference.readings import corrections
from app.inference.readings.data import Reach
from app.inference.readings.mixture import Scale
from app.inference.readings.posterior import Posterior
from app.kinds.readings.columns import STORED, matrix_of, numbered, read, readings_of
from app.storage.database import Row, fetch
from app.storage.tables.observations import WHOLE, Observation, observations
from app.storage.tables.programs import Program

SHOWN = 6
PEAKS = 4
LATEST_VERIFIED = 1_500
USUAL_REACH = Reach(kilometres=25, seconds=12 * 3600, count=SHOWN)  # for a model that uses no neighbours
DEGREE_KILOMETRES = 111.2

_c = observations.c


def claim(program: Program, fields: Row) -> str:
    if fields.get("qualifier") == "trace":
        return "A trace"
    bound = "At least " if fields.get("qualifier") == "at_least" else ""
    return f"{bound}{number(fields['value'])} {program.unit}"


def evidence(connection: Connection, program: Program, row: Observation, score: Row) -> Row:
    likely = peaks(connection, program, row.value or 0, score)
    answers = [
        {
            "value": number(peak["value"]),
            "text": claim(program, peak),
            "why": peak["label"],
            "probability": peak["weight"],
        }
        for peak in likely
        if peak["sharp"] and peak["value"] != row.value
    ]
    others = {"mates": of_event(connection, program, row), "nearby": nearby(connection, program, row)}
    return {"peaks": likely, "answers": answers} | others


def judgements(connection: Connection, keys: Sequence[int], described: list[Row]) -> list[Row]:
    """A profile already holds its observer's verdicts."""
    return described


def record(connection: Connection, program: Program, observer_key: int) -> Row:
    """Their habits and community are all in the model's description."""
    return {}


def of_event(connection: Connection, program: Program, row: Observation) -> list[Row]:
    """The latest other readings of its event."""
    if row.event is None:
        return []
    mates = WHOLE.where(_c.program_id == program.id, _c.event == row.event, _c.key != row.key)
    return fetch(connection, mates.where(~_c.withdrawn).order_by(_c.key.desc()).limit(SHOWN))


def nearby(connection: Connection, program: Program, row: Observation) -> list[Row]:
    """The nearest other observers' readings at about the same time, each with its `kilometres`."""
    if row.latitude is None or row.longitude is None or row.observed_at is None:
        return []
    reach = versions.active(connection, program).reach or USUAL_REACH
    # From the pole, a tiny difference rounds to zero. PostgreSQL would refuse to square it.
    north = (_c.latitude + 90) - (row.latitude + 90)
    turn = sa.func.abs(_c.longitude - row.longitude)
    east = (180 - sa.func.abs(turn - 180)) * math.cos(math.radians(row.latitude))
    squared = (north * north + east * east) * DEGREE_KILOMETRES**2
    query = WHOLE.add_columns(squared.label("squared")).where(
        _c.program_id == program.id,
        _c.latitude.is_not(None),
        _c.observed_at.between(row.observed_at - reach.seconds, row.observed_at + reach.seconds),
        squared <= reach.kilometres**2,
        _c.observer_key != row.observer_key,
        ~_c.withdrawn,
    )
    if row.event is not None:
        query = query.where(_c.event.is_distinct_from(row.event))
    gap = sa.func.abs(_c.observed_at - row.observed_at)
    nearest: dict[int, Row] = {}
    for other in fetch(connection, query.order_by("squared", gap).limit(5 * SHOWN)):
        nearest.setdefault(other["observer_key"], other | {"kilometres": math.sqrt(other["squared"])})
    return list(nearest.values())[:SHOWN]


def peaks(connection: Connection, program: Program, value: float, score: Row) -> list[Row]:
    """A score's likely true values. A reason names the first that is `sharp` and not the reading."""
    labels = {line.name: line.label for line in versions.active(connection, program).lines.lines}
    labels["none"] = "right as it is"
    return [
        peak | {"label": labels.get(peak["error_type"], peak["error_type"].replace("_", " "))}
        for peak in corrections.peaks(value, score["true_value"], program.minimum, program.maximum)[:PEAKS]
    ]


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
    rows = read(connection, program, latest)
    if not rows:
        return []
    matrix = matrix_of(rows, program)
    types = versions.active(connection, program).classify(readings_of(matrix, numbered(matrix, [])))
    return [row._asdict() | {"error_type": name} for row, name in zip(rows, types, strict=True)]
