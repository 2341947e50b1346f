"""The limits on a file's size, and the raw rows of a text file."""

import csv
import hashlib
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO

import chardet

from app.common.problems import Refusal, TooLarge
from app.files.asking import ask

MAX_BYTES = 2_000_000_000
MAX_ROWS = 5_000_000
MAX_COLUMNS = 1_000
MAX_LINE = 1_000_000  # characters, also of a row that takes several lines

SEPARATORS = "\t;,|"
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
# How other code pages look in Windows-1252: a run of accented letters and signs, or a sign inside a word.
_NOT_WESTERN = re.compile(r"(?=[^\0-\x7f]{4}).{0,3}[À-ÖØ-öø-ÿ]|[a-zA-Z][³¹¿£¥¯][a-zà-ÿ]{2}|[a-z]{4}³")


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise TooLarge(f"The file is larger than the limit of {MAX_BYTES // 10**6:,} MB. Split it.")


def check_shape(rows: int, columns: int) -> None:
    if rows > MAX_ROWS:
        raise TooLarge(f"The file has more than the limit of {MAX_ROWS:,} rows. Split it.")
    if columns > MAX_COLUMNS:
        raise TooLarge(f"The file has {columns:,} columns, more than the limit of {MAX_COLUMNS:,}.")


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _inert(quoted: re.Match[str]) -> str:
    return re.sub(f'["{SEPARATORS}]', "", quoted[0])


class TextFile:
    """`opened` gives its bytes afresh each time: a file's, or those of an archive's member."""

    def __init__(self, opened: Callable[[], IO[bytes]], encoding: str | None = None) -> None:
        self._opened, self.bytes = opened, 0
        feeds = returns = 0
        sample = b""
        with opened() as file:
            for block in iter(partial(file.read, 1 << 16), b""):
                feeds, returns = feeds + block.count(b"\n"), returns + block.count(b"\r")
                self.bytes += len(block)
                check_size(self.bytes)
                check_shape(max(feeds, returns) - 1, 0)
                # The first accent, which alone tells the encodings apart, may be far down.
                if not sample or (sample.isascii() and not block.isascii()):
                    sample = block
        self.height = max(feeds, returns)
        self.encoding = encoding or chardet.detect(sample, include_encodings=ENCODINGS)["encoding"] or "utf-8"
        # A few names cannot tell one code page from another, so a person has to look at them.
        is_guess = not (encoding or self.encoding.lower().startswith("utf"))
        words = (
            re.findall(r"\w{0,30}[^\0-\x7f][^\s,;|\"]*", sample.decode(self.encoding, "replace"))
            if is_guess
            else []
        )
        if odd := next(filter(_NOT_WESTERN.search, words), None):
            cause = f"The file is not UTF-8, and as {self.encoding} it has words like {odd[:40]!r}."
            raise ask(cause, "encoding", "the one that it has, such as cp1250 or cp1251")
        self.doubtful = [word[:40] for word in dict.fromkeys(words)][:3]

    def top(self, count: int) -> Iterator[list[str]]:
        """The first lines, cut at every separator: enough to tell which has the names that are expected."""
        lines = islice(self._lines(), count)
        return (re.split(f"[{SEPARATORS}]", line.replace('"', ""), maxsplit=MAX_COLUMNS) for line in lines)

    def top_cells(self, count: int) -> list[list[str]]:
        """The first lines, cut at the separator that gives most of them the same width."""
        lines = [re.sub('"[^"]*"', _inert, line) for line in islice(self._lines(), count)]

        def agreeing(separator: str) -> int:
            widths = Counter(line.count(separator) for line in lines if separator in line)
            return max(widths.values(), default=0)

        separator = max(SEPARATORS, key=agreeing)
        return [[cell.strip()[:300] for cell in line.split(separator, MAX_COLUMNS)] for line in lines]

    def separator(self, start: int) -> str:
        """What separates the names in the header line. Rows of data mislead, by their decimal commas."""
        sniffer = csv.Sniffer()
        sniffer.preferred = list(SEPARATORS)
        header = next(islice(self._lines(), start, None), "")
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
        return self.split(start, separator, quotes or separator != "\t")

    def split(self, start: int, separator: str, quotes: bool) -> Iterator[list[str]]:
        line = length = 0

        def lines() -> Iterator[str]:
            nonlocal length
            for text in islice(self._lines(), start, None):
                # Quoted line breaks can make one row of the whole file.
                if (length := length + len(text)) > MAX_LINE:
                    raise TooLarge(
                        f"The row at line {start + line + 1} is longer than the limit of "
                        f"{MAX_LINE:,} characters."
                    )
                yield text

        reader = csv.reader(
            lines(),
            delimiter=separator,
            quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,  # or else one stray quote would swallow the rows below it
        )
        try:
            for row in reader:
                line, length = reader.line_num, 0
                yield row
        except csv.Error as error:
            raise Refusal(
                f"Line {start + line + 1} cannot be read: a quote is unclosed or misplaced, "
                f"or a cell is too long ({error})."
            ) from error

    def _lines(self) -> Iterator[str]:
        try:
            with io.TextIOWrapper(self._opened(), self.encoding, newline="") as file:
                for line in iter(partial(file.readline, MAX_LINE), ""):
                    if len(line) == MAX_LINE:
                        raise TooLarge(f"A line is longer than the limit of {MAX_LINE:,} characters.")
                    yield line
        except UnicodeError as error:
            cause = (
                f"The file is not a workbook, nor {self.encoding} text throughout, and is best saved as "
                "CSV in UTF-8."
            )
            raise ask(cause, "encoding", "the one that it has, such as cp1250") from error
