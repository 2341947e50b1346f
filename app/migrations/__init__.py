"""Bringing a database to this release's format, safely when several processes start together."""

import time
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock
from sqlalchemy import Connection

from app.database import Database
from app.problems import Refusal
from app.programs import setup
from app.programs.tables import programs

HERE = Path(__file__).parent
# Each revision's file is named `REVISION_words.py`, and they sort in order.
REVISIONS = sorted(path.name.partition("_")[0] for path in (HERE / "versions").glob("[0-9]*.py"))


def open_database(url: str) -> Database:
    """A database that is ready for use. A new one gets the program `rainfall`."""
    database = Database(url)
    try:
        with _file_lock(database):
            if not _is_current(database):
                _migrate(database)
    except OSError as error:
        raise Refusal(f"The database {database} cannot be opened: {error.strerror}.") from None
    except sa.exc.DatabaseError as error:
        raise Refusal(f"The database {database} cannot be opened: {error.orig}") from None
    return database


def _file_lock(database: Database) -> AbstractContextManager:
    """SQLite does not wait for its turn to switch a new file to write-ahead logging."""
    if database.path is None:
        return nullcontext()
    if not database.path.exists():
        database.path.touch(0o600)  # it will hold people's places
    return FileLock(f"{database.path}.lock")


def _is_current(database: Database) -> bool:
    with database.read() as connection:
        if database.path:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        if not sa.inspect(connection).has_table("alembic_version"):
            return False
        revision = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
    if revision is not None and revision not in REVISIONS:
        raise Refusal(
            f"The database {database} was written by a newer release of fieldcheck (format {revision}; "
            f"this release knows up to {REVISIONS[-1]}). Upgrade fieldcheck. Nothing was changed."
        )
    return revision == REVISIONS[-1]


def _migrate(database: Database) -> None:
    with database.write() as connection:
        if not database.path:
            connection.execute(sa.text("SET LOCAL lock_timeout = 0"))
            connection.execute(
                sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext("fieldcheck format")))
            )
        upgrade(connection)
        if connection.execute(programs.select().limit(1)).first() is None:
            setup.put(connection, "rainfall", setup.RAINFALL, time.time())


def upgrade(connection: Connection) -> None:
    # Alembic is slow to import, and most starts do not need it.
    from alembic import command, config

    configuration = config.Config(attributes={"connection": connection})
    configuration.set_main_option("script_location", str(HERE).replace("%", "%%"))
    command.upgrade(configuration, "head")
