"""Withdrawals that arrive before what they withdraw, as they may from a phone that was offline."""

from collections.abc import Sequence

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common import limits
from app.common.problems import NotFound
from app.core.access.service import Key
from app.storage.database import Row, among, fetch
from app.storage.prepared import Prepared
from app.storage.tables.checklists import ListRow
from app.storage.tables.observations import Observation, early_withdrawals, withdrawals
from app.storage.tables.programs import Program

_SECONDS = limits.EARLY_WITHDRAWAL_DAYS * 86_400
_c = early_withdrawals.c
_WAITING = Prepared(
    sa.select(*_c["digest", "key_id", "created_at"]).where(
        among(_c.digest), _c.created_at > sa.bindparam("since")
    )
)


def keep(
    connection: Connection, program: Program, of: type[Observation | ListRow], id: str, key: Key, now: float
) -> NotFound:
    """Needs the program's lock. Gives the answer, for the caller to raise once this is committed.

    It is the same whether or not another app has sent that id.
    """
    app_id = key.app.id if key.app else None
    digest, theirs = _digest(program, of, app_id, id), (_c.program_id == program.id) & (_c.app_id == app_id)
    connection.execute(early_withdrawals.delete().filter_by(digest=digest))
    new = {"program_id": program.id, "app_id": app_id, "digest": digest, "key_id": key.id, "created_at": now}
    connection.execute(early_withdrawals.insert(), new)
    surplus = sa.select(_c.id).where(theirs).order_by(_c.id.desc()).offset(limits.EARLY_WITHDRAWALS).limit(1)
    connection.execute(early_withdrawals.delete().where(theirs, _c.id <= surplus.scalar_subquery()))
    return NotFound(
        f"There is no {'checklist' if of is ListRow else 'observation'} {id!r}. "
        f"If you send it within {limits.EARLY_WITHDRAWAL_DAYS} days, it will be withdrawn."
    )


def apply(
    connection: Connection, program: Program, rows: Sequence[Observation] | Sequence[ListRow]
) -> dict[str, Row]:
    """Mark the new rows that their app has withdrawn already. Gives those withdrawals, by the rows' ids."""
    by_digest = {_digest(program, type(row), row.app_id, row.id): row for row in rows}
    found = {}
    for one in fetch(connection, _WAITING, among=by_digest, since=rows[0].received_at - _SECONDS):
        connection.execute(early_withdrawals.delete().filter_by(digest=one["digest"]))
        row = by_digest[one.pop("digest")]
        row.withdrawn, found[row.id] = True, one
    return found


def note(connection: Connection, rows: Sequence[Observation], withdrawal: Row) -> None:
    """Put one of them in the history of these rows, now that they are stored."""
    for row in rows:
        connection.execute(withdrawals.insert(), withdrawal | {"observation_key": row.key})


def _digest(program: Program, of: type, app_id: int | None, id: str) -> str:
    return program.hashed(f"{program.id} {of is ListRow:d} {app_id} {id}", 12, b"early")
