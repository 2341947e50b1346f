"""Opening a database for use."""

import time

from sqlalchemy import Connection

from app.core.programs import service as programs
from app.core.training import setup
from app.storage.database import Database
from app.storage.migrations import migrate


def open_database(url: str) -> Database:
    database = Database(url)
    migrate(database, then=_fill)
    return database


def _fill(connection: Connection) -> None:
    """A new database gets the program `rainfall`."""
    if not programs.every(connection):
        setup.put(connection, "rainfall", setup.RAINFALL, time.time())
