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
from app.inference.common import Floats
from app.storage.database import Database, Row, among, fetch_as, update_many
from app.storage.prepared import Prepared
from app.storage.tables.observers import Observer, observers
from app.storage.tables.programs import Program

MADE_AT_ONCE = 200

_c = observers.c
_BY_KEY = Prepared(observers.select().where(among(_c.key)))
_TOUCH = observers.update().where(among(_c.key)).values(revision=_c.revision + 1)
# Built once: building one takes longer than running it.
_TOUCHES = {
    (stale, due): _TOUCH.values(stale=_c.stale | stale, due=_c.due | due)
    for stale in (False, True)
    for due in (False, True)
}
_UNCHANGED = observers.update().where(_c.key == sa.bindparam("whose"), _c.revision == sa.bindparam("made_at"))


def load(connection: Connection, keys: Collection[int]) -> list[Observer]:
    return fetch_as(Observer, connection, _BY_KEY, among=keys)


def touch(connection: Connection, keys: Collection[int], stale: bool = True, due: bool = True) -> None:
    """Say that these observers' records have changed. See `Observer` for the two marks."""
    if keys:
        connection.execute(_TOUCHES[stale, due], {"among": list(keys)})


def of(
    connection: Connection,
    program: Program,
    people: Sequence[Observer],
    *,
    store: bool = False,
    fresh: bool = True,
) -> Floats:
    """A row for each of these observers. `store` needs the program's lock.

    Without `fresh`, a stale profile will do: an import would otherwise read each record again and again.
    """
    due = [one for one in people if one.profile_version != program.active_version or (fresh and one.stale)]
    if due:
        for one, profile in zip(
            due, _made(connection, program, versions.active(connection, program), due), strict=True
        ):
            one.profile, one.profile_version, one.stale = profile, program.active_version, False
        if store:
            update_many(connection, observers, due, ["profile", "profile_version", "stale"])
    numbers = np.frombuffer(b"".join([one.profile or b"" for one in people]), "<f8")
    return numbers.reshape(len(people), len(numbers) // len(people))


def refresh(database: Database, program_id: int, keys: Collection[int] | None = None) -> None:
    """Make these observers' profiles, or everyone's, if out of date, so that later scoring need not."""
    with database.read() as connection:
        program = programs.get(connection, program_id)
        model = versions.active(connection, program)
    which = _c.stale | _c.profile_version.is_distinct_from(program.active_version)
    if keys is not None:
        which &= among(_c.key, keys)
    keep(database, program_id, program.active_version, make(database, program, model, which))


def no_longer_due(connection: Connection, people: Sequence[Observer]) -> None:
    """But for those whose record has changed since they were read."""
    connection.execute(
        _UNCHANGED.values(due=False), [{"whose": one.key, "made_at": one.revision} for one in people]
    )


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
            made = _made(connection, program, model, people) if people else []
        yield [
            {"whose": observer.key, "made_at": observer.revision, "profile": profile}
            for observer, profile in zip(people, made, strict=True)
        ]


def keep(database: Database, program_id: int, version: int, parts: Iterable[list[Row]]) -> None:
    """Store what `make` gave, but for observers whose record has changed since."""
    for part in filter(None, parts):
        with database.write() as connection:
            if programs.lock(connection, program_id).active_version != version:
                return
            connection.execute(_UNCHANGED.values(profile_version=version, stale=False), part)
        database.give_way()


def _made(connection: Connection, program: Program, model: Model, people: Sequence[Observer]) -> list[bytes]:
    return [
        row.tobytes() for row in kind_of(program).profiles(connection, program, model, people).astype("<f8")
    ]
