"""What a session has lately done to the queue, so that Undo takes back its own verdicts and nobody else's.

A step is a list of pairs: an observation's key, and the id of the review that it was given (None for a skip).
"""

from collections.abc import Sequence

import sqlalchemy as sa
from sqlalchemy import Connection

from app.database import Row
from app.observations import service as observations
from app.observations.tables import KEY_BITS
from app.problems import Conflict
from app.programs import service as programs
from app.reviews import service as reviews
from app.sessions.service import Session
from app.sessions.tables import sessions

KEPT = 20

Step = list[tuple[int, int | None]]


def remember(connection: Connection, session: Session, rows: Sequence[Row], skipped: bool = False) -> None:
    step = [(row["key"], None if skipped else row["review_id"]) for row in rows]
    _save(connection, session, [*_load(connection, session), step][-KEPT:])


def can_undo(connection: Connection, session: Session, program_id: int) -> bool:
    return _latest(_load(connection, session), program_id) is not None


def undo(connection: Connection, session: Session, program_id: int, now: float) -> list[Row]:
    """Take back the latest step. Gives its observations, less those whose verdict has changed since."""
    programs.lock(connection, program_id)
    steps = _load(connection, session)
    place = _latest(steps, program_id)
    if place is None:
        raise Conflict("There is nothing to undo.")
    given = dict(steps.pop(place))
    _save(connection, session, steps)
    rows = [
        row for row in observations.named(connection, list(given)) if row["review_id"] == given[row["key"]]
    ]
    for row in rows:
        if row["review_id"]:
            reviews.undo(connection, program_id, row["id"], now)
    return rows


def _latest(steps: list[Step], program_id: int) -> int | None:
    return max((n for n, step in enumerate(steps) if step[0][0] >> KEY_BITS == program_id), default=None)


def _load(connection: Connection, session: Session) -> list[Step]:
    return connection.scalar(sa.select(sessions.c.steps).where(sessions.c.digest == session.digest)) or []


def _save(connection: Connection, session: Session, steps: list[Step]) -> None:
    connection.execute(sessions.update().where(sessions.c.digest == session.digest).values(steps=steps))
