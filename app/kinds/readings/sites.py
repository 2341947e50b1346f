"""Sites: found, created on first sight, and described. And the series that each reading belongs to."""

from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from hashlib import blake2b

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.problems import NotFound
from app.core.access import actions
from app.core.observations import rescoring
from app.core.programs import caches
from app.core.programs import service as programs
from app.kinds.readings.schemas import SiteIn
from app.storage.database import Row, among, fetch, fetch_as, insert_many, update_many
from app.storage.prepared import Prepared
from app.storage.tables.observations import Observation, observations
from app.storage.tables.programs import Program
from app.storage.tables.sites import AT_SITE, Site, sites

CELLS_A_DEGREE = 500  # an observer's readings within about 200 m are of one place
LAYERS = 3, 10, 30, 100  # metres

_c = observations.c
_BY_KEY = Prepared(sites.select().where(among(sites.c.key)))
_COUNT = sa.select(sa.func.count()).where(AT_SITE, ~_c.withdrawn).scalar_subquery()
_SHOWN = sa.select(*sites.c["id", "name", "latitude", "longitude"], _COUNT.label("readings"))


def series_of(program: Program, row: Observation) -> int:
    """One quantity in one layer at one site. Without a site, at one observer's one place, or at none."""
    cell = [
        round(degrees * CELLS_A_DEGREE) for degrees in (row.latitude, row.longitude) if degrees is not None
    ]
    where = f"observer {row.observer_key} {cell}" if row.site is None else f"site {row.site}"
    return _hashed(program.secret, f"{program.id} {where}\0{row.quantity}\0{layer_of(row.depth)}")


def layer_of(depth: float | None) -> int:
    """Depths vary from visit to visit, so like ones share a series."""
    return bisect_left(LAYERS, depth or 0)


def key_of(program: Program, id: str) -> int:
    return _hashed(program.secret, f"{program.id} site {id}")


@caches.of_programs
@lru_cache(maxsize=50_000)
def _hashed(secret: bytes, text: str) -> int:
    """Keyed, as models keep it. Short enough for a float to hold exactly."""
    return int.from_bytes(blake2b(text.encode(), key=secret, person=b"series", digest_size=7).digest()) >> 4


class Visited:
    """The sites of some readings. A site with no place takes that of its first reading that has one."""

    def __init__(self, connection: Connection, program: Program, rows: Sequence[Observation]) -> None:
        """Also sets each row's `series`."""
        self._connection, self._program = connection, program
        for row in rows:
            row.series = series_of(program, row)
        self._sites = _load(connection, program, {row.site for row in rows if row.site is not None})
        self._stored = set(self._sites)
        self._placed: list[Site] = []
        for row in rows:
            if row.site is None:
                continue
            if (site := self._sites.get(row.site)) is None:
                site = self._sites[row.site] = Site(key_of(program, row.site), program.id, row.site)
            if site.latitude is None and row.latitude is not None and not site.described:
                site.latitude, site.longitude, site.placed_by = row.latitude, row.longitude, row.observer_key
                self._placed.append(site)

    def place_of(self, row: Observation) -> tuple[float | None, float | None]:
        source = row if row.latitude is not None else self._sites.get(row.site or "", row)
        return source.latitude, source.longitude

    def save(self) -> None:
        """Needs the program's lock."""
        insert_many(
            self._connection, sites, [one for id, one in self._sites.items() if id not in self._stored]
        )
        move(self._connection, self._program, [site for site in self._placed if site.id in self._stored])


def describe(connection: Connection, program_id: int, described: Mapping[str, SiteIn]) -> None:
    """Set the fields that each description names, creating the sites that are new."""
    program = programs.lock(connection, program_id)
    program.require("reading")
    stored, moved = _load(connection, program, described), []
    every = [stored.get(id) or Site(key_of(program, id), program.id, id) for id in described]
    for site in every:
        given, before = described[site.id], (site.latitude, site.longitude)
        if "name" in given.model_fields_set:
            site.name = given.name
        if "latitude" in given.model_fields_set:
            site.latitude, site.longitude, site.placed_by = given.latitude, given.longitude, None
        site.described = True
        if site.id in stored and (site.latitude, site.longitude) != before:
            moved.append(site)
    insert_many(connection, sites, [site for site in every if site.id not in stored])
    update_many(connection, sites, list(stored.values()), ["name", "described", "placed_by"])
    move(connection, program, moved)
    actions.record(connection, program.name, "sites described", sites=len(every))


def move(connection: Connection, program: Program, moved: Sequence[Site]) -> None:
    """Store these sites' new places. The readings that borrow them move too."""
    if not moved:
        return
    update_many(connection, sites, moved, ["latitude", "longitude", "placed_by"])
    borrowing = sa.select(_c.key).where(_c.program_id == program.id, among(_c.site), _c.latitude.is_(None))
    if keys := [row["key"] for row in fetch(connection, borrowing, among=[site.id for site in moved])]:
        rescoring.mark(connection, program, keys)
        programs.touch(connection, program)  # for their neighbours at the old place


def forget_unused(connection: Connection, program: Program) -> None:
    """A wrongly mapped column makes sites of which nothing else is known."""
    unused = ~sa.exists().where(AT_SITE)
    connection.execute(sites.delete().where(sites.c.program_id == program.id, ~sites.c.described, unused))


def get(connection: Connection, program: Program, id: str) -> Row:
    for site in fetch(connection, _SHOWN.where(sites.c.key == key_of(program, id))):
        return site
    raise NotFound(f"There is no site {id!r}.")


def search(connection: Connection, program: Program, limit: int, cursor: str | None = None) -> Row:
    """By id."""
    query = _SHOWN.where(sites.c.program_id == program.id, sites.c.id > (cursor or ""))
    found = fetch(connection, query.order_by(sites.c.id).limit(limit + 1))
    return {"items": found[:limit], "next": found[limit - 1]["id"] if len(found) > limit else None}


def _load(connection: Connection, program: Program, ids: Collection[str]) -> dict[str, Site]:
    keys = [key_of(program, id) for id in ids]
    return {site.id: site for site in fetch_as(Site, connection, _BY_KEY, among=keys)}
