"""Finding the stored visits to a list's place."""

import math
from collections.abc import Iterable
from hashlib import blake2b
from itertools import product

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from app.core.observations.flags import is_future
from app.inference.common import positions
from app.inference.species.sites import OTHER_VISITS, SEASON_DAYS, SITE_KILOMETRES
from app.kinds.checklists.stored import BRIEF
from app.storage.database import fetch_as
from app.storage.prepared import Prepared
from app.storage.tables.checklists import ListRow, checklists
from app.storage.tables.programs import Program

CELL_KILOMETRES = 2 * SITE_KILOMETRES  # so that eight cubes hold every place within reach

_c = checklists.c


def _nearest(places: int) -> Prepared:
    """The lists just before and just after a time. A cell also holds other sites' lists, so take spares."""
    time, reach = sa.bindparam("time", type_=sa.Double), SEASON_DAYS * 86_400
    here = BRIEF.where(
        _c.program_id == sa.bindparam("program_id"),
        _c.place.in_([sa.bindparam(f"place{index}") for index in range(places)]),
    ).limit((OTHER_VISITS + 1) * (1 if places == 1 else 6))
    before = here.where(_c.observed_at <= time, _c.observed_at >= time - reach).order_by(
        _c.observed_at.desc()
    )
    after = here.where(_c.observed_at > time, _c.observed_at <= time + reach).order_by(_c.observed_at)
    return Prepared(
        sa.union_all(*(sa.select(side.subquery()) for side in (before, after))).subquery().select()
    )


_NEAREST = {places: _nearest(places) for places in (1, 8)}


def place_of(row: ListRow) -> int | None:
    if row.observed_at is None or is_future(row.observed_at, row.received_at) or row.withdrawn:
        return None
    if row.site is not None:
        return _hash(row.site)
    return None if row.latitude is None else _hash(tuple(int(x // CELL_KILOMETRES) for x in _position(row)))


def other_visits(connection: Connection, program: Program, lists: Iterable[ListRow]) -> list[ListRow]:
    """The stored lists that are among the nearest in time to any of these at its place, less these."""
    found: dict[str, ListRow] = {}
    own = set()
    for row in lists:
        own.add(row.id)
        near = [other for other in around(connection, program, row) if other.id != row.id]
        near.sort(key=lambda other: abs((other.observed_at or 0) - (row.observed_at or 0)))
        found |= {other.id: other for other in near[:OTHER_VISITS]}
    return [row for id, row in found.items() if id not in own]


def around(connection: Connection, program: Program, row: ListRow) -> list[ListRow]:
    """The stored lists at its place that are nearest before it and after it, itself included."""
    if row.place is None:
        return []
    places = [row.place]
    if row.site is None:
        sides = (
            [int((x + step) // CELL_KILOMETRES) for step in (-SITE_KILOMETRES, SITE_KILOMETRES)]
            for x in _position(row)
        )
        places = [_hash(cell) for cell in product(*sides)]
    named = {f"place{index}": place for index, place in enumerate(places)}
    found = fetch_as(
        ListRow, connection, _NEAREST[len(places)], program_id=program.id, time=row.observed_at, **named
    )
    if row.site is not None or not found:
        return found
    here, there = (
        _position(row),
        positions(*np.array([(one.latitude, one.longitude) for one in found]).T),
    )
    return [
        one
        for one, point in zip(found, there.tolist(), strict=True)
        if math.dist(here, point) <= SITE_KILOMETRES
    ]


def _position(row: ListRow) -> list[float]:
    return positions(*np.array([[row.latitude], [row.longitude]]))[0].tolist()


def _hash(place: str | tuple[int, ...]) -> int:
    return int.from_bytes(blake2b(repr(place).encode(), digest_size=8).digest(), signed=True)
