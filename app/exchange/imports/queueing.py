"""An import's doubtful rows: counting them, and sending them to the reviewers."""

import time
from collections.abc import Callable

import sqlalchemy as sa

from app.core.observations import flags, rescoring, store
from app.core.observations.horizon import Horizon
from app.core.observers import profiles
from app.core.programs import service as programs
from app.exchange.imports import service
from app.exchange.imports.schemas import Queued
from app.storage.database import Database
from app.storage.paging import in_parts
from app.storage.tables.observations import QUEUED, observations

_c = observations.c


def queue(database: Database, program_id: int, import_id: int) -> Queued:
    """Put before the reviewers those of its rows that the active model doubts, and that have no verdict."""
    in_queue = sa.select(sa.func.count()).where(
        _c.program_id == program_id, QUEUED, _c.import_id == import_id
    )
    with database.write() as connection:
        report = service.get(connection, programs.lock(connection, program_id), import_id)
        service.save(connection, report.model_copy(update={"queued": True}))
        before = connection.execute(in_queue).scalar_one()
    profiles.refresh(database, program_id)
    for keys in in_parts(database, sa.select(_c.key).where(_c.import_id == import_id, _c.history)):
        with database.read() as connection:  # without the lock, since few will need their new score stored
            rows = [row for row in store.load(connection, keys) if not (row.verdict or row.withdrawn)]
            rescoring.score_afresh(connection, programs.get(connection, program_id), rows)
            doubted = {row.key for row in rows if row.doubt}
        with database.write() as connection:
            program, rows = programs.lock(connection, program_id), store.load(connection, keys)
            for row in rows:
                row.history = False
                row.audit = not row.verdict and flags.is_audit(program, row)
            rescoring.move(connection, program, rows, time.time(), doubted)
    with database.read() as connection:
        return Queued(queued=max(connection.execute(in_queue).scalar_one() - before, 0))


def count_doubts(
    database: Database, program_id: int, import_id: int, seen: Callable[[int], None]
) -> tuple[int, int]:
    """How many of its open rows look wrong to the active model, and how many are worth a review."""
    suspect = doubtful = done = 0
    open_ones = sa.select(_c.key).where(_c.import_id == import_id, _c.verdict.is_(None), ~_c.withdrawn)
    with database.read() as connection:
        horizon = Horizon.of(connection, programs.get(connection, program_id))
    for keys in in_parts(database, open_ones):
        with database.read() as connection:
            program, rows = programs.get(connection, program_id), store.load(connection, keys)
            old = [row for row in rows if horizon.is_outdated(row, program)]
            stored = {row.key for row in old if row.doubt}
            rescoring.score_afresh(connection, program, old)
        # No change reaches these by itself, yet the queue and the reports go by the doubts that are stored.
        if due := [row.key for row in old if row.doubt or row.key in stored]:
            with database.write() as connection:
                program = programs.lock(connection, program_id)
                rescoring.rescore(connection, program, store.load(connection, due), time.time())
        suspect += sum(map(flags.is_suspect, rows))
        doubtful += sum(row.flag_reason not in (None, "audit") for row in rows)
        seen(done := done + len(keys))
    return suspect, doubtful
