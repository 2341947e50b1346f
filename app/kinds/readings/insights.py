"""What the pages show of a reading and of a program's verified readings. For reviewers only."""

from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from app.common import limits
from app.common.fields import UNNAMED, number
from app.core.models import versions
from app.core.observations.search import of_visit
from app.core.reviews.errors import JUDGED
from app.inference.common import Floats
from app.inference.readings import corrections
from app.inference.readings.mixture import Scale
from app.inference.readings.posterior import Posterior
from app.kinds.readings.columns import STORED, alone, read
from app.kinds.readings.sites import layer_of
from app.storage.database import Row, fetch, fetch_as
from app.storage.tables.observations import WHOLE, Observation, observations
from app.storage.tables.programs import Program, Quantity

SHOWN = 6
PEAKS = 4
PLOTTED = 1_500

_c = observations.c
_BOUNDS = {"at_least": "At least ", "at_most": "At most ", None: ""}


def claim(program: Program, fields: Row, named: bool = True) -> str:
    quantity, qualifier = program.quantity(fields["quantity"]), fields.get("qualifier")
    amount = f"{_BOUNDS.get(qualifier, '')}{number(fields['value'])} {quantity.unit}"
    words = "A trace" if qualifier == "trace" else amount
    is_plain = not named or len(program.quantities) == 1 or quantity.name == UNNAMED
    return words if is_plain else f"{quantity.name}: {words[0].lower()}{words[1:]}"


def evidence(connection: Connection, program: Program, row: Observation, score: Row) -> Row:
    quantity = program.quantity(row.quantity)
    likely = peaks(connection, program, quantity, row.value or 0, score)
    answers = [
        {
            "value": number(peak["value"]),
            "text": claim(program, peak | {"quantity": quantity.name}, named=False),
            "why": peak["label"],
            "probability": peak["weight"],
        }
        for peak in likely
        if peak["sharp"] and peak["value"] != row.value
    ]
    return {
        "quantity": quantity,
        "layer": layer_of(row.depth),
        "peaks": likely,
        "answers": answers,
        "fellows": fellows(connection, row),
        "mates": of_event(connection, program, row),
    }


def fellows(connection: Connection, row: Observation) -> list[Observation]:
    """The other readings of its visit."""
    query = WHOLE.where(of_visit(row), _c.key != row.key, ~_c.withdrawn).order_by(_c.key)
    return fetch_as(Observation, connection, query.limit(limits.PAGE_ROWS))


def judgements(connection: Connection, keys: Sequence[int], described: list[Row]) -> list[Row]:
    """A profile already holds its observer's verdicts."""
    return described


def record(connection: Connection, program: Program, observer_key: int) -> Row:
    """How many of their readings of each quantity are `checked`."""
    theirs = sa.select(_c.quantity, sa.func.count()).where(_c.observer_key == observer_key, JUDGED)
    return {"checked": dict(connection.execute(theirs.group_by(_c.quantity)).all())}


def of_event(connection: Connection, program: Program, row: Observation) -> list[Row]:
    """The latest other readings of its event."""
    if row.event is None:
        return []
    mates = WHOLE.where(
        _c.program_id == program.id, _c.event == row.event, _c.quantity == row.quantity, _c.key != row.key
    )
    return fetch(connection, mates.where(~_c.withdrawn).order_by(_c.key.desc()).limit(SHOWN))


def peaks(
    connection: Connection, program: Program, quantity: Quantity, value: float, score: Row
) -> list[Row]:
    """A score's likely true values. A reason names the first that is `sharp` and not the reading."""
    labels = {
        line.name: line.label for line in versions.active(connection, program).of[quantity.name].lines.lines
    }
    labels["none"] = "right as it is"
    return [
        peak | {"label": labels.get(peak["error_type"], peak["error_type"].replace("_", " "))}
        for peak in corrections.peaks(value, score["true_value"], quantity.minimum, quantity.maximum)[:PEAKS]
    ]


def chances(quantity: Quantity, true_value: Row, edges: Floats) -> Floats:
    """The probability that the true value lies between each two of these values."""
    scale = Scale(quantity.minimum, quantity.maximum, log=true_value["scale"] == "log1p")
    weight, centre, sd = (
        np.array([[part[name] for part in true_value["components"]]]) for name in ("weight", "mean", "sd")
    )
    points = np.where(sd == 0, np.clip(centre, scale.low, scale.high), centre)  # rounding may put one outside
    posterior = Posterior(weight, points, sd, np.zeros(weight.shape, np.int64), scale)
    return np.diff(posterior.cdf(np.clip(scale.forward(edges), *scale.edges)[None])[0])


def verified(connection: Connection, program: Program, quantity: Quantity) -> list[Row]:
    """The latest readings with a known true value, each with the `error_type` that explains it best."""
    known = STORED.where(_c.program_id == program.id, _c.review_id.is_not(None), _c.true_value.is_not(None))
    latest = (
        known.where(
            ~_c.withdrawn,
            _c.quantity == quantity.name,
            _c.true_value.between(quantity.minimum, quantity.maximum),
        )
        .order_by(_c.review_id.desc())
        .limit(PLOTTED)
    )
    rows = read(connection, program, latest)
    if not rows:
        return []
    types = versions.active(connection, program).of[quantity.name].classify(alone(rows, program))
    return [row._asdict() | {"error_type": name} for row, name in zip(rows, types, strict=True)]
