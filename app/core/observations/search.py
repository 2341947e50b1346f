"""Listing observations."""

import math
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.fields import seconds_of
from app.common.problems import Refusal
from app.core.kind.protocol import kind_of
from app.core.observations import store
from app.core.observations.schemas import Filters
from app.core.observations.service import views
from app.storage.database import Row, fetch, in_any_case
from app.storage.paging import read_cursor
from app.storage.tables.checklists import checklists
from app.storage.tables.observations import (
    BEYOND_KEYS,
    QUEUED,
    Observation,
    in_program,
    made_at,
    observations,
)
from app.storage.tables.observers import observers
from app.storage.tables.programs import Program
from app.storage.tables.sites import sites


def search(
    connection: Connection,
    program: Program,
    filters: Filters,
    limit: int,
    cursor: str | None = None,
    fresh: bool = False,
) -> Row:
    """Flagged observations come most valuable first, and others newest first."""
    c = observations.c
    before = read_cursor(cursor) if cursor and not filters.flagged else BEYOND_KEYS
    query = (
        sa.select(c.key, c.rank).where(*_conditions(connection, program, filters, before)).limit(limit + 1)
    )
    if filters.flagged:
        query = query.order_by(c.rank.desc(), c.key.desc())
        if cursor:
            query = query.where(sa.tuple_(c.rank, c.key) < _read_queue_cursor(cursor))
    else:
        query = query.order_by(c.key.desc())
    found = fetch(connection, query)
    following = None
    if len(found) > limit:
        last = found[limit - 1]
        following = f"{last['key']}_{last['rank']!r}" if filters.flagged else str(last["key"])
    rows = store.load(connection, [row["key"] for row in found[:limit]])
    return {"items": views(connection, program, rows, fresh=fresh, quoted=True), "next": following}


def total(connection: Connection, program: Program, filters: Filters) -> int:
    query = sa.select(sa.func.count()).select_from(observations)
    return connection.execute(
        query.where(*_conditions(connection, program, filters, BEYOND_KEYS))
    ).scalar_one()


def of_visit(row: Observation) -> sa.ColumnElement[bool]:
    """A condition on observations: that they are by its observer, at its site or place, at its time."""
    c = observations.c
    if row.observed_at is None:
        return c.key == row.key
    place = ("site",) if row.site else ("site", "latitude", "longitude")
    return sa.and_(*(c[name] == getattr(row, name) for name in ("observer_key", "observed_at", *place)))


def _conditions(
    connection: Connection, program: Program, filters: Filters, before: int
) -> Iterator[sa.ColumnElement[bool]]:
    c = observations.c
    yield c.withdrawn if filters.withdrawn else ~c.withdrawn
    # Say the program in the way that the fitting index knows it.
    if filters.flagged and filters.reviewed is False:
        yield (c.program_id == program.id) & QUEUED
    elif filters.visit is not None or filters.checklist is not None:
        yield c.key < before
    elif filters.event is not None or filters.site is not None:
        yield (c.program_id == program.id) & (c.key < before)
    else:
        yield in_program(program.id, before=before) if filters.observer is None else c.key < before
    if filters.observer is not None:
        yield c.observer_key.in_(
            _meant(connection, program, filters.observer, observers.c.key, observers.c.id)
        )
    if filters.site is not None:
        yield c.site.in_(_meant(connection, program, filters.site, sites.c.id, sites.c.id, sites.c.name))
    if filters.event is not None:
        yield c.event.in_(_meant(connection, program, filters.event, c.event, c.event))
    if filters.checklist is not None:
        yield c.checklist_key.in_(
            _meant(connection, program, filters.checklist, checklists.c.key, checklists.c.id)
        )
    if filters.species is not None:
        name = kind_of(program).species_named(connection, program, " ".join(filters.species.split()))
        yield (c.species == name) | (c.true_species == name)
    if filters.visit is not None:
        yield of_visit(store.find(connection, program, filters.visit))
    if filters.quantity is not None:
        yield c.quantity == program.quantity(filters.quantity).name
    if filters.reviewed is not None:
        yield c.verdict.is_not(None) if filters.reviewed else c.verdict.is_(None)
    for name in ("flagged", "audit", "flag_reason", "error_type", "verdict"):
        if (wanted := getattr(filters, name)) is not None:
            yield c[name] == wanted
    when = made_at(observations)
    if filters.since:
        yield when >= seconds_of(filters.since, program.zone)
    if filters.until:
        yield when < seconds_of(filters.until, program.zone)


def _meant(
    connection: Connection, program: Program, text: str, wanted: sa.Column[Any], *names: sa.Column[Any]
) -> list[Any]:
    """What has just this name. Failing that, whatever has it but for letter case and spaces at the ends."""
    query = sa.select(wanted).where(wanted.table.c.program_id == program.id, names[0].is_not(None)).distinct()
    for exact in dict.fromkeys((text, text.strip())):
        if found := list(connection.scalars(query.where(names[0] == exact).limit(1))):
            return found
    return list(
        connection.scalars(query.where(sa.or_(*(in_any_case(name, text) for name in names))).limit(100))
    )


def _read_queue_cursor(cursor: str) -> sa.Tuple:
    key, _, rank = cursor.partition("_")
    try:
        if math.isfinite(float(rank)):
            return sa.tuple_(sa.literal(float(rank), sa.Double), sa.literal(read_cursor(key), sa.BigInteger))
    except ValueError:
        pass
    raise Refusal("cursor: give the `next` of the page before", field="cursor")
