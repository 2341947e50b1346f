"""What observers said when they looked again, and how far that is believed.

Whoever confirms what they have not checked does so whether it is right or wrong. So a confirmation is worth
the chance that this observer, had they been wrong, would have corrected it instead.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.fields import with_times
from app.storage.database import Row, among, fetch, fetch_as
from app.storage.prepared import Prepared
from app.storage.tables.observations import LOOKED_AGAIN, Observation, observations
from app.storage.tables.programs import Program
from app.storage.tables.reviews import confirmations

LATEST = 200  # of an observer's second looks count
# Before any record, as if they had corrected two mistakes and stood by one.
MENDED, STOOD_BY = 2, 1
MOST_TRUST = 0.75  # a second look repeats many mistakes, such as that of a wrong unit
# How much a confirmation counts as standing by a mistake, by its verdict. Unchecked, it was a doubt.
_STUBBORN = {"correct": 0, "corrected": 2, "rejected": 2, "cannot_tell": 0.5, None: 0.5}


class Look(NamedTuple):
    key: int
    observer_key: int
    verdict: str | None
    first_value: float | None
    first_species: str | None
    species: str | None  # a reviewer's, if there is one
    trust: float  # by how much its confirmation lowers the odds of an error; 0 if it has none


_c = observations.c
_LOOKS = sa.select(
    *_c[Look._fields[:5]],
    sa.func.coalesce(_c.true_species, _c.species).label("species"),
    _c.confirmed.label("trust"),
)
_CONFIRMED = Prepared(_LOOKS.where(among(_c.key), _c.confirmed))
_WHO = Prepared(sa.select(_c.observer_key).where(among(_c.observer_key), LOOKED_AGAIN).distinct())
_THEIRS = _LOOKS.where(_c.observer_key == sa.bindparam("observer_key"), LOOKED_AGAIN, ~_c.withdrawn)
_LATEST = Prepared(_THEIRS.order_by(_c.key.desc()).limit(LATEST))
_SAID = confirmations.select().where(among(confirmations.c.observation_key)).order_by(confirmations.c.id)


def of_observers(connection: Connection, keys: Collection[int]) -> dict[int, Look]:
    """Each one's latest, by the observations' keys."""
    found: dict[int, Look] = {}
    for one in fetch(connection, _WHO, among=keys):
        record = fetch_as(Look, connection, _LATEST, **one)
        found |= _weighed(record, record)
    return found


def confirmed(connection: Connection, keys: Collection[int]) -> dict[int, Look]:
    """Those of these observations that are, by key."""
    by_observer = defaultdict(list)
    found: dict[int, Look] = {}
    for look in fetch_as(Look, connection, _CONFIRMED, among=keys):
        by_observer[look.observer_key].append(look)
    for key, looks in by_observer.items():
        found |= _weighed(looks, fetch_as(Look, connection, _LATEST, observer_key=key))
    return found


def in_force(connection: Connection, program: Program, rows: Sequence[Observation]) -> dict[int, Row]:
    """By key, the confirmations as the API shows them."""
    said = fetch(connection, _SAID, among=[row.key for row in rows if row.confirmed])
    return {one["observation_key"]: _view(program, one) for one in said}


def history(connection: Connection, program: Program, row: Observation) -> list[Row]:
    return [_view(program, one) for one in fetch(connection, _SAID, among=[row.key])]


def _weighed(looks: Sequence[Look], record: Sequence[Look]) -> dict[int, Look]:
    """Each by the rest of its observer's record. Until then, `trust` only says whether it is confirmed."""
    stubborn = {one.key: _STUBBORN[one.verdict] for one in record if one.trust}
    mended = MENDED + sum(one.first_value is not None or one.first_species is not None for one in record)
    wrong = mended + STOOD_BY + sum(stubborn.values())
    return {
        one.key: one._replace(trust=one.trust * min(mended / (wrong - stubborn.get(one.key, 0)), MOST_TRUST))
        for one in looks
    }


def _view(program: Program, one: Row) -> Row:
    return with_times({name: one[name] for name in ("note", "created_at", "ended_at")}, program.zone)
