"""Scoring readings with what else is known: their observers' records, their events, and their neighbours."""

from collections.abc import Iterable, Sequence

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from app.core.models import versions
from app.core.observers import profiles as observer_profiles
from app.inference.common import Floats
from app.inference.readings.data import ReadingModel, Scores
from app.kinds.readings import neighbours
from app.kinds.readings.columns import KEY, STORED, Facts, matrix_of, numbered, read, readings_of
from app.storage.database import among, fetch
from app.storage.prepared import Prepared
from app.storage.tables.observations import KEY_BITS, observations
from app.storage.tables.observers import Observer
from app.storage.tables.programs import Program

# How much of an observer's record their profile rests on.
LATEST_VERIFIED = 2_000
LATEST_UNVERIFIED = 200

_c = observations.c
_BY_KEY = Prepared(STORED.where(among(_c.key)))
_BY_EVENT = Prepared(
    STORED.where(_c.program_id == sa.bindparam("program_id"), among(_c.event), ~_c.withdrawn)
)
_THEIRS = STORED.where(_c.observer_key == sa.bindparam("observer_key"), ~_c.withdrawn)
_UNVERIFIED = _THEIRS.where(_c.verdict.is_(None), _c.key <= sa.bindparam("seen"))
_RECORD = [
    Prepared(_THEIRS.where(_c.verdict.is_not(None)).order_by(_c.key.desc()).limit(LATEST_VERIFIED)),
    Prepared(_UNVERIFIED.order_by(_c.observed_at.desc(), _c.key.desc()).limit(LATEST_UNVERIFIED)),
]
_this, _later = observations.alias("this").c, observations.alias("later").c
_NEXT_TIME = sa.select(sa.func.min(_later.observed_at)).where(
    _later.observer_key == _this.observer_key, _later.observed_at > _this.observed_at, ~_later.withdrawn
)
_NEXT = sa.select(_c.key).where(
    among(_this.key), _c.observer_key == _this.observer_key, _c.observed_at == _NEXT_TIME.scalar_subquery()
)


def stored(connection: Connection, program: Program, keys: Sequence[int]) -> list[Facts]:
    found = {row.key: row for row in read(connection, program, _BY_KEY, among=keys)}
    return [found[key] for key in keys]


def of_events(connection: Connection, program: Program, events: Iterable[str | None]) -> list[Facts]:
    return read(connection, program, _BY_EVENT, among=set(events) - {None}, program_id=program.id)


def score(
    connection: Connection,
    program: Program,
    rows: Sequence[Facts],
    mates: Sequence[Facts],
    people: Sequence[Observer] = (),
    *,
    store: bool = False,
    fresh: bool = True,
) -> Scores:
    """`mates` are the stored readings of the rows' events, and `people` any observers already at hand."""
    model = versions.active(connection, program)
    scored = {row.key for row in rows}
    together = [*rows, *(mate for mate in mates if mate.key not in scored)]
    missing = {row.observer_key for row in together} - {observer.key for observer in people}
    people = [*people, *observer_profiles.load(connection, missing)]
    known = observer_profiles.of(connection, program, people, store=store, fresh=fresh)

    matrix = matrix_of(together, program)
    if any(row.latitude is not None for row in rows):
        near = neighbours.near(connection, program, model.reach, matrix[: len(rows)])
        matrix = np.concatenate([matrix, near[~np.isin(near[:, KEY], matrix[:, KEY])]])
    readings = readings_of(matrix, numbered(matrix, (observer.key for observer in people)))
    return model.score(readings, known, len(rows))


def rescore(connection: Connection, program: Program, keys: Sequence[int]) -> Scores:
    rows = stored(connection, program, keys)
    return score(connection, program, rows, of_events(connection, program, (row.event for row in rows)))


def affected(connection: Connection, program: Program, keys: Sequence[int]) -> set[int]:
    rows = stored(connection, program, keys)
    mates = of_events(connection, program, (row.event for row in rows))
    near = neighbours.near(
        connection, program, versions.active(connection, program).reach, matrix_of(rows, program)
    )
    found = {mate.key for mate in mates} | set(near[:, KEY].astype(int).tolist())
    if program.accumulates:  # an observer's next reading covers the days since this one
        found |= {row["key"] for row in fetch(connection, _NEXT, among=keys)}
    return found


def profiles(
    connection: Connection, program: Program, model: ReadingModel, people: Sequence[Observer]
) -> Floats:
    """Of unverified readings, only those that the model has read count. So an arrival changes no profile."""
    seen = program.id << KEY_BITS | program.trained_at
    rows = [
        row
        for observer in people
        if not observer.is_new
        for query in _RECORD
        for row in read(connection, program, query, observer_key=observer.key, seen=seen)
    ]
    rows.sort(key=lambda row: (row.observed_at or row.received_at, row.key))
    matrix = matrix_of(rows, program)
    record = readings_of(matrix, numbered(matrix, (observer.key for observer in people)))
    return model.profiles(record, [observer.characteristics for observer in people])
