"""An export for spreadsheets: CSV, or a workbook, whose cells are the same in every language's Excel."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import numpy as np

from app.core.kind.protocol import kind_of
from app.exchange.exports.rows import Rows
from app.files import writing
from app.files.values import is_missing, is_missing_code
from app.files.writing import cell, csv_text
from app.storage.database import Row
from app.storage.tables.programs import Program

OFFSET = "utc_offset"


def csv(rows: Rows) -> Iterator[bytes]:
    yield csv_text([[*map(cell, rows.names)]]).encode()
    for part in rows.parts():
        yield csv_text(_cells(row, rows) for row in part).encode()


def workbook(rows: Rows) -> Iterator[bytes]:
    """A spreadsheet's times have no zone. So they are the program's, with their offset beside them."""
    at = rows.names.index("observed_at") + 1
    names = [*rows.names[:at], OFFSET, *rows.names[at:]]
    parts = ([_typed(row, names, rows.program) for row in part] for part in rows.parts())
    return writing.workbook(names, parts)


def _cells(row: Row, rows: Rows) -> list[Any]:
    cells = [cell(row.get(name)) for name in rows.names]
    if code := _code(row, rows.program):
        cells[rows.names.index("value")] = code
    return cells


def _typed(row: Row, names: list[str], program: Program) -> list[Any]:
    if row["observed_at"]:
        local = datetime.fromisoformat(row["observed_at"]).replace(tzinfo=None)
        row[OFFSET], row["observed_at"] = row["observed_at"].removeprefix(local.isoformat()), local
    if code := _code(row, program):
        row["value"] = code
    return [row.get(name) for name in names]


def _code(row: Row, program: Program) -> str | None:
    """Written plainly, a stored -9999, or a -99 that the range rules out, would be read back as missing."""
    value = row.get("value")
    if not value or value > 0:
        return None
    text = f"{value:.15g}"
    if is_missing(text) or (
        is_missing_code(text) and not kind_of(program).is_possible(program, value, row.get("quantity"))
    ):
        return np.format_float_scientific(value, min_digits=3)
    return None
