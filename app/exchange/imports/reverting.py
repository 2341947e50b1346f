"""Taking back what an import changed in observations that were stored before it."""

from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sa
from sqlalchemy import Connection

from app.core.kind.protocol import kind_of
from app.core.observations import deleting, rescoring, store
from app.core.reviews import confirmations
from app.core.reviews import service as reviews
from app.core.reviews.edits import note_correction
from app.storage.database import Row, fetch
from app.storage.tables.observations import Observation, observations, revisions
from app.storage.tables.programs import Program
from app.storage.tables.reviews import reviews as review_table

_c, _review = revisions.c, review_table.c


def revert(connection: Connection, program: Program, import_id: int, keys: Sequence[int], now: float) -> None:
    """What was edited or reviewed since stays as it is, but no longer has the import's revision behind it."""
    rows = {row.key: row for row in store.load(connection, keys)}
    restored, later = {}, {}
    newest_first = revisions.select().where(_c.observation_key.in_(keys)).order_by(_c.id.desc())
    for one in fetch(connection, newest_first):
        key, before = one["observation_key"], {name: one[name] for name in ("content", "observer_key")}
        if one["import_id"] != import_id:
            later[key] = one["id"]
        elif key in later:
            connection.execute(revisions.update().filter_by(id=later[key]).values(**before))
        elif _is_reviewed_since(connection, rows[key], one["replaced_at"]):
            later[key] = one["id"]
            connection.execute(revisions.update().filter_by(id=one["id"]).values(import_id=None))
        else:
            restored[key] = _as_before(connection, rows[key], one, now)
    its_own = revisions.delete().where(_c.observation_key.in_(keys), _c.import_id == import_id)
    whose = {
        *connection.scalars(its_own.returning(_c.observer_key)),
        *(row.observer_key for row in rows.values()),
    }
    changed = list(restored.values())
    reviews.put_in_force(connection, changed)
    kind_of(program).take_back(connection, program, import_id, changed)
    rescoring.touch(connection, program, changed, now)
    connection.execute(
        observations.update().where(observations.c.key.in_(restored)).values(source_changed_at=None)
    )
    deleting.forget_orphans(connection, whose)


def _is_reviewed_since(connection: Connection, row: Observation, then: float) -> bool:
    since = sa.exists().where(_review.id == row.review_id, _review.created_at > then)
    return bool(row.review_id and connection.scalar(sa.select(since)))


def _as_before(connection: Connection, row: Observation, revision: Row, now: float) -> Observation:
    """A copy with what the revision holds. The verdict that the edit ended stands again."""
    before = replace(row, **revision["content"], observer_key=revision["observer_key"], reopened=False)
    note_correction(row, before)
    if (before.value, before.species) != (row.value, row.species):
        confirmations.end(connection, before, now)
    ended = review_table.update().filter_by(
        observation_key=row.key, ended="edited", ended_at=revision["replaced_at"]
    )
    connection.execute(ended.values(ended=None, ended_at=None))
    return before
