"""The one reader of tables: CSV, TSV and workbooks, as rows of text under a header."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from app.common.problems import Refusal
from app.files import sources, workbooks
from app.files.values import Mark, decimal_mark, is_missing, quoted, read_id, read_number

HEADER_WITHIN = 50  # rows
_CHUNK_CELLS = 100_000
_CHUNK_CHARACTERS = 2_000_000
_NAME_LENGTH = 1_000  # characters of a column's name that tell it from others
_UNQUOTED_FORMATS = {"gbifid", "samplingeventidentifier"}  # their free text has lone quotes
_BRACKETED = re.compile(r"(.*\S)\s*[(\[]([^()\[\]]*)[)\]]\s*")
_TOTAL = re.compile(r"\s*(grand |sub-?)?totals?:?\s*", re.IGNORECASE)


def key(name: str) -> str:
    """A column's name without its spelling: `True Value (mm)` and `true_value` have one key."""
    bare = found[1] if (found := _BRACKETED.fullmatch(name[:300])) else name[:_NAME_LENGTH]
    letters = unicodedata.normalize("NFKC", bare).casefold()
    return "".join(letter for letter in letters if unicodedata.category(letter)[0] in "LMN")


def bracketed(name: str) -> str:
    """What a column's name says in brackets, such as the unit in `Rain (cm)`."""
    return found[2].strip() if (found := _BRACKETED.fullmatch(name[:300])) else ""


@dataclass
class Chunk:
    """Consecutive rows, each as wide as the header. Cells keep the spaces around them."""

    numbers: list[int] = field(default_factory=list)  # as a spreadsheet would show them
    rows: list[list[str]] = field(default_factory=list)
    faults: dict[int, str] = field(default_factory=dict)  # by place in `rows`: why a row is not data

    def column(self, index: int) -> list[str]:
        return [row[index] for row in self.rows]


class Table:
    """A file's header and rows. `expected` names help to find the header and the sheet."""

    def __init__(self, path: Path, expected: Iterable[str] = (), sheet: str | None = None) -> None:
        keys = {key(name) for name in expected} - {""}
        try:
            sources.check_size(path.stat().st_size)
            self.is_workbook = workbooks.is_workbook(path)
        except OSError as error:
            raise Refusal(f"Cannot read {path}: {error.strerror}.") from error
        self.path = path
        self._source = _choose_sheet(path, keys, sheet) if self.is_workbook else sources.TextFile(path)
        self._start, _ = _find_header(top := _top(self._source), keys)
        if self._start < 0:
            raise Refusal("The file is empty.")
        self._quotes = _UNQUOTED_FORMATS.isdisjoint(map(key, top[self._start]))
        self.header = [name.strip("\ufeff").strip() for name in next(self._source.rows(self._start))]
        sources.check_shape(0, len(self.header))
        self.bytes = self._source.bytes  # of text, so for a workbook as unpacked
        self.keys = [key(name) for name in self.header]
        self.size = self._source.height - self._start - 1  # about how many rows, for progress
        self.encoding, self.separator = self._source.encoding, self._source.separator(self._start)

    def find(self, name: str) -> int | None:
        """The column of that name, however it is spelled."""
        same = [index for index, each in enumerate(self.keys) if each and each == key(name)]
        same = [index for index in same if self.header[index] == name] or same
        if len(same) > 1:
            names = " and ".join(quoted(self.header[index]) for index in same[:5])
            raise Refusal(f"The columns {names} have the same name. Rename or remove one.")
        return same[0] if same else None

    def index(self, name: str) -> int:
        if (index := self.find(name)) is None:
            raise Refusal(f"There is no column {quoted(name)}. {self.columns_found()}")
        return index

    def columns_found(self) -> str:
        return f"The columns found are: {', '.join(quoted(name) for name in self.header if name)}."

    def chunks(self) -> Iterator[Chunk]:
        """The rows below the header, without empty ones, in bounded memory. Can be called again."""
        held = None  # a chunk waits for the next, since only the last row can be a total
        for chunk in self._chunks():
            if held:
                yield held
            held = chunk
        if held:
            if _TOTAL.fullmatch(next(filter(None, held.rows[-1]), "")):
                held.faults[len(held.rows) - 1] = "the row is a total, not an observation"
            yield held

    def _chunks(self) -> Iterator[Chunk]:
        width = len(self.header)
        rows = enumerate(self._source.rows(self._start, self._quotes), self._start + 1)
        _, header = next(rows)
        chunk, characters = Chunk(), 0
        for number, row in rows:
            text = "".join(row)
            # Also skips the header of a second file pasted below, and the fence of a copied block.
            if text.strip() in ("", "```") or row == header:
                continue
            if len(row) != width:
                if "".join(row[width:]).strip():
                    chunk.faults[len(chunk.rows)] = (
                        f"the row has {len(row)} cells and the header {width}; "
                        "a cell that holds the separator, such as 12,5, needs quotes"
                    )
                row = row[:width] + [""] * (width - len(row))
            chunk.numbers.append(number)
            chunk.rows.append(row)
            characters += len(text)
            if len(chunk.rows) * width >= _CHUNK_CELLS or characters >= _CHUNK_CHARACTERS:
                yield chunk
                chunk, characters = Chunk(), 0
        if chunk.rows:
            yield chunk

    def read(self, names: Iterable[str]) -> "Columns":
        """Whole columns in memory, for a job that needs every row to be right."""
        places = {name: self.index(name) for name in names}
        columns = Columns([], {name: [] for name in places}, self.is_workbook)
        for chunk in self.chunks():
            for place, cause in chunk.faults.items():
                raise Refusal(f"Row {chunk.numbers[place]}: {cause}.")
            columns.rows += chunk.numbers
            for name, index in places.items():
                columns.cells[name] += chunk.column(index)
        return columns


@dataclass
class Columns:
    rows: list[int]  # each row's number in the file
    cells: dict[str, list[str]]
    is_workbook: bool

    def ids(self, name: str) -> list[str]:
        read = {text: read_id(text) for text in set(self.cells[name])}
        return [read[text] for text in self.cells[name]]

    def numbers(self, name: str) -> list[float]:
        """NaN where missing. Refuses a cell that is not a number, naming its row."""
        mark: Mark | None = None if self.is_workbook else decimal_mark(self.cells[name])
        read: dict[str, float] = {}
        for row, text in zip(self.rows, self.cells[name], strict=True):
            if text not in read:
                try:
                    read[text] = float("nan") if is_missing(text) else read_number(text, mark)
                except ValueError as error:
                    raise Refusal(f"Row {row}, column {quoted(name)}: {error}.") from error
        return [read[text] for text in self.cells[name]]


def _top(source: sources.TextFile | workbooks.Sheet) -> list[list[str]]:
    """The rows among which the header is, with no more of each cell than could be a known name."""
    return [
        [cell.strip()[:300] if len(cell) > 300 else cell for cell in row] for row in source.top(HEADER_WITHIN)
    ]


def _find_header(top: list[list[str]], expected: Collection[str]) -> tuple[int, int]:
    """The header's place among the first rows (-1 if all are empty), and how many expected names it has."""
    filled = [[cell for cell in row if cell.strip()] for row in top]
    if not any(filled):
        return -1, 0
    known = [len({key(cell) for cell in row}.intersection(expected)) for row in filled]
    if max(known) >= 2:
        return known.index(max(known)), max(known)
    # Titles are narrower than the table. Rows of data may be wider, by their decimal commas.
    widths = sorted(len(row) for row in filled if row)
    least = min(widths[-1], max(2, (widths[len(widths) // 2] + 1) // 2))
    wide = [place for place, row in enumerate(filled) if len(row) >= least and not row[0].startswith("# ")]
    start = max(wide[:3], key=known.__getitem__, default=0)
    return start, known[start]


def _choose_sheet(path: Path, expected: Collection[str], name: str | None) -> workbooks.Sheet:
    sheets = workbooks.sheets(path)
    if name is not None:
        if name not in sheets:
            raise Refusal(f"There is no sheet {quoted(name)}. The sheets are: {', '.join(sheets)}.")
        return sheets[name]
    known = {name: _find_header(_top(sheet), expected)[1] for name, sheet in sheets.items() if sheet.height}
    if not known:
        raise Refusal("The file is empty.")
    if len(tables := [name for name in known if known[name] >= 2]) > 1:
        names = ", ".join(map(quoted, tables))
        raise Refusal(f"Several sheets hold data: {names}. Name one with the option sheet.", field="sheet")
    return sheets[max(known, key=known.__getitem__)]
