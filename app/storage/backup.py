"""Copying a SQLite database while it is in use, and putting a copy back. Neither overwrites anything."""

import os
import sqlite3
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

from app.common.problems import Conflict, NotFound, Refusal
from app.storage.database import LOCK_SECONDS, Database

# The files that belong to a database: its log of recent writes, and the worker's.
SUFFIXES = ("", "-wal", "-shm", ".jobs", ".jobs-wal", ".jobs-shm")


def back_up(database: Database, target: Path) -> Path:
    """One moment's state, in one file. A folder gets a file named by the time."""
    source = _file_of(database, "pg_dump")
    if target.is_dir():
        target = target / f"{source.stem}-{_now()}.db"
    if os.path.lexists(target):
        raise Conflict(f"{target} exists already. Give another name, or a folder.")
    _checked_copy(source, target).rename(target)
    return target


def restore(database: Database, backup: Path) -> Path | None:
    """Gives the name under which the database that was there is kept."""
    path = _file_of(database, "pg_restore")
    if _is_open(path):
        raise Conflict(f"{path} is in use. Stop the server and the worker, then restore.")
    kept = Path(f"{path}.replaced-{_now()}")
    if kept.exists():
        raise Conflict(f"{kept} exists already. Try again in a second.")
    copy = _checked_copy(backup, path)
    # Left in place, the old log of writes would be played into the restored file, and ruin it.
    for suffix in SUFFIXES:
        with suppress(FileNotFoundError):
            os.rename(f"{path}{suffix}", f"{kept}{suffix}")
    copy.rename(path)
    return kept if kept.exists() else None


def _file_of(database: Database, instead: str) -> Path:
    if database.path is None:
        raise Refusal(f"This command is for SQLite. For PostgreSQL, use {instead}: see docs/operations.md.")
    return database.path


def _checked_copy(source: Path, beside: Path) -> Path:
    """A private file, whole and on disk. It has a passing name, so a failure leaves nothing like a backup."""
    if not source.is_file():
        raise NotFound(f"There is no database at {source}.")
    try:
        handle, name = tempfile.mkstemp(".partial", f"{beside.name}.", beside.parent)
    except OSError as error:
        raise Refusal(f"Cannot write in {beside.parent}: {error.strerror}.") from None
    os.close(handle)
    copy = Path(name)
    try:
        with closing(sqlite3.connect(source, timeout=LOCK_SECONDS)) as original:
            if not original.execute("SELECT 1 FROM sqlite_master WHERE name = 'observations'").fetchone():
                raise Refusal(f"{source} is not a fieldcheck database.")
            # It reads one snapshot, so writers carry on.
            original.execute("VACUUM INTO ?", [name])
        with closing(sqlite3.connect(copy)) as made:
            if (found := made.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(found)
        with copy.open("rb+") as file:
            os.fsync(file.fileno())
    except BaseException as error:
        copy.unlink()
        if isinstance(error, sqlite3.Error | OSError):
            raise Refusal(f"{source} could not be copied to {beside}: {error}.") from None
        raise
    return copy


def _is_open(path: Path) -> bool:
    """Whether any process is connected to it."""
    if not path.exists():
        return False
    try:
        with closing(sqlite3.connect(path, timeout=0)) as connection:
            connection.executescript("PRAGMA locking_mode=EXCLUSIVE; BEGIN EXCLUSIVE; ROLLBACK")
    except sqlite3.DatabaseError as error:  # a damaged file is what a restore is for
        return error.sqlite_errorname.startswith("SQLITE_BUSY")
    return False


def _now() -> str:
    return time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
