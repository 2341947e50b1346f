"""Finding stored checklists and their records, withdrawn or not."""

from collections.abc import Collection

import sqlalchemy as sa
from sqlalchemy import Connection

from app.storage.database import among, fetch_as
from app.storage.prepared import Prepared
from app.storage.tables.checklists import ListRow, checklists
from app.storage.tables.observations import WHOLE, Observation, observations
from app.storage.tables.programs import Program

_c = checklists.c
# All that a model reads of a list: the first fields of `ListRow`.
BRIEF = sa.select(*(column for column in _c if column.name not in ("digests", "answer")))

_BY_KEY = Prepared(BRIEF.where(among(_c.key)))
_BY_ID = Prepared(checklists.select().where(_c.program_id == sa.bindparam("program_id"), among(_c.id)))
_RECORDS = Prepared(WHOLE.where(among(observations.c.checklist_key)).order_by(observations.c.key))


def find_all(connection: Connection, program: Program, ids: Collection[str]) -> dict[str, ListRow]:
    return {row.id: row for row in fetch_as(ListRow, connection, _BY_ID, among=ids, program_id=program.id)}


def whole(connection: Connection, key: int | None) -> ListRow:
    """Unlike `lists`, with all that is needed to store it again."""
    return fetch_as(ListRow, connection, checklists.select().filter_by(key=key))[0]


def lists(connection: Connection, keys: Collection[int | None]) -> list[ListRow]:
    return fetch_as(ListRow, connection, _BY_KEY, among=keys)


def records(connection: Connection, list_keys: Collection[int | None]) -> list[Observation]:
    """Oldest first."""
    return fetch_as(Observation, connection, _RECORDS, among=list_keys)
