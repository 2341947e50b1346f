"""Finding stored observations, and adding new ones."""

import random
from collections.abc import Collection, Sequence

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.problems import NotFound
from app.core.access.apps import App, reaches
from app.core.kind.protocol import Score
from app.core.kind.submissions import History
from app.core.observations import answers, early, flags
from app.core.observers import profiles
from app.core.programs import changes
from app.core.programs import service as programs
from app.storage.database import among, fetch_as, insert_many, to_json
from app.storage.prepared import Prepared
from app.storage.tables.observations import KEY_BITS, WHOLE, Observation, observations
from app.storage.tables.programs import Program

_BY_ID = Prepared(
    WHOLE.where(observations.c.program_id == sa.bindparam("program_id"), among(observations.c.id))
)
_BY_KEY = Prepared(WHOLE.where(among(observations.c.key)))


def load(connection: Connection, keys: Collection[int]) -> list[Observation]:
    """Those that exist, in this order."""
    found = {row.key: row for row in fetch_as(Observation, connection, _BY_KEY, among=keys)}
    return [found[key] for key in keys if key in found]


def find_all(connection: Connection, program: Program, ids: Collection[str]) -> dict[str, Observation]:
    """Those of the ids that are stored, withdrawn or not."""
    return {
        row.id: row for row in fetch_as(Observation, connection, _BY_ID, among=ids, program_id=program.id)
    }


def find(connection: Connection, program: Program, id: str, app: App | None = None) -> Observation:
    row = find_all(connection, program, [id]).get(id)
    if row is None or not reaches(app, row):
        raise NotFound(f"There is no observation {id!r}.")
    return row


def new_id(now: float) -> str:
    """Starts with the time, so that the index of ids grows at one end."""
    return f"{int(now * 1000):012x}{random.getrandbits(64):016x}"


def add(
    connection: Connection,
    program: Program,
    rows: Sequence[Observation],
    scored: Sequence[Score],
    history: History | None,
    dry_run: bool = False,
) -> list[str]:
    """Flag and store new observations, and give their answers as JSON. Needs the program's lock.

    A row that is context for stored ones comes with `touched` set to 0.
    """
    from_file = history if history and (history.import_id or dry_run) else None
    numbers = (
        range(-len(rows), 0)
        if dry_run
        else programs.advance(connection, program, len(rows), 0 if from_file else len(rows))
    )
    for row, number in zip(rows, numbers, strict=True):
        row.program_id, row.history = program.id, history is not None and not history.queue
        row.import_id = (
            (from_file.import_id or 0) if from_file else None
        )  # a scored file has no stored rivals
        row.key = (row.key or number) if dry_run else program.id << KEY_BITS | number
        row.touched = None if row.touched is None else number
    withdrawn = {} if history or dry_run else early.apply(connection, program, rows)
    flags.enter(program, rows, from_file.before if from_file else program.arrivals)
    said = flags.assess(program, rows, scored)
    flags.decide(connection, program, rows)
    texts = [to_json(flags.shown(program, answer, row)) for answer, row in zip(said, rows, strict=True)]
    if dry_run:
        return texts
    insert_many(connection, observations, rows)
    answers.add(connection, rows, texts)
    for row in (row for row in rows if row.id in withdrawn) if withdrawn else ():
        early.note(connection, [row], withdrawn[row.id])
        profiles.touch(connection, [row.observer_key])  # which may have taken it in while it was scored
    if from_file:
        programs.touch(connection, program)
    if not history:
        changes.record(
            connection, "observation.flagged", [row for row in rows if row.flagged], rows[0].received_at
        )
    return texts
