"""Erasing a person from sites, and their own places from saved models."""

import time
from dataclasses import replace

import sqlalchemy as sa
from sqlalchemy import Connection

from app.core.observations import rescoring
from app.core.observers import erased
from app.core.observers.names import Name
from app.erasure import own
from app.inference.readings import methods
from app.kinds.readings import sites as service
from app.storage.database import fetch, fetch_as
from app.storage.tables.observations import WHOLE, Observation, observations, revisions
from app.storage.tables.programs import Program
from app.storage.tables.sites import Site, sites
from app.storage.tables.training import models

_c = observations.c


def erase(connection: Connection, program: Program, name: Name, people: list[int]) -> None:
    """Call it while their readings still have their places. A site that others read keeps its id."""
    placed = fetch_as(Site, connection, sites.select().where(sites.c.placed_by.in_(people)))
    service.move(
        connection, program, [replace(x, latitude=None, longitude=None, placed_by=None) for x in placed]
    )
    series = _own_places(connection, program, people) | _rename(connection, program, name, people)
    _forget(connection, program, series)


def only_theirs(people: list[int]) -> sa.ColumnElement[bool]:
    """A condition on sites."""
    other = observations.alias().c
    read = sa.exists().where(other.program_id == sites.c.program_id, other.site == sites.c.id)
    return read.where(other.observer_key.in_(people)) & ~read.where(other.observer_key.not_in(people))


def _own_places(connection: Connection, program: Program, people: list[int]) -> set[int]:
    """The series of their readings that have a place and no site, now or before an edit."""
    theirs = sa.select(_c.series).where(
        _c.observer_key.in_(people), _c.site.is_(None), _c.latitude.is_not(None)
    )
    edits = sa.select(revisions, _c.quantity).join_from(revisions, observations)
    earlier = [
        Observation(observer_key=one["observer_key"], quantity=one["quantity"], **one["content"])
        for one in fetch(connection, edits.where(revisions.c.observer_key.in_(people)))
    ]
    found = {
        service.series_of(program, row) for row in earlier if row.site is None and row.latitude is not None
    }
    return found.union(filter(None, connection.scalars(theirs.distinct())))


def _rename(connection: Connection, program: Program, name: Name, people: list[int]) -> set[int]:
    """The sites that only they read give way to blank ones, but for those that an admin has described.

    Gives their readings' old series.
    """
    query = sites.select().where(sites.c.program_id == program.id, only_theirs(people))
    theirs = [site for site in fetch_as(Site, connection, query) if not site.id.startswith("erased-")]
    ids = {site.id for site in theirs if name.marks(site.id) or not site.described}
    rows = fetch_as(Observation, connection, WHOLE.where(_c.program_id == program.id, _c.site.in_(ids)))
    series = {row.series or 0 for row in rows}
    rows = [
        replace(row, site=erased.veiled(program, row.site or ""), latitude=None, longitude=None)
        for row in rows
    ]
    service.Visited(connection, program, rows).save()
    rescoring.touch(connection, program, rows, time.time())
    connection.execute(sites.delete().where(sites.c.program_id == program.id, sites.c.id.in_(ids)))
    service.forget_unused(connection, program)
    own.veil_in_revisions(connection, program, people, "site", lambda site: name.marks(site) or site in ids)
    return series


def _forget(connection: Connection, program: Program, series: set[int]) -> None:
    """These series have no readings any more, so no score changes, and a model in a cache may keep them."""
    ours = models.c.program_id == program.id
    trained = sa.select(models.c.version).where(ours, models.c.trained)
    for version in connection.scalars(trained).all() if series else ():
        this = ours & (models.c.version == version)
        saved = connection.scalar(sa.select(models.c.saved).where(this))
        held = saved.get("quantities", {})  # a record of a replaced model has none
        if (left := {name: methods.without_sites(one, series) for name, one in held.items()}) != held:
            connection.execute(models.update().where(this).values(saved=saved | {"quantities": left}))
