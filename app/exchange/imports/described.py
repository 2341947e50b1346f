"""What the files share that describe and do not observe: those of observers, sites and taxa."""

from collections.abc import Callable, Mapping
from pathlib import Path

from app.common.problems import Refusal, TooLarge
from app.exchange.imports.schemas import REFUSALS_SHOWN, Refusals, RefusedRow
from app.files.submissions import why
from app.files.table import Table

# They are held in memory.
MOST_CELLS = 3_000_000
MOST_BYTES = 50_000_000


def small_table(path: Path, names: list[str]) -> Table:
    table = Table(path, names)
    if table.bytes > MOST_BYTES or table.size * len(table.header) > MOST_CELLS:
        most = f"{MOST_CELLS:,} cells and {MOST_BYTES // 10**6} MB of text"
        raise TooLarge(f"A file of observers, sites or taxa may have at most {most}.")
    return table


def each_row(table: Table, take: Callable[[list[str]], None], columns: Mapping[str, str] = {}) -> Refusals:
    """Pass each row to `take`, which may refuse it. `columns` has the file's own names for fields."""
    found = Refusals(refused=0, refusals=[])
    for chunk in table.chunks():
        for at, (number, row) in enumerate(zip(chunk.numbers, chunk.rows, strict=True)):
            try:
                if at in chunk.faults:
                    raise Refusal(chunk.faults[at])
                take(row)
            except Refusal as refusal:
                found.refused += 1
                if found.refused <= REFUSALS_SHOWN:
                    field, cause = why(refusal)
                    found.refusals.append(
                        RefusedRow(row=number, column=columns.get(field, field), cause=cause)
                    )
    return found
