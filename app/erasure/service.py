"""Erasing a person. Their observations stay, under a name that leads to nobody."""

import secrets
import time

import structlog
from sqlalchemy import Connection

from app.common.problems import NotFound
from app.core.access import actions
from app.core.observers import roster
from app.core.observers.names import Name
from app.core.programs import service as programs
from app.erasure import mentions, own, sites
from app.erasure.schemas import Mention
from app.exchange.forms import erasure as forms
from app.kinds.checklists import service as checklists
from app.storage.database import Database
from app.storage.tables.observers import observers
from app.storage.tables.programs import Program

log = structlog.get_logger()


def left(connection: Connection, program: Program, id: str) -> list[Mention]:
    """Where the name will still be, or still is, after an erasure."""
    name = Name.of(connection, program, id)
    return mentions.left(connection, program, name, own.people(connection, program, name))


def erase(database: Database, program_id: int, id: str, again: bool = False) -> None:
    """In one transaction, so that nobody is left half erased. `again` also takes one erased before."""
    with database.write() as connection:
        program = programs.lock(connection, program_id)
        try:
            key = roster.find(connection, program, id).key
        except NotFound:
            if not (again and forms.erased_at(connection, program, [id])):
                raise
            key = None
        name = Name.of(connection, program, id)
        people = own.people(connection, program, name)
        mentions.hide(connection, program, name)
        own.rename(connection, program, name, people)
        own.rename_events(connection, program, name, people)
        sites.erase(connection, program, name, people)
        if key is not None:
            _erase_observer(connection, program, id, key)
        actions.record(connection, program.name, "observer erased")
    if database.path:
        empty_log(database)


def _erase_observer(connection: Connection, program: Program, id: str, key: int) -> None:
    own.erase(connection, program, key)
    checklists.erase(connection, program, key)
    forms.erase(connection, program, id, time.time())
    nobody = {"id": f"erased-{secrets.token_hex(12)}", "characteristics": {}, "described": {}, "erased": True}
    no_profile = {"profile": None, "profile_version": None, "revision": observers.c.revision + 1, "due": True}
    connection.execute(observers.update().where(observers.c.key == key).values(nobody | no_profile))


def empty_log(database: Database) -> None:
    """SQLite's write-ahead log still holds the pages as they were."""
    with database.read() as connection:
        for _ in range(3):
            if not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                return
            time.sleep(0.2)
    log.warning("a long read keeps erased data in the write-ahead log until the log is next written over")
