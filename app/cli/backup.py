"""`fieldcheck backup` and `fieldcheck restore`. Neither migrates: a backup comes before an upgrade."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.common import say

if TYPE_CHECKING:
    from app.storage.database import Database


def backup(
    target: Annotated[Path, typer.Argument(help="A new file, or a folder for a file named by the time.")],
) -> None:
    """Copy the SQLite database to one file, also while it serves."""
    from app.storage.backup import back_up

    print(back_up(_database(), target))


def restore(file: Annotated[Path, typer.Argument(help="What `backup` wrote.")]) -> None:
    """Put a backup in the SQLite database's place, and keep what was there."""
    from app.storage.backup import restore

    database = _database()
    kept = restore(database, file)
    say(f"Restored {database}." + (f" The one before is now {kept}." if kept else ""))


def _database() -> "Database":
    from app.common.settings import read_settings
    from app.storage.database import Database

    return Database(read_settings().database_url)
