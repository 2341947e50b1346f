"""Files that describe and do not observe: observers' characteristics, and taxonomies."""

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
from app.exchange.imports.schemas import ObserversReport, RefusedRow
from app.files.spool import batched
from app.files.submissions import why
from app.files.table import Table, key
from app.files.values import is_blank, quoted, read_id, read_text
from app.kinds.checklists.schemas import MOST_TAXA, Taxon
from app.storage.database import Database
from app.storage.tables.programs import Program

MOST_OBSERVERS = 500_000
OBSERVERS_AT_ONCE = 1_000
# Both kinds of file are held in memory.
MOST_CELLS = 3_000_000
MOST_BYTES = 50_000_000

_DESCRIPTION = TypeAdapter(tuple[Id, Characteristics])
_TAXON_COLUMNS = {
    "scientific_name": ("scientific_name", "sci_name"),
    "common_name": ("common_name", "primary_com_name", "english_name", "vernacular_name"),
    "species_code": ("species_code", "code"),
    "category": ("category",),
    "report_as": ("report_as",),
}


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


def read_observers(
    database: Database, program: Program, path: Path, column: str | None = None
) -> ObserversFile:
    """Every column but the observer's is a characteristic."""
    with database.read() as connection:
        mapped = imports.remembered(connection, program).columns.get("observer", [])
    names = ["observer", *filter(None, [column]), *mapped, "observer_id", "id"]
    table = _table(path, names)
    place = next((at for name in names if (at := table.find(name)) is not None), None)
    if place is None:
        raise Refusal(f"The observers' file needs a column called observer. {table.columns_found()}")
    columns = {_characteristic(name): table.index(name) for name in table.header if key(name)}
    columns = {name: at for name, at in columns.items() if at != place}
    if len(columns) > limits.CHARACTERISTICS or table.size > MOST_OBSERVERS:
        most = f"{MOST_OBSERVERS:,} rows and {limits.CHARACTERISTICS} characteristics"
        raise TooLarge(f"The observers' file may have at most {most}.")

    described: dict[str, dict[str, str | None]] = {}
    report = ObserversReport(observers=0, characteristics=sorted(columns), refused=0, refusals=[])
    for chunk in table.chunks():
        for at, (number, row) in enumerate(zip(chunk.numbers, chunk.rows, strict=True)):
            id = read_id(row[place])
            levels = {name: _level(row[at]) for name, at in columns.items() if not is_blank(row[at])}
            problem = ("", chunk.faults[at]) if at in chunk.faults else _problem(id, levels, described)
            if not problem:
                described.setdefault(id, {}).update(levels)
                continue
            report.refused += 1
            if report.refused <= 100:
                report.refusals.append(RefusedRow(row=number, column=problem[0], cause=problem[1]))
    report.observers = len(described)
    return ObserversFile(described, report)


def read_taxonomy(path: Path) -> list[Taxon]:
    """A taxonomy is loaded whole or not at all."""
    table = _table(path, [name for names in _TAXON_COLUMNS.values() for name in names])
    if table.size > MOST_TAXA:
        raise TooLarge(f"A taxonomy may have at most {MOST_TAXA:,} rows.")
    names = {"scientific_name": "scientific_name"} | {
        field: name
        for field, names in _TAXON_COLUMNS.items()
        for name in names[::-1]
        if key(name) in table.keys
    }
    columns = table.read(names.values())
    taxa = []
    for at, number in enumerate(columns.rows):
        cells = {field: columns.cells[name][at] for field, name in names.items()}
        try:
            taxa.append(
                Taxon.model_validate({f: read_text(text) for f, text in cells.items() if not is_blank(text)})
            )
        except ValidationError as error:
            raise Refusal(f"Row {number}: {Refusal.of(error)}.") from None
    if not taxa:
        raise Refusal("The taxonomy has no rows.")
    return taxa


def _table(path: Path, names: list[str]) -> Table:
    table = Table(path, names)
    if table.bytes > MOST_BYTES or table.size * len(table.header) > MOST_CELLS:
        most = f"{MOST_CELLS:,} cells and {MOST_BYTES // 10**6} MB of text"
        raise TooLarge(f"An observers' file or a taxonomy may have at most {most}.")
    return table


def _characteristic(name: str) -> str:
    """`Age Group` is the `age_group` that an app sends. A programmer's `ageGroup` stays as it is."""
    name = "_".join(read_text(name).split())
    return name if name[0].islower() else name.casefold()


def _level(text: str) -> str:
    """A spreadsheet's TRUE is an app's true."""
    level = read_id(text)
    level = unicodedata.normalize("NFKC", level) if level.isdecimal() else level
    return level.lower() if level.lower() in ("true", "false") else level


def _problem(
    id: str, levels: dict[str, str], described: dict[str, dict[str, str | None]]
) -> tuple[str, str] | None:
    if not id:
        return "observer", "is empty"
    try:
        _DESCRIPTION.validate_python((id, levels))
    except ValidationError as error:
        field, cause = why(error)
        return field.partition(".")[2] or "observer", cause
    for name, level in levels.items():
        if described.get(id, {}).get(name, level) != level:
            return name, f"an earlier row gives observer {quoted(id)} another one"
    return None
