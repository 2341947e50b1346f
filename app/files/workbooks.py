"""A workbook's sheets, unpacked to disk by a child process, so that no workbook fills this one's memory."""

import os
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any

import orjson

from app.common.problems import Refusal, TooLarge, Unavailable
from app.files import sources

MAX_MEMORY = 2_000_000_000  # bytes
MAX_SECONDS = 120
TURN_SECONDS = 30

_turn = threading.Lock()  # one child at a time, so that their memory does not add up


class Unpacked:
    """A temporary file with no name, which lasts as long as any of its sheets."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile(prefix="fieldcheck-")  # noqa: SIM115
        weakref.finalize(self, self.file.close)

    def lines(self, offset: int) -> Iterator[bytes]:
        """Each reader keeps its own place, since one may start while another is halfway."""
        self.file.seek(offset)
        while lines := self.file.readlines(1 << 16):
            offset = self.file.tell()
            yield from lines
            self.file.seek(offset)


@dataclass
class Sheet:
    unpacked: Unpacked
    name: str
    height: int
    width: int
    offset: int
    bytes: int
    encoding: str = "workbook"
    doubtful = ()

    def top(self, count: int) -> Iterator[list[str]]:
        return islice(self.rows(0), count)

    def top_cells(self, count: int) -> list[list[str]]:
        return [[cell.strip()[:300] for cell in row] for row in self.top(count)]

    def separator(self, start: int) -> str:
        return ""

    def rows(self, start: int, quotes: bool = True) -> Iterator[list[str]]:
        return map(orjson.loads, islice(self.unpacked.lines(self.offset), start, self.height))


def sheets(path: Path) -> dict[str, Sheet]:
    """A workbook's visible sheets, by name."""
    unpacked = Unpacked()
    if not _turn.acquire(timeout=TURN_SECONDS):
        raise Unavailable("Other workbooks are being read. Send this one again in a minute.")
    try:
        outcome = _unpack(path, unpacked.file)
    finally:
        _turn.release()
    if "disk" in outcome:
        raise OSError(*outcome["disk"])
    if "too_large" in outcome:
        raise TooLarge(
            f"The workbook takes more than the limit of {outcome['too_large']}. "
            "Delete stray cells far from the table, or save it as CSV."
        )
    if "unreadable" in outcome:
        raise Refusal(
            f"The file cannot be opened as a workbook ({outcome['unreadable']}). "
            "Remove its password if it has one."
        )
    found = [Sheet(unpacked, **sheet) for sheet in outcome["sheets"]]
    for sheet in found:
        sources.check_shape(sheet.height - 1, sheet.width)
    return {sheet.name: sheet for sheet in found}


def _unpack(path: Path, rows: IO[bytes]) -> dict[str, Any]:
    # By its path and with -P, so that nothing in the working directory can stand in for a module.
    command = [sys.executable, "-P", str(Path(__file__).with_name("unpack.py"))]
    try:
        with path.open("rb") as workbook:
            child = subprocess.run(
                [*command, *map(str, (MAX_MEMORY, MAX_SECONDS, sources.MAX_LINE))],
                stdin=workbook,
                stdout=rows,
                stderr=subprocess.PIPE,
                env=os.environ | {"RUST_BACKTRACE": "0"},  # writing one needs memory, and can hang without
                timeout=MAX_SECONDS,
            )
    except subprocess.TimeoutExpired:
        return {"too_large": f"{MAX_SECONDS} seconds to read"}
    if child.returncode == 1:  # Python's own failure, such as a broken installation: not the file's fault
        raise RuntimeError(child.stderr.decode(errors="replace"))
    if child.returncode:
        return {"too_large": f"{MAX_MEMORY // 10**6:,} MB of memory"}
    return orjson.loads(child.stderr.splitlines()[-1])
