"""Confirmations: an observer's word that they looked again. One is no verdict, and raises no revision."""

from dataclasses import replace

from sqlalchemy import Connection

from app.common.problems import Conflict
from app.core.access.apps import App
from app.core.kind.revisions import require
from app.core.observations import rescoring, store
from app.core.observations.schemas import Confirmation
from app.core.observers import erased
from app.core.programs import service as programs
from app.storage.database import fetch
from app.storage.tables.observations import Observation
from app.storage.tables.reviews import confirmations

MOST = 20  # notes on one value


def give(
    connection: Connection, program_id: int, id: str, given: Confirmation, now: float, app: App | None
) -> None:
    program = programs.lock(connection, program_id)
    row = store.find(connection, program, id, app)
    # Nothing personal may come back after an erasure.
    note = None if erased.is_erased(connection, row.observer_key) else given.note or None
    earlier = fetch(connection, confirmations.select().filter_by(observation_key=row.key))
    same = [one for one in earlier if note in (None, one["note"])]
    if any(one["given_on"] == given.revision for one in same):
        return
    require(f"observation {id!r}", given.revision, row.revision)
    if row.withdrawn:
        raise Conflict(f"Observation {id!r} was withdrawn.")
    standing = [one for one in earlier if one["ended_at"] is None]
    if repeated := [one for one in same if one in standing]:
        if given.revision is None:
            return
        note = note or repeated[-1]["note"]  # kept again, so that a late repeat of this call is known too
    if len(standing) >= MOST:
        raise Conflict(f"Observation {id!r} has been confirmed {MOST} times, which is the most.")
    new = {"observation_key": row.key, "note": note, "created_at": now, "given_on": row.revision}
    connection.execute(confirmations.insert(), new)
    if not row.confirmed:
        rescoring.touch(connection, program, [replace(row, confirmed=True)], now)


def end(connection: Connection, row: Observation, now: float) -> None:
    """Its value has been edited. The caller stores the row."""
    if row.confirmed:
        row.confirmed = False
        standing = confirmations.update().filter_by(observation_key=row.key, ended_at=None)
        connection.execute(standing.values(ended_at=now))
