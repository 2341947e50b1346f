"""Whole columns in memory, for a job that needs every row to be right."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from app.common.problems import Refusal
from app.files.table import Table
from app.files.values import Mark, decimal_mark, is_missing, quoted, read_id, read_number


@dataclass
class Columns:
    rows: list[int]  # each row's number in the file
    cells: dict[str, list[str]]
    is_workbook: bool

    @classmethod
    def of(cls, table: Table, names: Iterable[str]) -> "Columns":
        places = {name: table.index(name) for name in names}
        columns = cls([], {name: [] for name in places}, table.is_workbook)
        for chunk in table.chunks():
            for place, cause in chunk.faults.items():
                raise Refusal(f"Row {chunk.numbers[place]}: {cause}.")
            columns.rows += chunk.numbers
            for name, index in places.items():
                columns.cells[name] += chunk.column(index)
        return columns

    def ids(self, name: str) -> list[str]:
        read = {text: read_id(text) for text in set(self.cells[name])}
        return [read[text] for text in self.cells[name]]

    def numbers(self, name: str) -> list[float]:
        mark: Mark | None = None if self.is_workbook else decimal_mark(self.cells[name])
        return self.read(name, lambda text: read_number(text, mark))

    def read(self, name: str, read: Callable[[str], float]) -> list[float]:
        """NaN where missing. Refuses a cell that cannot be read, naming its row."""
        known: dict[str, float] = {}
        for row, text in zip(self.rows, self.cells[name], strict=True):
            if text not in known:
                try:
                    known[text] = float("nan") if is_missing(text) else read(text)
                except ValueError as error:
                    raise Refusal(f"Row {row}, column {quoted(name)}: {error}.") from error
        return [known[text] for text in self.cells[name]]
