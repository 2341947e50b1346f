"""Profiles: what the active model makes of each observer's record.

They are stored beside the observer, not in the model. So a verdict counts at once and on every replica,
and a saved model holds nothing of any one person.
"""

import time
from collections.abc import Collection, Sequence

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from app.database import Database, Row, among, fetch, fetch_among, update_many
from app.inference.common import Floats
from app.kinds import kind_of
from app.observers.tables import observers
from app.prepared import Prepared
from app.programs import service as programs
from app.programs.service import Program
from app.training import versions

LOCK_SECONDS = 0.04  # about the longest that a refresh holds the program's lock

_BY_KEY = Prepared(observers.select().where(among(observers.c.key)))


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
    update_many(connection, observers, [{"key": key, "stale": True} for key in keys], ["stale"])


def refresh(database: Database, program_id: int) -> None:
    """Make every profile that is due now, so that later scoring need not."""
    with database.read() as connection:
        version = programs.get(connection, program_id).active_version
        outdated = observers.c.stale | observers.c.profile_version.is_distinct_from(version)
        due = fetch(
            connection, sa.select(observers.c.key).where(observers.c.program_id == program_id, outdated)
        )
    size = 5
    while due:
        with database.write() as connection:
            program, began = programs.lock(connection, program_id), time.monotonic()
            bring_up_to_date(connection, program, [row["key"] for row in due[-size:]])
            took = time.monotonic() - began  # without the commit, which costs the same for any size
        del due[-size:]
        # One profile takes from microseconds to tenths of a second, with the kind and the record.
        size = size * 2 if took < LOCK_SECONDS / 2 else max(size // 2, 1)
        database.give_way()
