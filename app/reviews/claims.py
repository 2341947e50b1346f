"""Handing out the queue, so that two reviewers do not look at the same item."""

from collections.abc import Sequence

import sqlalchemy as sa
from sqlalchemy import Connection

from app.database import Row
from app.observations import service
from app.observations.tables import QUEUED, observations
from app.programs import service as programs
from app.reviews.tables import claims

CLAIM_SECONDS = 10 * 60
SKIP_SECONDS = 12 * 60 * 60


def take(
    connection: Connection, program_id: int, holder: str, now: float, count: int = 1, skip: Sequence[str] = ()
) -> list[Row]:
    """The holder's next items: those that they hold already, then the most valuable that nobody holds."""
    program = programs.lock(connection, program_id)
    mine = _held_by(program_id, holder)
    connection.execute(
        claims.delete().where(claims.c.holder.startswith(f"{program_id}/"), claims.c.until < now)
    )
    skipped = [row["key"] for row in service.find_all(connection, program, skip).values()]
    _set(connection, program_id, holder, skipped, now + SKIP_SECONDS, skipped=True)

    best_first = (observations.c.rank.desc(), observations.c.key.desc())
    held = sa.select(claims.c.observation_key).join(observations).where(mine, ~claims.c.skipped, QUEUED)
    keys = list(connection.scalars(held.order_by(*best_first).limit(count)))
    taken = sa.exists().where(claims.c.observation_key == observations.c.key, mine | ~claims.c.skipped)
    free = sa.select(observations.c.key).where(observations.c.program_id == program_id, QUEUED, ~taken)
    keys += connection.scalars(free.order_by(*best_first).limit(count - len(keys)))
    release(connection, program_id, holder)
    _set(connection, program_id, holder, keys, now + CLAIM_SECONDS)
    return service.named(connection, keys)


def hold(connection: Connection, program_id: int, holder: str, key: int, now: float) -> None:
    """Claim this very item, as after an undo."""
    programs.lock(connection, program_id)
    _set(connection, program_id, holder, [key], now + CLAIM_SECONDS)


def release(connection: Connection, program_id: int, holder: str) -> None:
    connection.execute(claims.delete().where(_held_by(program_id, holder), ~claims.c.skipped))


def _held_by(program_id: int, holder: str) -> sa.ColumnElement[bool]:
    return claims.c.holder == f"{program_id}/{holder}"


def _set(
    connection: Connection,
    program_id: int,
    holder: str,
    keys: Sequence[int],
    until: float,
    skipped: bool = False,
) -> None:
    if keys:
        connection.execute(
            claims.delete().where(_held_by(program_id, holder), claims.c.observation_key.in_(keys))
        )
        claim = {"holder": f"{program_id}/{holder}", "skipped": skipped, "until": until}
        connection.execute(claims.insert(), [claim | {"observation_key": key} for key in keys])
