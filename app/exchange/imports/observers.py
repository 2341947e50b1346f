"""A file of observers and their characteristics."""

import unicodedata
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from app.common import limits
from app.common.fields import Characteristics, Id
from app.common.problems import Refusal, TooLarge
from app.core.observers import roster
from app.core.programs import service as programs
from app.exchange.forms import erasure
from app.exchange.imports import service as imports
from app.exchange.imports.described import each_row, small_table
from app.exchange.imports.schemas import ObserversReport
from app.files.spool import batched
from app.files.submissions import why
from app.files.table import key
from app.files.values import is_blank, quoted, read_id, read_text
from app.storage.database import Database
from app.storage.tables.programs import Program

MOST_OBSERVERS = 500_000
OBSERVERS_AT_ONCE = 1_000

_DESCRIPTION = TypeAdapter(tuple[Id, Characteristics])


@dataclass
class ObserversFile:
    described: dict[str, dict[str, str | None]]
    report: ObserversReport

    def store(self, database: Database, program: Program) -> None:
        """Adds to what is known of each observer: an empty cell removes nothing. The erased stay out."""
        for part in batched(self.described.items(), OBSERVERS_AT_ONCE):
            with database.write() as connection:
                gone = erasure.gone(connection, programs.lock(connection, program.id), dict(part))
                kept = {id: described for id, described in part if id not in gone}
                roster.describe(connection, program.id, kept, replace=False)
            database.give_way()


def read(database: Database, program: Program, path: Path, column: str | None = None) -> ObserversFile:
    """Every column but the observer's is a characteristic."""
    with database.read() as connection:
        mapped = imports.remembered(connection, program).columns.get("observer", [])
    names = ["observer", *filter(None, [column]), *mapped, "observer_id", "id"]
    table = small_table(path, names)
    place = next((at for name in names if (at := table.find(name)) is not None), None)
    if place is None:
        raise Refusal(f"The observers' file needs a column called observer. {table.columns_found()}")
    columns = {_characteristic(name): table.index(name) for name in table.header if key(name)}
    columns = {name: at for name, at in columns.items() if at != place}
    if len(columns) > limits.CHARACTERISTICS or table.size > MOST_OBSERVERS:
        most = f"{MOST_OBSERVERS:,} rows and {limits.CHARACTERISTICS} characteristics"
        raise TooLarge(f"The observers' file may have at most {most}.")

    described: dict[str, dict[str, str | None]] = {}

    def take(row: list[str]) -> None:
        id = read_id(row[place])
        levels = {name: _level(row[at]) for name, at in columns.items() if not is_blank(row[at])}
        _check(id, levels, described.get(id, {}))
        described.setdefault(id, {}).update(levels)

    refusals = vars(each_row(table, take))
    return ObserversFile(
        described, ObserversReport(observers=len(described), characteristics=sorted(columns), **refusals)
    )


def _characteristic(name: str) -> str:
    """`Age Group` is the `age_group` that an app sends. A programmer's `ageGroup` stays as it is."""
    name = "_".join(read_text(name).split())
    return name if name[0].islower() else name.casefold()


def _level(text: str) -> str:
    """A spreadsheet's TRUE is an app's true."""
    level = read_id(text)
    level = unicodedata.normalize("NFKC", level) if level.isdecimal() else level
    return level.lower() if level.lower() in ("true", "false") else level


def _check(id: str, levels: dict[str, str], earlier: dict[str, str | None]) -> None:
    if not id:
        raise Refusal("is empty", field="observer")
    try:
        _DESCRIPTION.validate_python((id, levels))
    except ValidationError as error:
        field, cause = why(error)
        raise Refusal(cause, field=field.partition(".")[2] or "observer") from None
    for name, level in levels.items():
        if earlier.get(name, level) != level:
            raise Refusal(f"an earlier row gives observer {quoted(id)} another one", field=name)
