"""Writing files that a spreadsheet shows, and that an import reads back, as they were meant."""

import csv
import io
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import IO, Any

from xlsxwriter import Workbook
from xlsxwriter.worksheet import Worksheet

from app.files.values import guard, is_blank, is_missing, read_id

SHEET_ROWS = 1_048_575  # below the header: all that Excel holds


def csv_text(rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def cell(value: Any) -> Any:
    """Text never becomes a formula, and numbers stay numbers."""
    if type(value) is str:
        return guard(value)
    if type(value) is float and value.is_integer() and abs(value) < 1e15:
        whole = int(value)
        # Written plainly, a real -9999 would be read back as missing.
        return f"{value:.3e}" if whole < 0 and is_missing(str(whole)) else whole
    return str(value).lower() if type(value) is bool else value


def workbook(header: Sequence[str], parts: Iterable[Iterable[Sequence[Any]]]) -> Iterator[bytes]:
    """Rows wait on disk, and go on in a new sheet when one is full.

    An empty block comes after each part, so that a reader who has gone can stop the work.
    """
    with tempfile.TemporaryDirectory(prefix="fieldcheck-") as folder, open(f"{folder}/book", "w+b") as file:
        book = _Book(file, folder, header)
        for part in parts:
            for row in part:
                book.add(row)
            yield b""
        book.close()
        yield from blocks(file)


def blocks(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    return iter(partial(file.read, 1 << 18), b"")


class _Book:
    def __init__(self, file: IO[bytes], folder: str, header: Sequence[str]) -> None:
        self._book = Workbook(file, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        self._header, self.close = header, self._book.close
        # Marked as text, a cell stays text even when someone edits it.
        self._text = self._book.add_format({"num_format": "@"})
        self._time = self._book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        self._sheet, self._filled = self._new_sheet(), 0

    def add(self, row: Sequence[Any]) -> None:
        if self._filled == SHEET_ROWS:
            self._sheet, self._filled = self._new_sheet(), 0
        self._filled = number = self._filled + 1
        for column, value in enumerate(row):
            if value is None or value == "":
                continue
            if isinstance(value, str):
                is_kept = read_id(value) == value and not is_blank(value)
                self._sheet.write_string(number, column, value if is_kept else guard(value), self._text)
            elif isinstance(value, bool):
                self._sheet.write_boolean(number, column, value)
            elif not isinstance(value, datetime):
                self._sheet.write_number(number, column, value)
            elif value.year > 1900:
                self._sheet.write_datetime(number, column, value, self._time)
            else:  # before a spreadsheet's calendar
                self._sheet.write_string(number, column, value.isoformat(), self._text)

    def _new_sheet(self) -> Worksheet:
        count = len(self._book.worksheets())
        sheet = self._book.add_worksheet(f"observations {count + 1}" if count else "observations")
        sheet.freeze_panes(1, 0)
        bold = self._book.add_format({"bold": True, "num_format": "@"})
        for column, name in enumerate(self._header):
            sheet.set_column(column, column, max(len(name) + 2, 20 if name.endswith("_at") else 12))
            sheet.write_string(0, column, name, bold)
        return sheet
