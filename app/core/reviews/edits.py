"""Editing observations."""

from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sa
from pydantic import BaseModel
from sqlalchemy import Connection

from app.common.problems import Conflict, validated
from app.core.access.apps import App
from app.core.kind.protocol import kind_of
from app.core.kind.revisions import Seen, Stale, digest
from app.core.observations import rescoring, store
from app.core.observers import erased
from app.core.programs import changes
from app.core.programs import service as programs
from app.core.reviews import confirmations
from app.core.reviews import service as reviews
from app.storage.database import Row, among, fetch
from app.storage.tables.observations import Observation, revisions
from app.storage.tables.observers import observers
from app.storage.tables.programs import Program
from app.storage.tables.reviews import edits_seen
from app.storage.tables.reviews import reviews as review_table


class _Edit(BaseModel):
    revision: Seen | None


def edit(
    connection: Connection, program_id: int, id: str, body: Row, now: float, app: App | None = None
) -> None:
    program = programs.lock(connection, program_id)
    row = store.find(connection, program, id, app)
    seen = validated(_Edit, revision=body.get("revision")).revision
    mark = None if seen is None else digest(program, body)
    if seen is not None and seen != row.revision:
        if connection.scalar(sa.select(revisions.c.id).filter_by(observation_key=row.key, digest=mark)):
            return
        raise Stale(f"observation {id!r}", seen, row.revision)
    if row.withdrawn:
        raise Conflict(f"Observation {id!r} was withdrawn.")
    erased.refuse_if_personal(connection, row, body)
    fields = {name: value for name, value in body.items() if name != "revision"}
    revise(
        connection, program, [(row, kind_of(program).edit(connection, program, row, fields, app))], now, mark
    )


def revise(
    connection: Connection,
    program: Program,
    edits: Sequence[tuple[Observation, Observation]],
    now: float,
    mark: str | None = None,
    import_id: int | None = None,
) -> None:
    """Replace each observation by its edited copy, keeping what it held. A new claim needs a new verdict."""
    rows, reopened = [], []
    for old, row in edits:
        if row == old:
            continue
        content = {name: getattr(old, name) for name in rescoring.SUBMITTED}
        held = {"observation_key": old.key, "observer_key": old.observer_key, "content": content}
        connection.execute(
            revisions.insert().values(**held, replaced_at=now, digest=mark, import_id=import_id)
        )
        if row.observed_at not in (None, old.observed_at):
            row.received_at = now  # a time is in the future only if it was when it arrived
        if (row.value, row.qualifier, row.species) != (old.value, old.qualifier, old.species):
            row.edited = True
            confirmations.end(connection, row, now)
            if import_id is None:  # a file's correction may be anyone's
                note_correction(old, row)
            connection.execute(edits_seen.delete().filter_by(observation_key=row.key))
            if reviews.end(connection, review_table.c.observation_key == row.key, "edited", now):
                reopened.append(row)
        rows.append(row)
    reviews.put_in_force(connection, reopened, reopen=True)
    rescoring.touch(connection, program, rows, now)
    changes.record(connection, "observation.reopened", reopened, now)


def earlier(connection: Connection, rows: Sequence[Observation]) -> dict[int, list[Observation]]:
    """By key, each as it was before each of its edits."""
    edited = {row.key: row for row in rows if row.revision > 1}
    query = sa.select(revisions.c.observation_key, revisions.c.content, observers.c.id).join_from(
        revisions, observers
    )
    found: dict[int, list[Observation]] = {row.key: [] for row in rows}
    for one in fetch(connection, query.where(among(revisions.c.observation_key)), among=edited):
        row = edited[one["observation_key"]]
        found[row.key].append(replace(row, observer=one["id"], **one["content"]))
    return found


def note_correction(old: Observation, row: Observation) -> None:
    """Keep on `row` what its observer first said, unless they went back to that. Bounds teach nothing."""
    if row.species is not None:
        first = old.first_species or old.species
        row.first_species = None if first == row.species else first
    elif old.qualifier or row.qualifier:
        row.first_value = None
    else:
        value = old.value if old.first_value is None else old.first_value
        row.first_value = None if value == row.value else value
