"""Opening a database for use."""

import time
from contextlib import suppress

from sqlalchemy import Connection

from app.common.problems import Unavailable
from app.core.models import trainings, versions
from app.core.programs import changes
from app.core.programs import service as programs
from app.core.training import setup
from app.storage.database import Database
from app.storage.migrations import migrate


def open_database(url: str) -> Database:
    database = Database(url)
    migrate(database, then=_provide_models)
    with suppress(Unavailable), database.write() as connection:  # a full disk must not stop an export
        changes.skip_ahead(connection, time.time())
    return database


def _provide_models(connection: Connection) -> None:
    """A new database gets the program `rainfall`, and no program keeps a model that a migration barred."""
    if not programs.every(connection):
        setup.put(connection, "rainfall", setup.RAINFALL, time.time())
    for program in programs.every(connection):
        versions.replace_if_unfit(connection, program.id, time.time())
        if program.standing_in:
            programs.update(connection, program, standing_in=True)  # as every activation ends it
            trainings.request(connection, program.id, "upgrade", time.time())
