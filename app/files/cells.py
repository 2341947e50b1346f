"""From a file's cells to typed fields. What only the whole file can show is settled first."""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, time, tzinfo
from functools import cached_property, partial
from typing import Any

from app.common.problems import Refusal
from app.files import values
from app.files.formats import DARWIN_CORE
from app.files.layout import Layout, covariate_field
from app.files.table import Chunk, bracketed
from app.files.times import DayOrder, read_time
from app.files.values import Mark, is_missing, quoted

# One row's fields, None where missing, and times in seconds. Also its `row` number, its `place` among
# the rows of data and, if it cannot be read, `refused`: the field and the cause.
Entry = dict[str, Any]

AMOUNTS = ("value", "true_value", "prior_mean", "prior_sd")
_NUMBERS = (*AMOUNTS, "count", "duration_minutes")
_DEGREES = ("latitude", "longitude")
_IDS = ("id", "instance", "revision", "event", "site", "checklist", "group")
_VERDICT_FIELDS = ("true_value", "true_species", "verdict", "note")
_MARKS: dict[str | None, Mark] = {"point": ".", "comma": ","}


class Reader:
    """Making one reads the file through once, so a file that is refused whole has stored nothing."""

    def __init__(self, layout: Layout, unit: str, zone: tzinfo, is_possible: Callable[[float], bool]) -> None:
        """A code for a missing value is taken as one only where it is not possible as a value."""
        self.layout, self._zone, self._is_possible = layout, zone, is_possible
        self.places = layout.places | {covariate_field(name): at for name, at in layout.covariates.items()}
        self._numbers = [field for field in self.places if field in _NUMBERS or "." in field]
        self.by_place = False  # whether a row had nothing to be known by but its place in the file
        self._unit = unit
        self._units_row = self._find_units_row()
        self.units = {field: self._unit_of(field) for field in AMOUNTS if field in self.places}
        self._survey()

    def entries(self) -> Iterator[Entry]:
        first = 0
        for chunk in self.chunks():
            refused = {place: ("", cause) for place, cause in chunk.faults.items()}
            columns: dict[str, Sequence[Any]] = {
                "row": chunk.numbers,
                "place": range(first, first := first + len(chunk.rows)),
            }
            for field in self.places.keys() - {"time", "unit"}:
                columns[field] = self._read_column(field, chunk, refused)
            if self.layout.options.observer:
                columns["observer"] = [self.layout.options.observer] * len(chunk.rows)
            entries = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
            for place, why in refused.items():
                entries[place]["refused"] = why
            yield from entries

    def chunks(self) -> Iterator[Chunk]:
        for chunk in self.layout.table.chunks():
            if chunk.numbers[0] == self._units_row[0]:
                faults = {place - 1: cause for place, cause in chunk.faults.items() if place}
                chunk = Chunk(chunk.numbers[1:], chunk.rows[1:], faults)
            yield chunk

    @cached_property
    def digest(self) -> str:
        """Of the cells and not the bytes, so saving the file again or adding verdicts does not change it."""
        verdicts = {self.places.get(field) for field in _VERDICT_FIELDS}
        keys = self.layout.table.keys
        kept = sorted((at for at, key in enumerate(keys) if key and at not in verdicts), key=keys.__getitem__)
        digest = hashlib.sha256()
        for chunk in self.chunks():
            digest.update("".join(f"{row[at].strip()}\0" for row in chunk.rows for at in kept).encode())
        return digest.hexdigest()[:16]

    def column_name(self, field: str) -> str:
        return self.layout.table.header[self.places[field]] if field in self.places else field

    def _read_column(self, field: str, chunk: Chunk, refused: dict[int, tuple[str, str]]) -> list[Any]:
        """Cells repeat, so each distinct one is read once."""
        read = self._reader_of(field)
        cells: Sequence[Any] = chunk.column(self.places[field])
        beside = "time" if field == "observed_at" else "unit" if field in AMOUNTS else ""
        paired = beside in self.places
        if paired:
            cells = list(zip(cells, chunk.column(self.places[beside]), strict=True))
        known, causes = {}, {}
        for cell in set(cells):
            try:
                known[cell] = read(*cell) if paired else read(cell)
            except ValueError as error:
                known[cell], causes[cell] = None, str(error)
        for place, cell in enumerate(cells if causes else ()):
            if cell in causes:
                refused[place] = min(refused.get(place, ("~", "")), (field, causes[cell]))
        return list(map(known.__getitem__, cells))

    def _reader_of(self, field: str) -> Callable[..., Any]:
        if field == "observer":
            return lambda text: values.read_id(text) or None
        if field in AMOUNTS:
            return partial(self._amount, field)
        if field == "observed_at":
            return partial(self._time, UTC if self.column_name(field) == "_submission_time" else self._zone)
        read: Callable[[str], Any] = values.read_text
        if field in _IDS:
            read = values.read_id
        elif field in _DEGREES:
            read = _degrees
        elif field == "complete":
            read = values.read_flag
        elif field == "count":
            read = partial(_count, mark=self._marks[field])
        elif field in self._numbers:
            read = partial(values.read_number, mark=self._marks[field])
        missing = is_missing if field in (*self._numbers, *_DEGREES) else values.is_blank
        return lambda text: None if missing(text) else read(text)

    def _amount(self, field: str, text: str, unit: str = "") -> Any:
        """The value comes with its qualifier."""
        if is_missing(text):
            return None
        given = unit if unit and not values.is_blank(unit) else self.units[field]
        amount = values.read_value(text, self._unit, self._marks[field], given)
        if values.is_missing_code(text) and not self._is_possible(amount[0]):
            return None
        return amount if field == "value" else amount[0]

    def _time(self, zone: tzinfo, text: str, clock: str = "") -> Any:
        if values.is_blank(text):
            return None
        moment = read_time(text, zone, self._order, clock if clock and not values.is_blank(clock) else "")
        # There midnight stands for no time, and as midnight UTC it could be the program's day before.
        if self.layout.format is DARWIN_CORE and moment.time() == time():
            moment = moment.replace(tzinfo=zone)
        return moment.timestamp()

    def _find_units_row(self) -> tuple[int, list[str]]:
        """A first row with no observer and no digit is the header's second line."""
        chunk = next(self.layout.table.chunks(), None)
        if chunk and "observer" in self.places:
            row = chunk.rows[0]
            if values.is_blank(row[self.places["observer"]]) and not re.search(r"\d", "".join(row)):
                return chunk.numbers[0], row
        return 0, [""] * len(self.layout.table.header)

    def _unit_of(self, field: str) -> str:
        """From an option, else from the file, else as remembered. Other amounts follow the values."""
        name, below = self.column_name(field), self._units_row[1][self.places[field]].strip("()[] ")
        ending = re.split(r"[\s_]", name)[-1].casefold()
        written = bracketed(name) or (ending if ending in values.MILLIMETRES else "")
        written = written or ("" if values.is_blank(below) else below)
        if self.layout.unit and written.casefold() not in values.MILLIMETRES:
            written = ""  # such as the 24 h of `Rain (24 h)`, which the user has explained
        unit = (self.layout.options.unit if field == "value" else "") or written or self.layout.unit
        if not unit and field != "value" and "value" in self.places:
            return self._unit_of("value")
        try:
            values.convert(1, unit, self._unit)
        except ValueError as error:
            fix = f"If it is in {self._unit}, set the option unit to that."
            raise Refusal(f"Column {quoted(name)}: {error}. {fix}", field="unit") from error
        return unit

    def _survey(self) -> None:
        shown: dict[str, set[Mark]] = {field: set() for field in (*self._numbers, *_DEGREES)}
        doubts: dict[str, tuple[int, str]] = {}
        order = DayOrder()
        self.size = 0
        for chunk in self.chunks():
            for field in self._numbers:
                self._see_marks(field, chunk, shown[field], doubts)
            for field in self.places.keys() & _DEGREES if not self.size else ():
                shown[field] = {
                    mark for mark in _MARKS.values() if mark in "".join(chunk.column(self.places[field]))
                }
            if "observed_at" in self.places and not self.layout.options.dates:
                order.see(chunk.numbers, chunk.column(self.places["observed_at"]))
            self.size += len(chunk.rows)
        self._order = self.layout.options.dates or order.decide(
            self.column_name("observed_at"), self.layout.format.dates
        )
        anywhere = set().union(*shown.values())
        self._marks = {field: self._mark(field, shown[field] or anywhere, doubts) for field in self._numbers}

    def _see_marks(
        self, field: str, chunk: Chunk, shown: set[Mark], doubts: dict[str, tuple[int, str]]
    ) -> None:
        column = chunk.column(self.places[field])
        for mark in set(_MARKS.values()) - shown:
            for text in [text for text in dict.fromkeys(column) if mark in text]:
                marks = values.marks_of(text)
                if len(marks) == 1:
                    shown.update(marks)
                # 1.250 is in doubt only in a file whose separator hints at decimal commas.
                elif marks and field not in doubts and (mark == "," or self.layout.table.separator == ";"):
                    doubts[field] = chunk.numbers[column.index(text)], text
                if mark in shown:
                    break

    def _mark(self, field: str, shown: set[Mark], doubts: dict[str, tuple[int, str]]) -> Mark | None:
        if given := _MARKS.get(self.layout.options.decimal) or self.layout.format.decimal:
            return given
        # A workbook's true numbers say nothing of how its text cells were typed.
        if len(shown) == 1 and not self.layout.table.is_workbook:
            return next(iter(shown))
        if field in doubts and not shown:
            row, text = doubts[field]
            raise Refusal(
                f"Row {row}, column {quoted(self.column_name(field))}: {quoted(text)} is ambiguous, "
                "as the file does not show whether its mark is a decimal mark or a thousands separator. "
                "Set the option decimal to comma or point.",
                field="decimal",
            )
        return None


def _degrees(text: str) -> float:
    """Degrees have no thousands, so either mark is the decimal one."""
    return values.read_number(text.replace(",", ".").removesuffix("°"))


def _count(text: str, mark: Mark | None) -> int | None:
    """X means present, but not counted."""
    if text.strip().casefold() == "x" or values.is_missing_code(text):
        return None
    count = values.read_number(text, mark)
    if not count.is_integer():
        raise ValueError(f"{quoted(text)} is not a whole number")
    return int(count)
