"""Handing out the queue, so that two reviewers do not look at the same item."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa
from sqlalchemy import Connection

from app.core.observations import store
from app.core.programs import service as programs
from app.storage.tables.access import keys as key_table
from app.storage.tables.observations import QUEUED, Observation, observations
from app.storage.tables.reviews import claims, edits_seen

CLAIM_SECONDS = 10 * 60
SKIP_SECONDS = 12 * 60 * 60


@dataclass(frozen=True)
class Holder:
    """One person. Several may share a key."""

    program_id: int
    key_id: int
    person: str

    def __str__(self) -> str:
        return f"{self.program_id}/{self.person}"


def take(
    connection: Connection, holder: Holder, now: float, count: int = 1, skip: Sequence[str] = ()
) -> list[Observation]:
    """The holder's next items: those that they hold already, then the most valuable that nobody holds."""
    program = programs.lock(connection, holder.program_id)
    _expire(connection, holder.program_id, now)
    skipped = [row.key for row in store.find_all(connection, program, skip).values()]
    _set(connection, holder, skipped, now + SKIP_SECONDS, skipped=True)

    mine, best_first = claims.c.holder == str(holder), (observations.c.rank.desc(), observations.c.key.desc())
    held = sa.select(claims.c.observation_key).join(observations).where(mine, ~claims.c.skipped, QUEUED)
    keys = list(connection.scalars(held.order_by(*best_first).limit(count)))
    taken = sa.exists().where(claims.c.observation_key == observations.c.key, mine | ~claims.c.skipped)
    free = sa.select(observations.c.key).where(observations.c.program_id == program.id, QUEUED, ~taken)
    keys += connection.scalars(free.order_by(*best_first).limit(count - len(keys)))
    release(connection, holder)
    _set(connection, holder, keys, now + CLAIM_SECONDS)
    rows = store.load(connection, keys)
    for seen in ({"observation_key": row.key, "key_id": holder.key_id} for row in rows if row.edited):
        connection.execute(edits_seen.delete().filter_by(**seen))
        connection.execute(edits_seen.insert().values(seen))
    return rows


def take_again(connection: Connection, holder: Holder, key: int, now: float) -> bool:
    """Claim this very item after an undo, unless someone else holds it. Its skip ends either way."""
    programs.lock(connection, holder.program_id)
    _expire(connection, holder.program_id, now)
    connection.execute(claims.delete().filter_by(holder=str(holder), observation_key=key))
    if connection.execute(claims.select().filter_by(observation_key=key, skipped=False)).first():
        return False
    _set(connection, holder, [key], now + CLAIM_SECONDS)
    return True


def release(connection: Connection, holder: Holder) -> None:
    connection.execute(claims.delete().filter_by(holder=str(holder), skipped=False))


def _expire(connection: Connection, program_id: int, now: float) -> None:
    revoked = claims.c.key_id.in_(sa.select(key_table.c.id).where(key_table.c.revoked_at.is_not(None)))
    ours = claims.c.holder.startswith(f"{program_id}/")
    connection.execute(claims.delete().where(ours, (claims.c.until < now) | revoked))


def _set(
    connection: Connection, holder: Holder, keys: Sequence[int], until: float, skipped: bool = False
) -> None:
    if keys:
        connection.execute(
            claims.delete().where(claims.c.holder == str(holder), claims.c.observation_key.in_(keys))
        )
        claim = {"holder": str(holder), "key_id": holder.key_id, "skipped": skipped, "until": until}
        connection.execute(claims.insert(), [claim | {"observation_key": key} for key in keys])
