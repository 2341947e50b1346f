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
    holder = f"{program.id}/{holder}"
    mine = claims.c.holder == holder
    connection.execute(
        claims.delete().where(claims.c.holder.startswith(f"{program.id}/"), claims.c.until < now)
    )
    skipped = [row["key"] for row in service.find_all(connection, program, skip).values()]
    connection.execute(claims.delete().where(mine, claims.c.observation_key.in_(skipped)))
    _insert(connection, holder, skipped, skipped=True, until=now + SKIP_SECONDS)

    best_first = (observations.c.rank.desc(), observations.c.key.desc())
    held = sa.select(claims.c.observation_key).join(observations).where(mine, ~claims.c.skipped, QUEUED)
    keys = list(connection.scalars(held.order_by(*best_first).limit(count)))
    taken = sa.exists().where(claims.c.observation_key == observations.c.key, mine | ~claims.c.skipped)
    release(connection, holder, keep=keys)
    free = sa.select(observations.c.key).where(observations.c.program_id == program.id, QUEUED, ~taken)
    new = list(connection.scalars(free.order_by(*best_first).limit(count - len(keys))))
    connection.execute(claims.update().where(mine, ~claims.c.skipped).values(until=now + CLAIM_SECONDS))
    _insert(connection, holder, new, skipped=False, until=now + CLAIM_SECONDS)
    return service.named(connection, keys + new)


def release(connection: Connection, holder: str, keep: Sequence[int] = ()) -> None:
    others = claims.c.observation_key.not_in(keep)
    connection.execute(claims.delete().where(claims.c.holder == holder, ~claims.c.skipped, others))


def _insert(connection: Connection, holder: str, keys: Sequence[int], skipped: bool, until: float) -> None:
    if keys:
        rows = [
            {"observation_key": key, "holder": holder, "skipped": skipped, "until": until} for key in keys
        ]
        connection.execute(claims.insert(), rows)
