"""Finding the stored visits to a list's place."""

import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from hashlib import blake2b
from itertools import product

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from app.core.observations.flags import is_future
from app.inference.common import Ints, positions
from app.inference.species.sites import OTHER_VISITS, SEASON_DAYS, SITE_KILOMETRES
from app.kinds.checklists.stored import BRIEF
from app.storage.database import fetch_as
from app.storage.prepared import Prepared
from app.storage.tables.checklists import ListRow, checklists
from app.storage.tables.programs import Program

CELL_KILOMETRES = 2 * SITE_KILOMETRES  # so that eight cubes hold every place within reach

_c = checklists.c


def _on_each_side(places: int) -> int:
    """A cell also holds other sites' lists, so take spares."""
    return (OTHER_VISITS + 1) * (1 if places == 1 else 6)


def _nearest(places: int) -> Prepared:
    """The lists just before and just after one. Keys break ties, so that being neighbours is mutual."""
    time, reach = sa.bindparam("time", type_=sa.Double), SEASON_DAYS * 86_400
    key = sa.bindparam("key", type_=sa.BigInteger)
    here = BRIEF.where(
        _c.program_id == sa.bindparam("program_id"),
        _c.place.in_([sa.bindparam(f"place{index}") for index in range(places)]),
    ).limit(_on_each_side(places))
    before = here.where(_c.observed_at.between(time - reach, time), (_c.observed_at < time) | (_c.key <= key))
    after = here.where(_c.observed_at.between(time, time + reach), (_c.observed_at > time) | (_c.key > key))
    sides = before.order_by(_c.observed_at.desc(), _c.key.desc()), after.order_by(_c.observed_at, _c.key)
    return Prepared(sa.union_all(*(sa.select(side.subquery()) for side in sides)).subquery().select())


_NEAREST = {places: _nearest(places) for places in (1, 8)}


def place_of(row: ListRow) -> int | None:
    if row.observed_at is None or is_future(row.observed_at, row.received_at) or row.withdrawn:
        return None
    if row.site is not None:
        return _hash(row.site)
    return None if row.latitude is None else _hash(tuple(int(x // CELL_KILOMETRES) for x in _position(row)))


def other_visits(
    connection: Connection, program: Program, lists: Sequence[ListRow]
) -> tuple[list[ListRow], Ints]:
    """These lists followed by their other visits, and a row for each of these: its visits there, or -1.

    The lists count as stored, whether they are or not.
    """
    rows, index = list(lists), {row.id: place for place, row in enumerate(lists)}
    together = defaultdict(list)
    for row in sorted(lists, key=_order):
        together[row.place].append(row)
    visits = np.full((len(lists), OTHER_VISITS), -1)
    for number, row in enumerate(lists):
        places = _places(row)
        near = {other.id: other for other in _stored(connection, program, row, places)}
        for place in set(places):
            at, side = bisect(together[place], _order(row), key=_order), _on_each_side(len(places))
            near |= {other.id: other for other in together[place][max(at - side, 0) : at + side]}
        near.pop(row.id, None)
        for column, other in enumerate(_nearest_in_time(row, _in_reach(row, list(near.values())))):
            visits[number, column] = index.setdefault(other.id, len(rows))
            if index[other.id] == len(rows):
                rows.append(other)
    return rows, visits


def around(connection: Connection, program: Program, row: ListRow) -> list[ListRow]:
    """The stored lists that it may be another visit for, and itself."""
    return _in_reach(row, _stored(connection, program, row, _places(row)))


def _places(row: ListRow) -> list[int]:
    if row.place is None or row.site is not None:
        return [] if row.place is None else [row.place]
    steps = -SITE_KILOMETRES, SITE_KILOMETRES
    return [
        _hash(cell)
        for cell in product(*([int((x + step) // CELL_KILOMETRES) for step in steps] for x in _position(row)))
    ]


def _stored(connection: Connection, program: Program, row: ListRow, places: list[int]) -> list[ListRow]:
    if not places:
        return []
    named = {f"place{index}": place for index, place in enumerate(places)}
    time, key = _order(row)
    return fetch_as(
        ListRow, connection, _NEAREST[len(places)], program_id=program.id, time=time, key=key, **named
    )


def _in_reach(row: ListRow, others: list[ListRow]) -> list[ListRow]:
    others = [one for one in others if abs(_order(one)[0] - _order(row)[0]) <= SEASON_DAYS * 86_400]
    if row.site is not None or not others:
        return others
    here, there = _position(row), positions(*np.array([(one.latitude, one.longitude) for one in others]).T)
    points = zip(others, there.tolist(), strict=True)
    return [one for one, point in points if math.dist(here, point) <= SITE_KILOMETRES]


def _nearest_in_time(row: ListRow, others: list[ListRow]) -> list[ListRow]:
    others, own = sorted(others, key=_order), _order(row)
    at = bisect(others, own, key=_order) - 0.5
    nearest = sorted(range(len(others)), key=lambda i: (abs(_order(others[i])[0] - own[0]), abs(i - at)))
    return [others[i] for i in nearest[:OTHER_VISITS]]


def _order(row: ListRow) -> tuple[float, int]:
    """A dry run's keys are negative, and stand for ones that are still to come."""
    return row.observed_at or 0, row.key if row.key >= 0 else (1 << 62) - row.key


def _position(row: ListRow) -> list[float]:
    return positions(*np.array([[row.latitude], [row.longitude]]))[0].tolist()


def _hash(place: str | tuple[int, ...]) -> int:
    return int.from_bytes(blake2b(repr(place).encode(), digest_size=8).digest(), signed=True)
