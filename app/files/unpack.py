"""The child process that turns a workbook into rows of text. `app.files.workbooks` runs it.

A few hundred bytes can describe gigabytes of cells, and the library aborts its process when memory runs out.
So it gets a process of its own, which imports little in order to start fast.

The workbook is standard input. Standard output gets a line of JSON for each row, and standard error a last
line of JSON with the `sheets`, or with why the workbook is `too_large` or `unreadable`.
"""

import sys
from collections.abc import Iterator
from datetime import date, time
from typing import Any, BinaryIO

import orjson
from python_calamine import CalamineSheet, CalamineWorkbook, SheetVisibleEnum

MAX_SHEETS = 1_000
MAX_CELLS = 15_000_000
MAX_TEXT_BYTES = 500_000_000


class Excess(Exception):
    """Which limit the workbook is past."""


def main(memory: int, seconds: int, longest_row: int) -> None:
    _confine(memory, seconds)
    outcome: dict[str, Any]
    try:
        # Not sys.stdout, which PYTHONUNBUFFERED would make write each row alone.
        with open(sys.stdout.fileno(), "wb", closefd=False) as rows:
            outcome = {"sheets": list(_write(sys.stdin.buffer, rows, longest_row))}
    except Excess as excess:
        outcome = {"too_large": str(excess)}
    except MemoryError:
        outcome = {"too_large": f"{memory // 10**6:,} MB of memory"}
    except OSError as error:
        outcome = {"disk": [error.errno, error.strerror]}
    except BaseException as error:  # the library's panics are no Exception
        outcome = {"unreadable": str(error)[:200]}
    sys.stderr.buffer.write(b"\n" + orjson.dumps(outcome))


def _confine(memory: int, seconds: int) -> None:
    """Only Linux enforces a limit on memory. The one on time is for a child whose parent has been killed."""
    if sys.platform == "linux":
        import resource

        wanted = {resource.RLIMIT_AS: memory, resource.RLIMIT_CPU: 2 * seconds, resource.RLIMIT_CORE: 0}
        for which, most in wanted.items():
            given = resource.getrlimit(which)[0]
            if given == resource.RLIM_INFINITY or given > most:
                resource.setrlimit(which, (most, most))


def _write(workbook: BinaryIO, rows: BinaryIO, longest_row: int) -> Iterator[dict[str, Any]]:
    """Gives each visible sheet's shape, and where its rows are."""
    # Given a file, not its path, the library goes by the content and not by the extension.
    book = CalamineWorkbook.from_filelike(workbook)
    names = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
    if len(names) > MAX_SHEETS:
        raise Excess(f"{MAX_SHEETS:,} sheets")
    cells = written = 0
    for name in names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        height, width, offset = sheet.end[0] + 1 if sheet.end else 0, sheet.width, written
        if (cells := cells + height * width) > MAX_CELLS:
            raise Excess(f"{MAX_CELLS:,} cells")
        for line in _lines(sheet, longest_row) if height else ():
            if (written := written + rows.write(line)) > MAX_TEXT_BYTES:
                raise Excess(f"{MAX_TEXT_BYTES // 10**6:,} MB of text")
        del sheet  # before the next is loaded
        yield {
            "name": name[:300],
            "height": height,
            "width": width,
            "offset": offset,
            "bytes": written - offset,
        }


def _lines(sheet: CalamineSheet, longest_row: int) -> Iterator[bytes]:
    for row in sheet.iter_rows(preserve_errors=True):
        texts = [cell if type(cell) is str else _cell_text(cell) for cell in row]
        if sum(map(len, texts)) + len(texts) > longest_row:
            raise Excess(f"{longest_row:,} characters in a row")
        yield orjson.dumps(texts, option=orjson.OPT_APPEND_NEWLINE)


def _cell_text(cell: Any) -> str:
    if isinstance(cell, float):
        return f"{cell:.0f}" if cell.is_integer() else f"{cell:.15g}"
    if isinstance(cell, date | time):
        return cell.isoformat()
    return str(getattr(cell, "value", cell))  # an error cell has a value, such as #DIV/0!


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
