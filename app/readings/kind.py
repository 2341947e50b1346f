"""Readings as a kind of program: see `app.kinds.Kind`."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from app.access.apps import App
from app.database import Row, fetch
from app.fields import time_of
from app.inference.common import Floats
from app.inference.readings import methods
from app.inference.readings.data import ReadingModel, Scores
from app.observations import withdrawals
from app.observations.tables import observations
from app.observers.roster import Roster
from app.prepared import Prepared
from app.problems import Refusal, validated
from app.programs.service import Program
from app.readings import content, context
from app.readings.columns import STORED, matrix_of, numbered, readings_of
from app.readings.schemas import Reading
from app.readings.training import TrainingSet, quantity_of
from app.reviews.schemas import Review

METHODS = methods.METHODS
load = methods.load
affected = context.affected
training_set = TrainingSet
restore = withdrawals.restore

# How much of an observer's record their profile rests on.
LATEST_VERIFIED = 2_000
LATEST_UNVERIFIED = 200

_c = observations.c
_THEIRS = STORED.where(_c.observer_key == sa.bindparam("observer_key"), ~_c.withdrawn)
_RECORD = [
    Prepared(query)
    for query in (
        _THEIRS.where(_c.verdict.is_not(None)).order_by(_c.key.desc()).limit(LATEST_VERIFIED),
        _THEIRS.where(_c.verdict.is_(None))
        .order_by(_c.observed_at.desc(), _c.key.desc())
        .limit(LATEST_UNVERIFIED),
    )
]


def starter(program: Program) -> ReadingModel:
    """The paper's figures suit a rain gauge like the paper's, and nothing else."""
    is_rain = program.accumulates and (program.unit, program.minimum, program.maximum) == ("mm", 0, 200)
    return (methods.rainfall_starter if is_rain else methods.starter)(program.method, quantity_of(program))


def profiles(
    connection: Connection, program: Program, model: ReadingModel, observers: Sequence[Row]
) -> Floats:
    rows = [
        row
        for observer in observers
        if "new" not in observer
        for query in _RECORD
        for row in fetch(connection, query, observer_key=observer["key"], accumulates=program.accumulates)
    ]
    rows.sort(key=lambda row: (row["observed_at"] or row["received_at"], row["key"]))
    matrix = matrix_of(rows, program)
    record = readings_of(matrix, numbered(matrix, (observer["key"] for observer in observers)))
    return model.profiles(record, [observer["characteristics"] for observer in observers])


def rescore(connection: Connection, program: Program, keys: Sequence[int]) -> Scores:
    rows = context.stored(connection, program, keys)
    mates = context.of_events(connection, program, {row["event"] for row in rows})
    return context.score(connection, program, rows, mates)


def submitted(connection: Connection, program: Program, rows: Sequence[Row]) -> list[Row]:
    return [
        {name: row[name] for name in ("value", "qualifier", "event", "latitude", "longitude", "photo_url")}
        | {
            "observed_at": time_of(row["observed_at"], program.zone),
            "prior": None if row["prior_sd"] is None else {"mean": row["prior_mean"], "sd": row["prior_sd"]},
        }
        for row in rows
    ]


def edit(connection: Connection, program: Program, row: Row, body: Any, now: float, app: App | None) -> Row:
    """Fields that the edit does not name stay as they are, and null clears one."""
    held = submitted(connection, program, [row])[0] | {"observer": row["observer"]}
    if "value" in body:
        del held["qualifier"]  # it belonged to the old value
    reading = validated(Reading, **held | body)
    if reading.id not in (None, row["id"]):
        raise Refusal("id: an edit cannot change it", field="id")
    columns = content.columns_of(reading, program)
    if "observed_at" not in body:
        del columns["observed_at"]
    roster = Roster(connection, program, [reading.observer], now)
    observer = roster.meet(reading.observer, reading.characteristics, app)
    roster.save()
    return columns | {"observer_key": observer["key"]}


def truth(connection: Connection, program: Program, row: Row, review: Review) -> Row:
    if review.true_species is not None:
        raise Refusal("true_species: only a checklist program has species", field="true_species")
    if review.verdict not in ("correct", "corrected"):
        return {"true_value": None}
    if review.verdict == "correct":
        value, field = row["value"], "verdict"
    elif review.true_value is None:
        raise Refusal("true_value: is needed with the verdict `corrected`", field="true_value")
    else:
        value, field = content.number_of(review.true_value, program, "true_value")[0], "true_value"
    content.require_possible(value, program, field)
    return {"true_value": value}
