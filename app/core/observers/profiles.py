"""Profiles: what the active model makes of each observer's record.

They are stored beside the observer, not in the model. So a verdict counts at once and on every replica,
and a saved model holds nothing of any one person.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from app.core.kind.protocol import Model, kind_of
from app.core.models import versions
from app.core.programs import service as programs
from app.core.programs.service import Program
from app.inference.common import Floats
from app.storage.database import Database, Row, among, fetch_among, update_many
from app.storage.prepared import Prepared
from app.storage.tables.observers import observers

MADE_AT_ONCE = 200

_BY_KEY = Prepared(observers.select().where(among(observers.c.key)))
_MARK = observers.update().where(among(observers.c.key)).values(stale=True, revision=observers.c.revision + 1)
_KEEP = observers.update().where(
    observers.c.key == sa.bindparam("whose"), observers.c.revision == sa.bindparam("made_at")
)


def load(connection: Connection, keys: Collection[int]) -> list[Row]:
    return fetch_among(connection, _BY_KEY, keys)


def of(
    connection: Connection,
    program: Program,
    people: Sequence[Row],
    *,
    store: bool = False,
    fresh: bool = True,
) -> Floats:
    """A row for each of these observers. `store` needs the program's lock.

    Without `fresh`, a stale profile will do: an import would otherwise read each record again and again.
    """
    due = [
        one for one in people if one["profile_version"] != program.active_version or (fresh and one["stale"])
    ]
    if due:
        made = kind_of(program).profiles(connection, program, versions.active(connection, program), due)
        for observer, profile in zip(due, made.astype("<f8"), strict=True):
            observer |= {
                "profile": profile.tobytes(),
                "profile_version": program.active_version,
                "stale": False,
            }
        if store:
            update_many(connection, observers, due, ["profile", "profile_version", "stale"])
    return np.frombuffer(b"".join([one["profile"] for one in people]), "<f8").reshape(len(people), -1)


def bring_up_to_date(connection: Connection, program: Program, keys: Collection[int]) -> None:
    """Needs the program's lock."""
    if people := load(connection, keys):
        of(connection, program, people, store=True)


def mark_stale(connection: Connection, keys: Collection[int]) -> None:
    if keys:
        connection.execute(_MARK, {"among": list(keys)})


def refresh(database: Database, program_id: int) -> None:
    """Make every profile that is due now, so that later scoring need not."""
    with database.read() as connection:
        program = programs.get(connection, program_id)
        model = versions.active(connection, program)
    due = observers.c.stale | observers.c.profile_version.is_distinct_from(program.active_version)
    keep(database, program_id, program.active_version, make(database, program, model, due))


def make(
    database: Database, program: Program, model: Model, which: sa.ColumnElement[bool]
) -> Iterator[list[Row]]:
    """These observers' profiles under any model, a part at a time. It takes no lock."""
    with database.read() as connection:
        query = sa.select(observers.c.key).where(observers.c.program_id == program.id, which)
        keys = connection.scalars(query.order_by(observers.c.key.desc())).all()
    for start in range(0, len(keys), MADE_AT_ONCE):
        with database.read() as connection:
            people = load(connection, keys[start : start + MADE_AT_ONCE])
            made = kind_of(program).profiles(connection, program, model, people) if people else np.empty(0)
        yield [
            {"whose": observer["key"], "made_at": observer["revision"], "profile": profile.tobytes()}
            for observer, profile in zip(people, made.astype("<f8"), strict=True)
        ]


def keep(database: Database, program_id: int, version: int, parts: Iterable[list[Row]]) -> None:
    """Store what `make` gave, but for observers whose record has changed since."""
    for part in filter(None, parts):
        with database.write() as connection:
            if programs.lock(connection, program_id).active_version != version:
                return
            connection.execute(_KEEP.values(profile_version=version, stale=False), part)
        database.give_way()
