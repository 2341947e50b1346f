"""The one reader of tables: CSV, TSV and workbooks, as rows of text under a header."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from app.common.problems import Refusal
from app.files import archives, sources
from app.files.asking import fix
from app.files.values import quoted, unguard_cell

HEADER_WITHIN = 50  # rows
_MOST_EXTRA = 20  # cells past the header that are kept, to be given back
_CHUNK_CELLS = 100_000
_CHUNK_CHARACTERS = 2_000_000
_NAME_LENGTH = 1_000  # characters of a column's name that tell it from others
_UNQUOTED_FORMATS = {"gbifid", "samplingeventidentifier"}  # their free text has lone quotes
_BRACKETED = re.compile(r"(.*\S)\s*[(\[（［【]([^()\[\]（）［］【】]*)[)\]）］】]\s*")
_NUMERIC = re.compile(r"[-+<>]?\d[-+\d.,:/ T]*")
_TOTAL = re.compile(r"\s*(grand |sub-?)?totals?:?\s*", re.IGNORECASE)

TOTAL = "the row is a total, not an observation"
# The first columns of a file of refused rows. The name of the last goes on to say how they were read.
RETURNED = ("row", "column", "cause", "read as ")


class WhichSheet(Refusal):
    def __init__(self, cause: str, sheets: Iterable[str]) -> None:
        self.sheets = list(sheets)
        names = ", ".join(map(quoted, self.sheets))
        super().__init__(f"{cause}: {names}. {fix('sheet', 'one of these')}", field="sheet")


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
    """Consecutive rows, each at least as wide as the header. Cells keep the spaces around them."""

    numbers: list[int] = field(default_factory=list)  # as a spreadsheet would show them
    rows: list[list[str]] = field(default_factory=list)
    faults: dict[int, str] = field(default_factory=dict)  # by place in `rows`: why a row is not data

    def column(self, index: int) -> list[str]:
        return [row[index] for row in self.rows]


class Table:
    """A file's header and rows. `expected` names help to find the header and the sheet."""

    def __init__(
        self,
        path: Path,
        expected: Iterable[str] = (),
        sheet: str | None = None,
        header_row: int | None = None,
        encoding: str | None = None,
    ) -> None:
        keys = {key(name) for name in expected} - {""}
        try:
            sources.check_size(path.stat().st_size)
            tables = archives.tables(path, encoding)
        except OSError as error:
            raise Refusal(f"Cannot read {path}: {error.strerror}.") from error
        self.path, self.sheets, self.sheet = path, list(tables), _choose_sheet(tables, keys, sheet)
        self._source = source = tables[self.sheet]
        self._start = header_row - 1 if header_row else _find_header(source, keys)[0]
        self.top = source.top_cells(max(self._start + 2, 6))
        if not any(map(any, self.top[self._start : self._start + 1])):
            raise Refusal(
                f"Row {header_row} is empty, so it is not the header." if header_row else "The file is empty."
            )
        header = [name.strip("\ufeff").strip() for name in next(source.rows(self._start, True))]
        self._quotes = _UNQUOTED_FORMATS.isdisjoint(map(key, header))
        self.read_as, self._added = "", 0
        if tuple(header[:3]) == RETURNED[:3]:
            self.read_as = "".join(
                name.removeprefix(RETURNED[3]) for name in header[3:4] if RETURNED[3] in name
            )
            self._added, self._quotes = 3 + bool(self.read_as), True
        self.header, self.header_row = header[self._added :], self._start + 1
        sources.check_shape(0, len(self.header))
        self.bytes = source.bytes  # of text, so for a workbook as unpacked
        self.keys = [key(name) for name in self.header]
        self.size = source.height - self._start - 1  # about how many rows, for progress
        self.encoding, self.separator = source.encoding, source.separator(self._start)
        self.is_workbook = source.encoding == "workbook"
        self.doubtful = list(source.doubtful)  # words that another encoding would spell otherwise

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
        width = len(self.header)
        rows = enumerate(self._source.rows(self._start, self._quotes), self._start + 1)
        _, header = next(rows)
        chunk, characters = Chunk(), 0
        for number, row in rows:
            if self._added and row != header:
                row = list(map(unguard_cell, row[self._added :]))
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
                row = row[: width + _MOST_EXTRA] + [""] * (width - len(row))
            if ("otal" in text or "OTAL" in text) and _TOTAL.fullmatch(next(filter(str.strip, row))):
                chunk.faults[len(chunk.rows)] = TOTAL
            chunk.numbers.append(number)
            chunk.rows.append(row)
            characters += len(text)
            if len(chunk.rows) * width >= _CHUNK_CELLS or characters >= _CHUNK_CHARACTERS:
                yield chunk
                chunk, characters = Chunk(), 0
        if chunk.rows:
            yield chunk


def _find_header(source: archives.Source, expected: Collection[str]) -> tuple[int, int]:
    """The header's place among the first rows, and how many expected names it has."""
    known = [
        len({key(cell.strip()[:300]) for cell in row}.intersection(expected))
        for row in source.top(HEADER_WITHIN)
    ]
    if max(known, default=0) >= 2:
        return known.index(max(known)), max(known)
    # Else it is the widest row above the first that has a number. Titles and units are narrower.
    rows = [[cell for cell in row if cell] for row in source.top_cells(HEADER_WITHIN)]
    widths = [0 if row and row[0].startswith("# ") else len(row) for row in rows]
    numeric = (
        at for at, row in enumerate(rows) if 2 * len(row) > max(widths) and any(map(_NUMERIC.fullmatch, row))
    )
    above = range(next(numeric, len(rows)))
    if not any(widths[at] > 1 for at in above):
        above = range(len(rows))
    start = max(above, key=lambda at: (widths[at], known[at]), default=0)
    return start, known[start] if known else 0


def _choose_sheet(tables: Mapping[str, archives.Source], expected: Collection[str], name: str | None) -> str:
    if name is not None and "" not in tables:
        if name not in tables:
            raise WhichSheet(f"There is no sheet {quoted(name)}. The sheets are", tables)
        return name
    filled = [name for name, table in tables.items() if table.bytes]
    if not filled:
        raise Refusal("The file is empty.")
    known = {name: _find_header(tables[name], expected)[1] if len(filled) > 1 else 0 for name in filled}
    best = [name for name in filled if known[name] >= min(2, max(known.values()))]
    if len(best := [name for name in best if len(tables[name].top_cells(2)) > 1] or best) > 1:
        raise WhichSheet("Several sheets hold data", best)
    return best[0]
