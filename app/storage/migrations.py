"""Bringing a database to this release's format, safely when several processes start together."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock
from sqlalchemy import Connection

from app.common.problems import Refusal
from app.storage.database import Database

# The wheel carries the top-level folder within the package, where no other project's can clash with it.
_PACKAGED = Path(__file__).parents[1] / "_migrations"
FOLDER = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[2] / "migrations"
# Each revision's file is named `REVISION_words.py`, and they sort in order.
REVISIONS = sorted(path.name.partition("_")[0] for path in (FOLDER / "versions").glob("[0-9]*.py"))


def migrate(database: Database, then: Callable[[Connection], None]) -> None:
    """If its format changes, `then` runs in the same transaction."""
    try:
        with _file_lock(database):
            if _is_current(database):
                return
            with database.write() as connection:
                if not database.path:
                    connection.execute(sa.text("SET LOCAL lock_timeout = 0"))
                    connection.execute(
                        sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext("fieldcheck format")))
                    )
                upgrade(connection)
                then(connection)
    except OSError as error:
        raise Refusal(f"The database {database} cannot be opened: {error.strerror}.") from None
    except sa.exc.DatabaseError as error:
        raise Refusal(f"The database {database} cannot be opened: {error.orig}") from None


def upgrade(connection: Connection, revision: str = "head") -> None:
    # Alembic is slow to import, and most starts do not need it.
    from alembic import command, config

    configuration = config.Config(attributes={"connection": connection})
    configuration.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
    command.upgrade(configuration, revision)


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
