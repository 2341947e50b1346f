"""What a session has lately done to the queue, so that Undo takes back one step of its own, and only once."""

import secrets
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.problems import Conflict
from app.core.access.sessions import Session
from app.storage.tables.observations import Observation
from app.storage.tables.sessions import sessions

KEPT = 20


@dataclass(frozen=True)
class Step:
    id: str
    program_id: int
    reviews: list[int]  # the ids of those that it gave
    skipped: int | None  # or an observation's key


def remember(
    connection: Connection,
    session: Session,
    program_id: int,
    reviewed: Sequence[Observation] = (),
    skipped: int | None = None,
) -> None:
    steps = _load(connection, session)
    if reviewed or (skipped and not (steps and steps[-1].skipped == skipped)):
        step = Step(
            secrets.token_hex(6), program_id, [row.review_id for row in reviewed if row.review_id], skipped
        )
        _save(connection, session, [*steps, step][-KEPT:])


def latest(connection: Connection, session: Session, program_id: int) -> Step | None:
    return next(
        (step for step in reversed(_load(connection, session)) if step.program_id == program_id), None
    )


def pop(connection: Connection, session: Session, program_id: int, id: str) -> Step:
    """Needs the program's lock."""
    steps = _load(connection, session)
    for step in steps:
        if (step.id, step.program_id) == (id, program_id):
            _save(connection, session, [other for other in steps if other is not step])
            return step
    raise Conflict("There is nothing to undo: that step has been undone already.")


def _load(connection: Connection, session: Session) -> list[Step]:
    stored = connection.scalar(sa.select(sessions.c.steps).where(sessions.c.digest == session.digest))
    return [Step(**step) for step in stored or []]


def _save(connection: Connection, session: Session, steps: list[Step]) -> None:
    this = sessions.update().where(sessions.c.digest == session.digest)
    connection.execute(this.values(steps=list(map(asdict, steps))))
