"""What lies around a reading: its site's series, its neighbours', and what the model expected of each."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from app.core.models import versions
from app.inference.readings.data import Reach, ReadingModel
from app.kinds.readings import context, series
from app.kinds.readings.columns import KEY, STORED, Facts, matrix_of, numbered, read, readings_of
from app.kinds.readings.points import POINTS, Point, cadence
from app.kinds.readings.sites import layer_of
from app.storage.database import among, fetch_as
from app.storage.prepared import Prepared
from app.storage.tables.observations import Observation, observations
from app.storage.tables.programs import Program

TURNS = 20  # of the site's readings, besides this one
TURNS_OF_TOTALS = 13  # which jump about, so that each day needs more room
NEIGHBOURS = 5
NEAREST = 16
MOST_POINTS = 3_000  # of other sites, in case one is a logger
USUAL_REACH = Reach(kilometres=25, seconds=12 * 3600, count=NEAREST)  # for a model that uses no neighbours
DEGREE_KILOMETRES = 111.2
LIKELY = 0.9  # the share of true values that a band should hold

_c = observations.c
_DURING = among(_c.series) & _c.observed_at.between(sa.bindparam("start"), sa.bindparam("end"))
_FROM_MIDDLE = sa.func.abs(_c.observed_at - sa.bindparam("at", type_=sa.Double))
_POINTS = Prepared(POINTS.where(_DURING).order_by(_FROM_MIDDLE).limit(MOST_POINTS))
_FACTS = Prepared(STORED.where(_DURING, ~_c.withdrawn).order_by(_FROM_MIDDLE).limit(MOST_POINTS))
_THIS = _c.key == sa.bindparam("key")
_SIDE = POINTS.where(_c.series == sa.bindparam("series"), ~_THIS).limit(TURNS)
_BEFORE = Prepared(_SIDE.where(_c.observed_at <= sa.bindparam("at")).order_by(_c.observed_at.desc()))
_AFTER = Prepared(_SIDE.where(_c.observed_at > sa.bindparam("at")).order_by(_c.observed_at))
_ITSELF = Prepared(POINTS.where(_THIS))


class Near(NamedTuple):
    point: Point
    kilometres: float | None


@dataclass(frozen=True)
class Around:
    this: Point
    own: list[Point]  # in order of time, with this one
    cadence: float  # seconds
    together: float  # readings so many seconds apart were made at about the same time
    nearest: list[Near]  # other sites at about that time
    neighbours: list[list[Point]]  # a few sites' series, the nearest first
    expected: dict[int, tuple[float, float]]  # by key


def of(connection: Connection, program: Program, row: Observation, blind: bool = False) -> Around | None:
    """None if it has no time or was withdrawn. If `blind`, it holds nothing that the model thinks."""
    if not (found := fetch_as(Point, connection, _ITSELF, key=row.key)):
        return None
    this, model = found[0], versions.active(connection, program).of[found[0].quantity]
    reach, at = model.reach or USUAL_REACH, this.observed_at
    own, usual = _own(connection, this, TURNS_OF_TOTALS if model.quantity.accumulates else TURNS)
    nearest = _nearest(connection, program, this, reach)
    placed = [near.point.series for near in nearest if near.kilometres is not None]
    linked = model.links(np.array([this.series])).tolist()
    # With no distances, only a few sites can be taken for one network.
    few = [near.point.series for near in nearest] if len(nearest) <= NEAREST / 2 else []
    wanted = list(dict.fromkeys([*placed[:NEIGHBOURS], *linked, *placed, *few]))
    span = {"start": own[0].observed_at - reach.seconds, "end": own[-1].observed_at + reach.seconds, "at": at}

    others: dict[int, list[Point]] = {one: [] for one in wanted[: 2 * NEIGHBOURS]}
    for point in sorted(fetch_as(Point, connection, _POINTS, among=others, **span), key=_in_time):
        others[point.series].append(point._replace(doubted=False))
    expected = {}
    if blind:
        own = [point._replace(doubted=False) for point in own]
        nearest = [Near(near.point._replace(doubted=False), near.kilometres) for near in nearest]
    elif model.own and versions.get(connection, program)["quantities"][this.quantity]["trained"]:
        beside = read(connection, program, _FACTS, among=wanted, **span)
        expected = _expected(connection, program, model, own, beside)
    neighbours = [points for points in others.values() if points][:NEIGHBOURS]
    return Around(
        next(point for point in own if point.key == row.key),
        own,
        usual,
        reach.seconds,
        nearest,
        neighbours,
        expected,
    )


def _in_time(point: Point) -> tuple[float, int]:
    return point.observed_at, point.key


def _own(connection: Connection, this: Point, most: int) -> tuple[list[Point], float]:
    """Its site's readings on either side, short of any so far off that the rest would be squeezed."""
    asked = {"key": this.key, "series": this.series, "at": this.observed_at}
    before, after = (fetch_as(Point, connection, side, **asked) for side in (_BEFORE, _AFTER))
    usual = cadence(sorted(point.observed_at for point in (*before, this, *after)))

    def near(side: list[Point], turns: float) -> list[Point]:
        return [point for point in side if abs(point.observed_at - this.observed_at) <= turns * usual]

    later = near(after, 0.4 * most + 0.5)[: most // 2]
    earlier = near(before, most - len(later) + 0.5)[: most - len(later)]
    if len(earlier) + len(later) < 4:
        earlier, later = before[:3], after[:3]
    return sorted([*earlier, this, *later], key=_in_time), usual


def _nearest(connection: Connection, program: Program, this: Point, reach: Reach) -> list[Near]:
    """One reading of each. If it has no place, they are the nearest in time."""
    at, place = this.observed_at, POINTS.selected_columns
    query = POINTS.where(
        _c.program_id == program.id,
        _c.observed_at.between(at - reach.seconds, at + reach.seconds),
        _c.quantity == this.quantity,
        _c.series != this.series,
    )
    squared: sa.ColumnElement = sa.null()
    if this.latitude is not None and this.longitude is not None:
        # From the pole, a tiny difference rounds to zero. PostgreSQL would refuse to square it.
        north = (place.latitude + 90) - (this.latitude + 90)
        turn = sa.func.abs(place.longitude - this.longitude)
        east = (180 - sa.func.abs(turn - 180)) * math.cos(math.radians(this.latitude))
        squared = (north * north + east * east) * DEGREE_KILOMETRES**2
        query = query.where(squared <= reach.kilometres**2).order_by(squared)
    query = query.add_columns(squared).order_by(sa.func.abs(_c.observed_at - at), _c.key)
    nearest: dict[int, Near] = {}
    for *fields, square in connection.execute(query.limit(12 * NEAREST)):
        if layer_of((point := Point(*fields)).depth) == layer_of(this.depth):
            nearest.setdefault(point.series, Near(point, square and math.sqrt(square)))
    return list(nearest.values())[:NEAREST]


def _expected(
    connection: Connection, program: Program, model: ReadingModel, own: list[Point], beside: list[Facts]
) -> dict[int, tuple[float, float]]:
    """Every turn is set against this reading's neighbours, so that no other site need be fetched."""
    rows = context.stored(connection, program, [point.key for point in own])
    shown = matrix_of(rows, program)
    more = series.around(connection, program, rows[0].quantity, model, shown[[0, -1]])
    matrix = np.concatenate([shown, more, matrix_of(beside, program)])
    matrix = matrix[np.sort(np.unique(matrix[:, KEY], return_index=True)[1])]
    bands = model.expected(readings_of(matrix, numbered(matrix, ())), len(own), LIKELY)
    return {point.key: (low, high) for point, (low, high) in zip(own, bands.tolist(), strict=False)}
