"""What a reading says: as it is submitted, edited and shown, and as a verdict corrects it."""

import math
from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.fields import seconds_of, time_of
from app.common.problems import Refusal, validated
from app.core.access.apps import App
from app.core.kind.review import Review
from app.core.models import versions
from app.core.observations.rescoring import SUBMITTED
from app.core.observers.roster import Roster
from app.files.cells import Entry
from app.files.values import read_value
from app.inference.readings.lines import is_right
from app.kinds.readings import sites
from app.kinds.readings.schemas import Reading
from app.storage.database import Row
from app.storage.tables.observations import Observation, observations
from app.storage.tables.programs import Program, Quantity


def row_of(reading: Reading, program: Program) -> Observation:
    """With what was submitted, and nothing else."""
    quantity = program.quantity(reading.quantity)
    value, qualifier = _number_of(reading.value, quantity, "value")
    qualifier = qualifier or reading.qualifier
    if qualifier == "trace" and value != 0:
        raise Refusal("value: must be 0 for a trace", field="value")
    return Observation(
        observer=reading.observer,
        quantity=quantity.name,
        value=value,
        qualifier=qualifier,
        observed_at=seconds_of(reading.observed_at, program.zone) if reading.observed_at else None,
        event=reading.event,
        site=reading.site,
        depth=reading.depth,
        replicate=reading.replicate,
        latitude=reading.latitude,
        longitude=reading.longitude,
        prior_mean=reading.prior.mean if reading.prior else None,
        prior_sd=reading.prior.sd if reading.prior else None,
        photo_url=reading.photo_url or None,
    )


def difference(
    sent: Observation, held: Observation, optional: Sequence[str] = ("observed_at",)
) -> str | None:
    """The first field in which a submission differs from what its id holds. Some may be left out.

    One with no time was given its time of arrival, which a retry cannot repeat.
    """
    for name in ("quantity", *SUBMITTED, "observer"):
        value, other = getattr(sent, name), getattr(held, name)
        if value != other and not (value is None and name in optional) and not _is_near(name, value, other):
            return name
    return None


def _is_near(name: str, value: object, other: object) -> bool:
    """A workbook keeps 15 digits of a number, and a time to the millisecond."""
    if not (isinstance(value, float) and isinstance(other, float)):
        return False
    return math.isclose(value, other, rel_tol=1e-14, abs_tol=0.0006 if name == "observed_at" else 0)


def submitted(connection: Connection, program: Program, rows: Sequence[Observation]) -> list[Row]:
    return [
        {
            "quantity": row.quantity,
            "value": row.value,
            "unit": program.quantity(row.quantity).unit,
            "qualifier": row.qualifier,
            "event": row.event,
            "site": row.site,
            "depth": row.depth,
            "replicate": row.replicate,
            "latitude": row.latitude,
            "longitude": row.longitude,
            "photo_url": row.photo_url,
            "observed_at": time_of(row.observed_at, program.zone),
            "prior": None if row.prior_sd is None else {"mean": row.prior_mean, "sd": row.prior_sd},
        }
        for row in rows
    ]


def edit(
    connection: Connection, program: Program, row: Observation, body: Row, app: App | None
) -> Observation:
    """Fields that the edit does not name stay as they are, and null clears one."""
    held = submitted(connection, program, [row])[0] | {"observer": row.observer}
    del held["unit"]
    if "value" in body:
        del held["qualifier"]  # it belonged to the old value
    reading = validated(Reading, **held | body)
    if reading.id not in (None, row.id):
        raise Refusal("id: an edit cannot change it", field="id")
    sent = row_of(reading, program)
    if sent.quantity != row.quantity:
        raise Refusal(
            "quantity: an edit cannot change it. Withdraw the reading, and send another", field="quantity"
        )
    if "observed_at" not in body:
        sent.observed_at = row.observed_at
    roster = Roster(connection, program, [reading.observer])
    observer = roster.meet(reading.observer, reading.characteristics, app)
    roster.save()
    edited = replace(
        row,
        observer_key=observer.key,
        observer=observer.id,
        **{name: getattr(sent, name) for name in SUBMITTED},
    )
    sites.Visited(connection, program, [edited]).save()
    return edited


def is_possible(program: Program, value: float | None, quantity: str | None = None) -> bool:
    return program.quantity(quantity).allows(value)


def truth(connection: Connection, program: Program, row: Observation, review: Review) -> Row:
    if review.true_species is not None:
        raise Refusal("true_species: only a checklist program has species", field="true_species")
    quantity = program.quantity(row.quantity)
    if review.finding and not quantity.accumulates:
        raise Refusal("finding: only a quantity that accumulates has totals for days", field="finding")
    if review.verdict == "correct":
        return {"true_value": possible(row.value, quantity, "verdict")}
    if review.verdict != "corrected":
        return {"true_value": None}
    if review.true_value is None:
        raise Refusal("true_value: is needed with the verdict `corrected`", field="true_value")
    value, _ = _number_of(review.true_value, quantity, "true_value")
    return {"true_value": possible(value, quantity, "true_value")}


def stored_truth(connection: Connection, program: Program, row: Observation, entry: Entry) -> Row:
    value = row.value if entry.get("true_value") is None else entry["true_value"]
    return {"true_value": possible(value, program.quantity(row.quantity), "true_value"), "true_species": None}


def possible(truth: float | None, quantity: Quantity, field: str) -> float | None:
    if not quantity.allows(truth):
        allowed = f"{quantity.minimum:g} to {quantity.maximum:g} {quantity.unit}"
        cause = f"{truth:g} is outside the program's range of {allowed}. If it is true, widen the range first"
        raise Refusal(f"{field}: {cause}", field=field)
    return truth


def differs(connection: Connection, program: Program) -> sa.ColumnElement[bool]:
    """A reading was right if within the tolerance, or if the truth lay beyond the bound that it gave."""
    c = observations.c
    near = sa.or_(
        sa.false(),
        *(
            (c.quantity == name) & is_right(c.value, c.true_value, model.tolerance, sa.func.abs)
            for name, model in versions.active(connection, program).of.items()
        ),
    )
    under = c.qualifier.is_distinct_from("at_least") | (c.true_value < c.value)
    return ~near & under & (c.qualifier.is_distinct_from("at_most") | (c.true_value > c.value))


def _number_of(given: float | str, quantity: Quantity, field: str) -> tuple[float, str | None]:
    """A value and its qualifier. Forms send text, such as `12,5` or `12.5 mm`."""
    if not isinstance(given, str):
        return given, None
    try:
        return read_value(given, quantity.unit, limit=quantity.detection_limit)
    except ValueError as error:
        raise Refusal(f"{field}: {error}", field=field) from None
