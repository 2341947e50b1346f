"""Taking back what an import changed in observations that were stored before it."""

from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sa
from sqlalchemy import Connection

from app.core.kind.protocol import kind_of
from app.core.observations import rescoring, store
from app.core.reviews import confirmations
from app.core.reviews import service as reviews
from app.core.reviews.edits import note_correction
from app.storage.database import fetch, update_many
from app.storage.tables.observations import observations, revisions
from app.storage.tables.programs import Program
from app.storage.tables.reviews import reviews as review_table

_c, _review = revisions.c, review_table.c


def revert(connection: Connection, program: Program, import_id: int, keys: Sequence[int], now: float) -> None:
    """What was edited or reviewed since stays as it is, but no longer has the import's revision behind it."""
    rows = {row.key: row for row in store.load(connection, keys)}
    since = sa.exists().where(_review.id == sa.bindparam("id"), _review.created_at > sa.bindparam("then"))
    restored, later = {}, {}
    for one in fetch(
        connection, revisions.select().where(_c.observation_key.in_(keys)).order_by(_c.id.desc())
    ):
        key, before = one["observation_key"], {name: one[name] for name in ("content", "observer_key")}
        if one["import_id"] != import_id:
            later[key] = one["id"]
        elif key in later:
            connection.execute(revisions.update().filter_by(id=later[key]).values(**before))
        elif rows[key].review_id and connection.scalar(
            sa.select(since), {"id": rows[key].review_id, "then": one["replaced_at"]}
        ):
            connection.execute(
                revisions.update().filter_by(id=(later.setdefault(key, one["id"]))).values(import_id=None)
            )
        else:
            restored[key] = replace(
                rows[key], **one["content"], observer_key=one["observer_key"], reopened=False
            )
            note_correction(rows[key], restored[key])
            if (restored[key].value, restored[key].species) != (rows[key].value, rows[key].species):
                confirmations.end(connection, restored[key], now)
            ended = sa.and_(
                _review.observation_key == key,
                _review.ended == "edited",
                _review.ended_at == one["replaced_at"],
            )
            connection.execute(review_table.update().where(ended).values(ended=None, ended_at=None))
    connection.execute(revisions.delete().where(_c.observation_key.in_(keys), _c.import_id == import_id))
    changed = list(restored.values())
    reviews.put_in_force(connection, changed)
    kind_of(program).take_back(connection, program, import_id, changed)
    rescoring.touch(connection, program, changed, now)
    update_many(
        connection,
        observations,
        [{"key": key, "source_changed_at": None} for key in restored],
        ["source_changed_at"],
    )
