"""The raw rows of a text file or of a workbook's sheets, within the limits on size."""

import csv
import hashlib
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from datetime import date, time
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import chardet
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from app.problems import Refusal, TooLarge

MAX_BYTES = 2_000_000_000
MAX_ROWS = 5_000_000
MAX_COLUMNS = 1_000
MAX_LINE = 1_000_000  # characters
MAX_UNPACKED_BYTES = 500_000_000
MAX_CELLS = 15_000_000  # of a workbook, which unlike text is held in memory

SEPARATORS = "\t;,|"
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^>/]{0,200}>')


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise TooLarge(f"The file is larger than the limit of {MAX_BYTES // 10**6:,} MB. Split it.")


def check_shape(rows: int, columns: int) -> None:
    if rows > MAX_ROWS:
        raise TooLarge(f"The file has more than the limit of {MAX_ROWS:,} rows. Split it.")
    if columns > MAX_COLUMNS:
        raise TooLarge(f"The file has {columns:,} columns, more than the limit of {MAX_COLUMNS:,}.")


def is_workbook(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in _WORKBOOK_STARTS


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class TextFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        feeds = returns = 0
        sample = b""
        with path.open("rb") as file:
            for block in iter(partial(file.read, 1 << 16), b""):
                feeds, returns = feeds + block.count(b"\n"), returns + block.count(b"\r")
                check_shape(max(feeds, returns) - 1, 0)
                # The first accent, which alone tells the encodings apart, may be far down.
                if not sample or (sample.isascii() and not block.isascii()):
                    sample = block
        self.height = max(feeds, returns)
        self.encoding = chardet.detect(sample, include_encodings=ENCODINGS)["encoding"] or "utf-8"

    def top(self, count: int) -> list[list[str]]:
        """The first lines, cut at every separator: enough to tell which is the header."""
        lines = islice(self._lines(), count)
        return [re.split(f"[{SEPARATORS}]", line.replace('"', ""), maxsplit=MAX_COLUMNS) for line in lines]

    def separator(self, start: int) -> str:
        """What separates the names in the header line. Rows of data mislead, by their decimal commas."""
        sniffer = csv.Sniffer()
        sniffer.preferred = list(SEPARATORS)
        header = next(islice(self._lines(), start, None))
        try:
            return sniffer.sniff(re.sub(f'"[^"]*"|[^{SEPARATORS}]', "", header), SEPARATORS).delimiter
        except csv.Error as error:
            raise Refusal(
                f"The header {header.strip()[:80]!r} has one column only. "
                "Separate the columns with commas, semicolons or tabs."
            ) from error

    def rows(self, start: int, quotes: bool = True) -> Iterator[list[str]]:
        """The rows from the header line `start` on."""
        separator = self.separator(start)
        reader = csv.reader(
            islice(self._lines(), start, None),
            delimiter=separator,
            quoting=csv.QUOTE_MINIMAL if quotes or separator != "\t" else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,  # or else one stray quote would swallow the rows below it
        )
        line = 0
        try:
            for row in reader:
                line = reader.line_num
                yield row
        except csv.Error as error:
            raise Refusal(
                f"Line {start + line + 1} cannot be read: a quote is unclosed or misplaced, "
                f"or a cell is too long ({error})."
            ) from error

    def _lines(self) -> Iterator[str]:
        try:
            with self.path.open(encoding=self.encoding, newline="") as file:
                for line in iter(partial(file.readline, MAX_LINE), ""):
                    if len(line) == MAX_LINE:
                        raise TooLarge(f"A line is longer than the limit of {MAX_LINE:,} characters.")
                    yield line
        except UnicodeError as error:
            raise Refusal(
                f"The file is not a workbook, nor {self.encoding} text throughout. Save it as CSV in UTF-8."
            ) from error


class Sheet:
    encoding = "workbook"

    def __init__(self, sheet: CalamineSheet) -> None:
        self.sheet = sheet
        self.height = sheet.end[0] + 1 if sheet.end else 0
        check_shape(self.height - 1, sheet.width)

    def top(self, count: int) -> list[list[str]]:
        return list(islice(self.rows(0), count))

    def separator(self, start: int) -> str:
        return ""

    def rows(self, start: int, quotes: bool = True) -> Iterator[list[str]]:
        rows: Iterable[list[Any]] = self.sheet.iter_rows(preserve_errors=True) if self.height else []
        return ([_cell_text(cell) for cell in row] for row in islice(rows, start, None))


def sheets(path: Path) -> dict[str, Sheet]:
    """A workbook's visible sheets, by name."""
    try:
        if zipfile.is_zipfile(path):
            _check_packed(path)
        # Given a file, not its path, the library goes by the content and not by the extension.
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
            return {name: Sheet(book.get_sheet_by_name(name, load_merged_cells=False)) for name in names}
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise Refusal(
            f"The file cannot be opened as a workbook ({error}). "
            "Unpack it if it is an archive, and remove its password if it has one."
        ) from error


def _check_packed(path: Path) -> None:
    """Refuse before unpacking into memory, where one far-off cell makes a sheet a vast rectangle."""
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
            limit = MAX_UNPACKED_BYTES // 10**6
            raise TooLarge(f"The workbook unpacks to more than the limit of {limit} MB. Save it as CSV.")
        cells = 0
        for name in filter(lambda name: "worksheets/" in name, archive.namelist()):
            width = height = 0
            with archive.open(name) as part:
                for block in iter(partial(part.read, 1 << 20), b""):
                    if found := _FILLED_CELL.findall(block):
                        width = max(width, *map(_column_number, {letters for letters, _ in found}))
                        height = max(height, int(found[-1][1]))
                    check_shape(height - 1, width)
                    if cells + width * height > MAX_CELLS:
                        raise TooLarge(
                            f"The workbook spans more than the limit of {MAX_CELLS:,} cells. Save it as CSV."
                        )
            cells += width * height


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _cell_text(cell: Any) -> str:
    if isinstance(cell, float):
        return f"{cell:.0f}" if cell.is_integer() else f"{cell:.15g}"
    if isinstance(cell, date | time):
        return cell.isoformat()
    return str(getattr(cell, "value", cell))  # an error cell has a value, such as #DIV/0!
