"""What undoing an import and undoing a form's history share."""

import time
from collections.abc import Collection

import sqlalchemy as sa
from sqlalchemy import Connection

from app.core.models import trainings
from app.core.observers import profiles
from app.storage.database import among, fetch
from app.storage.tables.checklists import checklists
from app.storage.tables.observations import in_program, observations, revisions
from app.storage.tables.observers import observers
from app.storage.tables.programs import Program


def delete(connection: Connection, keys: Collection[int]) -> set[int]:
    """Delete these observations. Gives the observers whose they were, now or before an edit."""
    earlier = sa.select(revisions.c.observer_key).where(among(revisions.c.observation_key))
    going = observations.delete().where(among(observations.c.key)).returning(observations.c.observer_key)
    return {row["observer_key"] for query in (earlier, going) for row in fetch(connection, query, among=keys)}


def forget_orphans(connection: Connection, keys: set[int]) -> None:
    """These have lost observations. A wrongly mapped column makes observers of whom nothing else is known."""
    unused = [
        ~sa.exists().where(table.c.observer_key == observers.c.key)
        for table in (observations, revisions, checklists)
    ]
    orphans = [one.key for one in profiles.load(connection, keys) if not one.described]
    connection.execute(observers.delete().where(observers.c.key.in_(orphans), *unused))
    profiles.touch(connection, keys)


def retrain(connection: Connection, program: Program, since: float, cause: str) -> int | None:
    """If there has been a training since then, and anything is left to learn from."""
    remains = connection.scalar(sa.select(sa.exists().where(in_program(program.id))))
    if remains and trainings.has_started_since(connection, program, since):
        return trainings.request(connection, program.id, cause, time.time())["id"]
    return None
