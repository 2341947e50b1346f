"""A file that holds a taxonomy."""

import time
from pathlib import Path

from pydantic import ValidationError

from app.common.problems import Refusal, TooLarge
from app.exchange.imports.described import small_table
from app.files.columns import Columns
from app.files.table import key
from app.files.values import is_blank, read_text
from app.kinds.checklists import taxonomy
from app.kinds.checklists.schemas import MOST_TAXA, Taxon
from app.storage.database import Database, Row
from app.storage.tables.programs import Program

_COLUMNS = {
    "scientific_name": ("scientific_name", "sci_name"),
    "common_name": ("common_name", "primary_com_name", "english_name", "vernacular_name"),
    "species_code": ("species_code", "code"),
    "category": ("category",),
    "report_as": ("report_as",),
}


def load(database: Database, program: Program, path: Path) -> Row:
    """Whole or not at all."""
    taxa = _read(path)
    with database.write() as connection:
        return taxonomy.load(connection, program.id, taxa, time.time())


def _read(path: Path) -> list[Taxon]:
    table = small_table(path, [name for names in _COLUMNS.values() for name in names])
    if table.size > MOST_TAXA:
        raise TooLarge(f"A taxonomy may have at most {MOST_TAXA:,} rows.")
    names = {"scientific_name": "scientific_name"} | {
        field: name for field, names in _COLUMNS.items() for name in names[::-1] if key(name) in table.keys
    }
    columns = Columns.of(table, names.values())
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
