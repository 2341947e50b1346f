"""Erasing a person from their own observations, which stay."""

import time
from collections.abc import Callable
from dataclasses import replace

import orjson
import sqlalchemy as sa
from sqlalchemy import Connection

from app.core.observations import rescoring, store
from app.core.observers import erased
from app.core.observers.names import Name
from app.exchange.forms import seen
from app.files.spool import batched
from app.kinds.readings.sites import series_of
from app.storage.database import Row, fetch, fetch_as, to_json, update_many
from app.storage.tables.checklists import checklists
from app.storage.tables.forms import form_submissions
from app.storage.tables.observations import WHOLE, Observation, observations, revisions
from app.storage.tables.observers import observers
from app.storage.tables.programs import Program
from app.storage.tables.reviews import confirmations, reviews

PERSONAL = dict.fromkeys(("latitude", "longitude", "photo_url"))
ROWS_AT_ONCE = 5_000

_c = observations.c


def erase(connection: Connection, program: Program, observer_key: int) -> None:
    """Also the revisions of any that were theirs until an edit gave them to someone else."""
    theirs = sa.select(_c.key).where(_c.observer_key == observer_key)
    for keys in batched(connection.scalars(theirs).all(), ROWS_AT_ONCE):
        rows = [
            replace(row, latitude=None, longitude=None, photo_url=None)
            for row in store.load(connection, keys)
        ]
        for row in rows:
            row.series = row.series and series_of(program, row)
        rescoring.touch(connection, program, rows, time.time())
    connection.execute(reviews.update().where(reviews.c.observation_key.in_(theirs)).values(note=None))
    edited = sa.select(revisions.c.observation_key).where(revisions.c.observer_key == observer_key)
    noted = confirmations.c.observation_key
    connection.execute(confirmations.update().where(noted.in_(theirs) | noted.in_(edited)).values(note=None))
    for revision in _revisions(connection, [observer_key]):
        this = revisions.update().where(revisions.c.id == revision["id"])
        connection.execute(this.values(content=revision["content"] | PERSONAL, digest=None))


def people(connection: Connection, program: Program, name: Name) -> list[int]:
    """The keys under which the person's observations may be: any earlier erasure may have been theirs."""
    which = observers.c.id == name.id
    query = sa.select(observers.c.key).where(observers.c.program_id == program.id)
    return list(connection.scalars(query.where(which | observers.c.erased if name.distinct else which)))


def rename(connection: Connection, program: Program, name: Name, keys: list[int]) -> None:
    """Replace the ids that hold the name, and those that an import made from it."""
    edited = sa.select(revisions.c.observation_key).where(revisions.c.observer_key.in_(keys))
    edited_lists = sa.select(_c.checklist_key).where(_c.key.in_(edited))
    lists = _renamed(connection, program, name, keys, checklists, edited_lists)
    answer_of = sa.select(checklists.c.answer).where(checklists.c.key == sa.bindparam("key"))
    for row in lists:
        answer = connection.scalar(answer_of, {"key": row["key"]})
        row["answer"] = answer and to_json(orjson.loads(answer) | {"id": row["id"]})
    update_many(connection, checklists, lists, ["id", "answer"])
    for rows in batched(_renamed(connection, program, name, keys, observations, edited), ROWS_AT_ONCE):
        update_many(connection, observations, rows, ["id"])
        old = seen.behind(program, [row["old"] for row in rows])
        connection.execute(form_submissions.delete().where(old))


def rename_events(connection: Connection, program: Program, name: Name, keys: list[int]) -> None:
    """Not those that others share: their apps will send them again."""
    other = observations.alias()
    shared = sa.exists().where(
        other.c.program_id == program.id, other.c.event == _c.event, other.c.observer_key.not_in(keys)
    )
    query = WHOLE.where(_c.observer_key.in_(keys), name.may_be_in(_c.event), ~shared)
    rows = [row for row in fetch_as(Observation, connection, query) if name.marks(row.event)]
    for row in rows:
        row.event = erased.veiled(program, row.event or "")
    rescoring.touch(connection, program, rows, time.time())
    veil_in_revisions(connection, program, keys, "event", name.marks)


def veil_in_revisions(
    connection: Connection, program: Program, keys: list[int], field: str, gives_away: Callable[[str], bool]
) -> None:
    for revision in _revisions(connection, keys):
        if (label := revision["content"].get(field)) and gives_away(label):
            content = revision["content"] | {field: erased.veiled(program, label)}
            connection.execute(revisions.update().filter_by(id=revision["id"]).values(content=content))


def _revisions(connection: Connection, keys: list[int]) -> list[Row]:
    """Of what is these observers' now, or was then."""
    theirs = revisions.c.observation_key.in_(sa.select(_c.key).where(_c.observer_key.in_(keys)))
    return fetch(connection, revisions.select().where(revisions.c.observer_key.in_(keys) | theirs))


def _renamed(
    connection: Connection, program: Program, name: Name, keys: list[int], table: sa.Table, edited: sa.Select
) -> list[Row]:
    c = table.c
    query = sa.select(c.key, c.id, c.observer_key).where(c.observer_key.in_(keys) | c.key.in_(edited))
    imported: sa.ColumnElement[bool] = c.import_id.is_not(None)
    if table is observations:  # a record that was added later is also named after its list
        own = checklists.c
        imported |= sa.exists().where(own.key == c.checklist_key, own.import_id.is_not(None))
    return [
        {"key": key, "old": id, "id": erased.veiled(program, id)}
        for key, id, observer_key, from_file in connection.execute(query.add_columns(imported))
        if not id.startswith("erased-")
        and ((from_file and erased.MADE.fullmatch(id)) or (observer_key in keys and name.marks(id)))
    ]
