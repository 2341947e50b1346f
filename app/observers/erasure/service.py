"""Erasing a person. Their observations stay, under a name that leads to nobody."""

import secrets
import time

import sqlalchemy as sa
import structlog
from sqlalchemy import Connection

from app.access import actions
from app.checklists import service as checklists
from app.database import Database, fetch
from app.intake.forms import erasure as forms
from app.intake.imports import service as imports
from app.observations import store
from app.observations.tables import observations, revisions
from app.observers import service
from app.observers.tables import observers
from app.programs import service as programs
from app.programs.service import Program
from app.reviews.tables import reviews

PERSONAL = dict.fromkeys(("latitude", "longitude", "photo_url"))

log = structlog.get_logger()


def erase(database: Database, program_id: int, id: str, key_id: int) -> None:
    """In one transaction, so that nobody is left half erased."""
    with database.write() as connection:
        program = programs.lock(connection, program_id)
        key = service.find(connection, program, id)["key"]
        _erase_observations(connection, program, key)
        checklists.erase(connection, program, key)
        forms.erase(connection, program, id, time.time())
        imports.erase_rows(connection, program)
        nobody = {"id": f"erased-{secrets.token_hex(12)}", "characteristics": {}, "erased": True}
        no_profile = {"profile": None, "profile_version": None, "revision": observers.c.revision + 1}
        connection.execute(observers.update().where(observers.c.key == key).values(nobody | no_profile))
        actions.record(connection, key_id, program.name, "observer erased")
    if database.path:
        _empty_log(database)


def _erase_observations(connection: Connection, program: Program, observer_key: int) -> None:
    """Also the revisions of any that were theirs until an edit gave them to someone else."""
    theirs = sa.select(observations.c.key).where(observations.c.observer_key == observer_key)
    rows = [row | PERSONAL for row in store.load(connection, connection.scalars(theirs).all())]
    store.change(connection, program, rows, list(PERSONAL))
    connection.execute(reviews.update().where(reviews.c.observation_key.in_(theirs)).values(note=None))
    once_theirs = (revisions.c.observer_key == observer_key) | revisions.c.observation_key.in_(theirs)
    for revision in fetch(connection, revisions.select().where(once_theirs)):
        this = revisions.update().where(revisions.c.id == revision["id"])
        connection.execute(this.values(content=revision["content"] | PERSONAL))


def _empty_log(database: Database) -> None:
    """SQLite's write-ahead log still holds the pages as they were."""
    with database.read() as connection:
        for _ in range(3):
            if not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                return
            time.sleep(0.2)
    log.warning("a long read keeps erased data in the write-ahead log until the log is next written over")
