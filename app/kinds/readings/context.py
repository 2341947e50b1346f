"""Scoring readings with what else is known: their events' other readings, and their neighbours."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from app.core.models import versions
from app.core.observers import profiles
from app.core.programs.service import Program
from app.inference.readings.data import Scores
from app.kinds.readings import neighbours
from app.kinds.readings.columns import KEY, STORED, matrix_of, numbered, readings_of
from app.storage.database import Row, among, fetch_among
from app.storage.prepared import Prepared
from app.storage.tables.observations import observations

_c = observations.c
_BY_KEY = Prepared(STORED.where(among(_c.key)))
_BY_EVENT = Prepared(
    STORED.where(_c.program_id == sa.bindparam("program_id"), among(_c.event), ~_c.withdrawn)
)


def stored(connection: Connection, program: Program, keys: Sequence[int]) -> list[Row]:
    found = {
        row["key"]: row for row in fetch_among(connection, _BY_KEY, keys, accumulates=program.accumulates)
    }
    return [found[key] for key in keys]


def of_events(connection: Connection, program: Program, events: Collection[str | None]) -> list[Row]:
    named = [event for event in events if event is not None]
    return fetch_among(connection, _BY_EVENT, named, program_id=program.id, accumulates=program.accumulates)


def score(
    connection: Connection,
    program: Program,
    rows: Sequence[Row],
    mates: Sequence[Row],
    people: Sequence[Row] = (),
    *,
    store: bool = False,
    fresh: bool = True,
) -> Scores:
    """`mates` are the stored readings of the rows' events, and `people` any observers already at hand."""
    model = versions.active(connection, program)
    scored = {row["key"] for row in rows}
    together = [*rows, *(mate for mate in mates if mate["key"] not in scored)]
    missing = {row["observer_key"] for row in together} - {observer["key"] for observer in people}
    people = [*people, *profiles.load(connection, missing)]
    known = profiles.of(connection, program, people, store=store, fresh=fresh)

    matrix = matrix_of(together, program)
    if any(row["latitude"] is not None for row in rows):
        near = neighbours.near(connection, program, model.reach, matrix[: len(rows)])
        matrix = np.concatenate([matrix, near[~np.isin(near[:, KEY], matrix[:, KEY])]])
    readings = readings_of(matrix, numbered(matrix, (observer["key"] for observer in people)))
    return model.score(readings, known, len(rows))


def affected(connection: Connection, program: Program, keys: Sequence[int]) -> set[int]:
    """The stored readings that have these as context."""
    rows = stored(connection, program, keys)
    mates = of_events(connection, program, {row["event"] for row in rows})
    sizes = Counter(row["event"] for row in [*mates, *(row for row in rows if row["withdrawn"])])
    near = neighbours.near(
        connection, program, versions.active(connection, program).reach, matrix_of(rows, program)
    )
    found = {mate["key"] for mate in mates if sizes[mate["event"]] > 1} | set(
        near[:, KEY].astype(int).tolist()
    )
    # Whatever changed last was scored with all the rest as its context.
    return found - {keys[-1]}
