"""Sending an import's doubtful rows to the reviewers."""

import time
from dataclasses import replace

import sqlalchemy as sa

from app.core.observations import rescoring, store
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
    waiting = sa.select(_c.key).where(
        _c.import_id == import_id, _c.history, _c.verdict.is_(None), ~_c.withdrawn
    )
    for keys in in_parts(database, waiting):
        with database.read() as connection:
            rows = store.load(connection, keys)
            doubted = {row.key for row in rows if row.doubt}  # by whichever model scored them last
            rescoring.score_afresh(connection, programs.get(connection, program_id), rows)
        with database.write() as connection:
            program = programs.lock(connection, program_id)
            rows = store.load(connection, doubted | {row.key for row in rows if row.doubt})
            rescoring.touch(connection, program, [replace(row, history=False) for row in rows], time.time())
    with database.read() as connection:
        return Queued(queued=max(connection.execute(in_queue).scalar_one() - before, 0))
