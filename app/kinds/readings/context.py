"""Scoring readings with what else is known: their observers' records, their events, sites and neighbours."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from app.core.kind.protocol import Score
from app.core.models import versions
from app.core.observations import second_looks
from app.core.observers import profiles as observer_profiles
from app.inference.common import Floats
from app.inference.readings.data import Scores
from app.kinds.readings import neighbours, series, visits
from app.kinds.readings.columns import (
    STORED,
    Facts,
    counts_days,
    matrix_of,
    numbered,
    read,
    readings_of,
    with_looks,
    without_repeats,
)
from app.kinds.readings.models import JoinedScores, Models, by_quantity
from app.storage.database import among, fetch
from app.storage.prepared import Prepared
from app.storage.tables.observations import KEY_BITS, observations
from app.storage.tables.observers import Observer
from app.storage.tables.programs import Program

# How much of an observer's record their profile rests on, for each quantity.
PROFILE_VERIFIED = 2_000
PROFILE_UNVERIFIED = 200
LARGE_EVENT, EVENT_GROWTH = 100, 1.05

_c = observations.c
_BY_KEY = Prepared(STORED.where(among(_c.key)))
_EVENTS = _c.program_id == sa.bindparam("program_id"), among(_c.event), ~_c.withdrawn
_BY_EVENT = Prepared(STORED.where(*_EVENTS))
_IN_EVENTS = Prepared(sa.select(*_c["key", "event", "quantity"]).where(*_EVENTS))
_THEIRS = STORED.where(
    _c.observer_key == sa.bindparam("observer_key"), _c.quantity == sa.bindparam("quantity"), ~_c.withdrawn
)
_UNVERIFIED = _THEIRS.where(_c.verdict.is_(None), _c.key <= sa.bindparam("seen"))
_RECORD = [
    Prepared(_THEIRS.where(_c.verdict.is_not(None)).order_by(_c.key.desc()).limit(PROFILE_VERIFIED)),
    Prepared(_UNVERIFIED.order_by(_c.observed_at.desc(), _c.key.desc()).limit(PROFILE_UNVERIFIED)),
]
_this, _later = observations.alias("this").c, observations.alias("later").c
_NEXT_TIME = sa.select(sa.func.min(_later.observed_at)).where(
    _later.observer_key == _this.observer_key,
    _later.quantity == _this.quantity,
    _later.observed_at > _this.observed_at,
    ~_later.withdrawn,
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
    alone: bool = False,
    rules: bool = True,
    looks: Mapping[int, second_looks.Look] = {},
) -> Scores | JoinedScores:
    """`mates` are the stored readings of the rows' events, and `people` any observers already at hand.

    With `alone`, no other stored reading counts. `rules` are those that keep one quantity below another.
    """
    models: Models = versions.active(connection, program)
    scored = {row.key for row in rows}
    mates = [mate for mate in mates if mate.key not in scored]
    missing = {row.observer_key for row in (*rows, *mates)} - {observer.key for observer in people}
    people = [*people, *observer_profiles.load(connection, missing)]
    known = observer_profiles.of(connection, program, people, store=store, fresh=fresh)

    def doubt(others: list[Facts]) -> Floats:
        distinct = list({row.key: row for row in others}.values())
        around = [*rows, *of_events(connection, program, (row.event for row in distinct))]
        chances = score(connection, program, distinct, around, people, fresh=fresh, rules=False)
        by_key = dict(zip((row.key for row in distinct), chances.error_probability.tolist(), strict=True))
        return np.array([by_key[row.key] for row in others])

    visited, parts, mates_of = None, {}, by_quantity(mates)
    if visits.are_used(program, models) and not alone:
        beside = [*visits.stored(connection, program, rows), *mates, *rows]
        visited = visits.Visits(program, models, {row.key: row for row in beside}.values())
    for name, group in by_quantity(rows).items():
        model, matrix = models.of[name], with_looks(matrix_of([*group, *mates_of[name]], program), looks)
        if not alone:
            for others in (series.around, neighbours.near):
                matrix = without_repeats(
                    matrix, others(connection, program, name, model, matrix[: len(group)])
                )
        readings = readings_of(matrix, numbered(matrix, (observer.key for observer in people)))
        said = visited.said(group, doubt if rules else None) if visited else None
        parts[name] = model.score(readings, known[:, models.columns[name]], len(group), said)
    return parts[name] if len(parts) == 1 else JoinedScores(parts, [row.quantity for row in rows])


def paired(scores: Scores | JoinedScores) -> list[Score]:
    return list(zip(scores.answers(), scores.priority.tolist(), strict=True))


def rescore(connection: Connection, program: Program, keys: Sequence[int]) -> list[Score]:
    return paired(score_stored(connection, program, keys))


def score_stored(connection: Connection, program: Program, keys: Sequence[int]) -> Scores | JoinedScores:
    rows = stored(connection, program, keys)
    mates = of_events(connection, program, (row.event for row in rows))
    return score(connection, program, rows, mates, looks=second_looks.confirmed(connection, keys))


def quotes(connection: Connection, program: Program, keys: Sequence[int]) -> list[list[str]]:
    if not keys or not any(model.own for model in versions.active(connection, program).of.values()):
        return [[] for _ in keys]
    return list(map(score_stored(connection, program, keys).evidence, range(len(keys))))


def affected(connection: Connection, program: Program, keys: Sequence[int]) -> set[int]:
    rows, models = stored(connection, program, keys), versions.active(connection, program)
    found = _of_changed_events(connection, program, rows)
    for name, group in by_quantity(rows).items():
        model, matrix = models.of[name], matrix_of(group, program)
        found |= neighbours.affected(connection, program, name, model, matrix)
        if model.own:
            found |= series.affected(connection, program, name, model, matrix)
    if counts_days(program):  # an observer's next reading covers the days since this one
        found |= {row["key"] for row in fetch(connection, _NEXT, among=keys)}
    if visits.has_rules(program):  # which of two readings is blamed depends on how doubtful each is
        rows += stored(connection, program, [*found])
    if visits.are_used(program, models):
        found.update(row.key for row in visits.stored(connection, program, rows))
    return found


def _of_changed_events(connection: Connection, program: Program, rows: Sequence[Facts]) -> set[int]:
    """One more reading hardly moves a large event, so arrivals count each time it has grown by a step."""
    asked = {"program_id": program.id, "among": [*{row.event for row in rows} - {None}]}
    mates = _IN_EVENTS.run(connection, asked)[1] if asked["among"] else []
    last = max((row.key for row in rows), default=0)  # later arrivals are followed in their turn
    sizes = Counter((event, quantity) for key, event, quantity in mates if key <= last)
    arrived = Counter((row.event, row.quantity) for row in rows)
    # A key ends in the sequence at which its row arrived.
    due = {(row.event, row.quantity) for row in rows if row.touched != row.key % (1 << KEY_BITS)}
    for which, count in arrived.items():
        before, now = (
            math.log(max(size, 1), EVENT_GROWTH) // 1 for size in (sizes[which] - count, sizes[which])
        )
        if sizes[which] <= LARGE_EVENT or before < now:
            due.add(which)
    return {key for key, *which in mates if tuple(which) in due}


def profiles(connection: Connection, program: Program, models: Models, people: Sequence[Observer]) -> Floats:
    """Of unverified readings, only those that the model has read count. So an arrival changes no profile."""
    seen, parts = program.id << KEY_BITS | program.trained_sequence, [np.empty((len(people), 0))]
    looks = second_looks.of_observers(connection, [observer.key for observer in people])
    looked = by_quantity(stored(connection, program, [*looks]))
    for name, model in models.of.items():
        rows = [
            row
            for observer in people
            if not observer.is_new
            for query in _RECORD
            for row in read(connection, program, query, observer_key=observer.key, quantity=name, seen=seen)
        ]
        rows = [*{row.key: row for row in (*rows, *looked[name])}.values()] if looks else rows
        rows.sort(key=lambda row: (row.observed_at or row.received_at, row.key))
        matrix = with_looks(matrix_of(rows, program), looks)
        record = readings_of(matrix, numbered(matrix, (observer.key for observer in people)))
        parts.append(model.profiles(record, [observer.characteristics for observer in people]))
    return np.hstack(parts)
