"""What the pages show of sites and of days. For reviewers only.

Readings that name no site count as one site's where they are by one observer at one place.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from app.core.observations import store
from app.core.reviews.errors import counts_of
from app.kinds.readings import sites
from app.kinds.readings.points import DOUBTED, POINTS, Point
from app.storage.database import among, fetch, fetch_as, in_any_case
from app.storage.prepared import Prepared
from app.storage.tables.observations import QUEUED, Observation, observations
from app.storage.tables.observers import observers
from app.storage.tables.programs import Program
from app.storage.tables.sites import sites as site_table

MOST_POINTS = 100_000

_c, _site = observations.c, site_table.c
_SUMMARY = Prepared(
    sa.select(
        _c.series,
        *counts_of({"readings": sa.true(), "timed": _c.observed_at.is_not(None), "doubted": DOUBTED}),
        sa.func.max(_c.observed_at).label("last"),
    )
    .where(among(_c.series), ~_c.withdrawn)
    .group_by(_c.series)
)
_WITHIN = (_c.observed_at >= sa.bindparam("start")) & (_c.observed_at < sa.bindparam("end"))
_OF_SERIES = Prepared(
    POINTS.where(_c.series == sa.bindparam("series"), _WITHIN)
    .order_by(_c.observed_at.desc(), _c.key.desc())
    .limit(MOST_POINTS)
)


class Place(NamedTuple):
    """A site, or an observer's place."""

    name: str
    site: str | None
    reading: str | None  # the id of one that was made there, if it is no site
    observer_key: int
    latitude: float | None
    longitude: float | None


@dataclass(frozen=True)
class Series:
    key: int
    quantity: str
    layer: int
    readings: int
    timed: int
    doubted: int
    last: float | None


def find(connection: Connection, program: Program, site: str | None, reading: str | None) -> Place:
    """By its id, or else by that of one of its readings."""
    if site is None:
        row = store.find(connection, program, reading or "")
        if (site := row.site) is None:
            return Place(row.observer, None, row.id, row.observer_key, row.latitude, row.longitude)
    found = sites.get(connection, program, site)
    return Place(found["name"] or site, site, None, 0, found["latitude"], found["longitude"])


def named(connection: Connection, program: Program, search: str = "") -> list[Place]:
    shown = (
        sa.func.coalesce(_site.name, _site.id),
        _site.id,
        sa.null(),
        sa.literal(0),
        _site.latitude,
        _site.longitude,
    )
    query = sa.select(*shown).where(_site.program_id == program.id)
    if search:
        query = query.where(
            in_any_case(_site.id, search, part=True) | in_any_case(_site.name, search, part=True)
        )
    return _by_name(fetch_as(Place, connection, query))


def unnamed(connection: Connection, program: Program, search: str = "") -> list[Place]:
    """Where each observer last read, if that was at no site."""
    other = observations.alias("other").c
    latest = sa.select(other.key).where(
        other.observer_key == observers.c.key, other.observed_at.is_not(None), ~other.withdrawn
    )
    latest = latest.order_by(other.observed_at.desc()).limit(1).correlate(observers)
    query = sa.select(observers.c.id, *_c["site", "id", "observer_key", "latitude", "longitude"])
    query = query.join_from(observers, observations, _c.key == latest.scalar_subquery())
    query = query.where(observers.c.program_id == program.id, _c.site.is_(None))
    if search:
        query = query.where(in_any_case(observers.c.id, search, part=True))
    return _by_name(fetch_as(Place, connection, query))


def waiting(connection: Connection, program: Program) -> Counter[str | int]:
    """The queue's doubts, by site, or else by observer's key."""
    query = sa.select(_c.site, _c.observer_key, sa.func.count()).where(
        _c.program_id == program.id, QUEUED, ~_c.audit
    )
    found: Counter[str | int] = Counter()
    for site, observer_key, count in connection.execute(query.group_by(_c.site, _c.observer_key)):
        found[site or observer_key] += count
    return found


def series_at(connection: Connection, program: Program, places: Sequence[Place]) -> list[list[Series]]:
    """For each, those that have readings, in the order of the program's quantities and then of depth."""
    possible = []
    for place in places:
        row = Observation(site=place.site, observer_key=place.observer_key)
        row.latitude, row.longitude = place.latitude, place.longitude
        possible.append(
            [
                (sites.series_of(program, replace(row, quantity=quantity, depth=depth)), quantity, layer)
                for quantity in program.quantities
                for layer, depth in enumerate((*sites.LAYERS, sites.LAYERS[-1] + 1))
            ]
        )
    summaries = fetch(connection, _SUMMARY, among=[one[0] for each in possible for one in each])
    found = {summary.pop("series"): summary for summary in summaries}
    return [[Series(*one, **found[one[0]]) for one in each if one[0] in found] for each in possible]


def times(connection: Connection, series: Series) -> list[float]:
    query = sa.select(_c.observed_at).where(
        _c.series == series.key, _c.observed_at.is_not(None), ~_c.withdrawn
    )
    return list(connection.scalars(query.order_by(_c.observed_at)))


def points(connection: Connection, series: Series, start: float, end: float) -> list[Point]:
    """In order of time. Of too many, the latest."""
    return fetch_as(Point, connection, _OF_SERIES, series=series.key, start=start, end=end)[::-1]


def of_day(connection: Connection, program: Program, quantity: str, start: float, end: float) -> list[Point]:
    """Each series' last reading between these times, unless an earlier one is doubted."""
    query = POINTS.where(_c.program_id == program.id, _c.quantity == quantity, _WITHIN)
    found = fetch_as(
        Point, connection, query.order_by(_c.observed_at.desc()).limit(MOST_POINTS), start=start, end=end
    )
    found.sort(key=lambda point: (point.doubted, point.observed_at, point.key))
    return sorted({point.series: point for point in found}.values(), key=lambda point: point.name.casefold())


def layer_name(layer: int) -> str:
    edges = sites.LAYERS
    if not 0 < layer < len(edges):
        return f"below {edges[-1]} m" if layer else f"down to {edges[0]} m"
    return f"{edges[layer - 1]} to {edges[layer]} m deep"


def _by_name(places: list[Place]) -> list[Place]:
    return sorted(places, key=lambda place: (place.name.casefold(), place.name, place.site or ""))
