"""From a file's cells to typed fields."""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, time, timedelta, tzinfo
from functools import cached_property, partial
from itertools import repeat
from operator import itemgetter
from typing import Any

from app.files import formats, kobo_export, values
from app.files.amounts import Amounts, Elsewhere
from app.files.survey import DEGREES, Survey
from app.files.table import TOTAL, Chunk
from app.files.times import ClockError, read_span, read_time, read_zone
from app.files.values import Mark, is_blank, is_missing, quoted

# One observation's fields, None where missing, and times in seconds. A row with several quantities gives one
# for each. Besides, it has:
#   row, place, serial: its row's number and place among the rows of data, and its own place
#   clock_time: its time as if that were UTC, unless the file states a zone
#   rest: a hash of the cells that say neither who, when, where nor what
#   refused: the field and the cause, if it cannot be read
#   notes: sentences for the report
Entry = dict[str, Any]

OF_THE_VALUE = ("value", "qualifier", "quantity", "detection_limit")  # a fault in these leaves no value

_IDS = ("id", "instance", "revision", "event", "site", "checklist", "group", "replicate")
_SUBJECTS = ("observer", "site", "species")
_VERDICT_FIELDS = ("true_value", "true_species", "verdict", "finding", "days", "note")
_IDENTIFYING = (*_IDS, *_SUBJECTS, *DEGREES, "observed_at", "time", "quantity", "depth", "count")
# Read only along with another field.
_BESIDE = re.compile(
    r"(time|timezone|detection_limit|\w*unit|qualifier|fraction|speciation|statistic|medium)(\..*)?"
    r"|observed_at\..*"
)
_SUMMARY = re.compile(
    r"(\S+ )?(sub-?)?totals?( .*|:)?|(\S+ )?(average|avg|median|summe|gesamt|moyenne|promedio)\W*", re.I
)
_UNDATED_SUMMARY = re.compile(r"(sum|mean)\W*", re.I)  # these are also people's names
_GRADES = {"research": True, "needs_id": False, "casual": False}  # iNaturalist's
_US_HOURS = {"A": -4, "E": -5, "C": -6, "M": -7, "P": -8, "AK": -9, "H": -10, "HA": -10, "S": -11, "G": 10}
_US_ZONES = {f"{name}{kind}T": str(_US_HOURS[name] + (kind == "D")) for name in _US_HOURS for kind in "SD"}


class Reader:
    """Making one refuses a file that cannot be read as it stands."""

    def __init__(self, survey: Survey) -> None:
        self.survey, self.layout, self.places = survey, survey.layout, survey.places
        survey.require_all_understood()
        self.amounts = Amounts(survey)
        self._chunks: Callable[[], Iterator[Chunk]] = survey.chunks
        self.order, self.zone = survey.order(), survey.zone()
        self.marks = {field: survey.mark(field) for field in survey.numbers}
        self.size = survey.rows * max(len(self.layout.measures), 1)  # how many entries
        # A few refused rows cannot show it, but their file says so.
        self.is_dated = "observed_at" in survey.filled or "observed_at" in self.layout.read_as.options.columns
        self.by_place = False  # whether a row had nothing to be known by but its place in the file
        # Of the observations that were stored before: the hash of the id that each stands in for, by key, and
        # the keys of those that a row has spoken of.
        self.claimed: dict[int, int] = {}
        self.met: set[int] = set()

    def stop_after(self, rows: int) -> None:
        """For a preview. What the whole file has shown still counts."""
        first = next(self.survey.chunks(), Chunk())
        faults = {place: cause for place, cause in first.faults.items() if place < rows}
        self._chunks = lambda: iter([Chunk(first.numbers[:rows], first.rows[:rows], faults)])

    def entries(self) -> Iterator[Entry]:
        layout, first = self.layout, 0
        measures = layout.measures if len(layout.measures) > 1 else {}
        fields = [
            field for field in self.places if not (_BESIDE.fullmatch(field) or field in measures.values())
        ]
        named = {at for field, at in self.places.items() if field in _IDENTIFYING}
        named |= set() if measures else {self.places[field] for field in layout.measures.values()}
        rest = [at for at in range(len(layout.table.header)) if at not in named]
        for chunk in self._chunks():
            refused = {place: ("", cause) for place, cause in chunk.faults.items()}
            places = range(first, first := first + len(chunk.rows))
            columns: dict[str, Sequence[Any]] = {"row": chunk.numbers, "place": places, "serial": places}
            columns |= {field: self._read_column(field, chunk, refused) for field in fields}
            self._complete(columns)
            if rest:
                cells = (map(str.strip, chunk.column(at)) for at in rest)
                columns["rest"] = list(map(hash, zip(*cells, strict=True)))
            entries = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
            yield from self._each_quantity(entries, chunk, refused) if measures else _marked(entries, refused)

    @cached_property
    def digest(self) -> str:
        """Of the cells and not the bytes, so saving the file again or adding verdicts does not change it."""
        verdicts = {self.places.get(field) for field in _VERDICT_FIELDS}
        keys = self.layout.table.keys
        kept = sorted((at for at, key in enumerate(keys) if key and at not in verdicts), key=keys.__getitem__)
        digest = hashlib.sha256()
        for chunk in self.survey.chunks():
            digest.update("".join(f"{row[at].strip()}\0" for row in chunk.rows for at in kept).encode())
        return digest.hexdigest()[:16]

    def blame(self, entry: Entry) -> tuple[str, str]:
        """The file's own name for the column at fault in a refused entry, and the cause."""
        field, cause = entry["refused"]
        own = self.layout.measures.get(entry.get("quantity") or "", "value").removeprefix("value")
        place = self.places.get(field + own, self.places.get(field))
        return field if place is None else self.layout.table.header[place], cause

    def _complete(self, columns: dict[str, Sequence[Any]]) -> None:
        layout, size = self.layout, len(columns["row"])
        if "observed_at" in columns:
            times = [each or (None, None, None) for each in columns["observed_at"]]
            for at, field in enumerate(("observed_at", "clock_time", "span")):
                columns[field] = list(map(itemgetter(at), times))
        if layout.observer:
            columns["observer"] = [name or layout.observer for name in columns.get("observer", [None] * size)]
        if len(layout.measures) == 1:
            [(quantity, field)] = layout.measures.items()
            only = quantity or next(iter(layout.setting.quantities))
            columns["value"] = columns.pop(field)
            labels = columns.get("quantity", repeat(None, size))
            columns["quantity"] = [self.amounts.named.get(label) if label else only for label in labels]
        if depths := columns.pop("result_depth", None):
            others = columns.get("depth", depths)
            columns["depth"] = [
                other if own is None else own for own, other in zip(depths, others, strict=True)
            ]

    def _each_quantity(
        self, rows: list[Entry], chunk: Chunk, refused: dict[int, tuple[str, str]]
    ) -> Iterator[Entry]:
        found = []
        for turn, (quantity, field) in enumerate(self.layout.measures.items()):
            own, step = dict(refused), len(self.layout.measures)
            pairs = zip(rows, self._read_column(field, chunk, own), strict=True)
            more = [
                row | {"quantity": quantity, "value": value, "serial": row["place"] * step + turn}
                for row, value in pairs
            ]
            found.append(_marked(more, own))
        return (entry for visit in zip(*found, strict=True) for entry in visit)

    def _read_column(self, field: str, chunk: Chunk, refused: dict[int, tuple[str, str]]) -> list[Any]:
        """Cells repeat, so each distinct one is read once."""
        read, beside = self._reader_of(field)
        beside = {part: other for part, other in beside.items() if other in self.places}
        cells: Sequence[Any] = self.survey.column(field, chunk)
        if beside:
            cells = list(
                zip(cells, *(self.survey.column(other, chunk) for other in beside.values()), strict=True)
            )
        known, causes = {}, {}
        for cell in set(cells):
            try:
                known[cell] = (
                    read(cell[0], **dict(zip(beside, cell[1:], strict=True))) if beside else read(cell)
                )
            except ValueError as error:
                own = "value" if field.startswith("value") else field
                known[cell] = None
                causes[cell] = error.field if isinstance(error, Elsewhere) else own, str(error)
        for place, cell in enumerate(cells if causes else ()):
            if cell in causes:
                refused[place] = min(refused.get(place, causes[cell]), causes[cell], key=_precedence)
        return list(map(known.__getitem__, cells))

    def _reader_of(self, field: str) -> tuple[Callable[..., Any], dict[str, str]]:
        """What reads a cell, and the fields that it takes too."""
        if field in self.amounts.units:
            return partial(self.amounts.read, field), self.amounts.beside(field)
        if field == "observed_at":
            return self._time, {"clock": "time", "zone": "timezone"}
        if field == "observer":
            return self._subject, {}
        readers: dict[str, Callable[[str], Any]] = {
            **dict.fromkeys(_IDS, values.read_id),
            **dict.fromkeys(DEGREES, partial(values.read_degrees, field)),
            **{name: partial(values.read_number, mark=mark) for name, mark in self.marks.items()},
            **{name: partial(_screened, *screen) for name, screen in self.layout.format.screens.items()},
            "site": self._subject,
            "species": partial(self._subject, read=values.read_text),
            "complete": values.read_flag,
            "present": values.read_presence,
            "vetted": lambda text: _GRADES[text] if text in _GRADES else values.read_flag(text),
            "count": partial(_count, mark=self.marks.get("count")),
            "changed_at": lambda text: read_time(text, UTC, self.order).timestamp(),
            "quantity": str,
        }
        read = readers.get(field, values.read_text)
        missing = is_missing if field in (*self.marks, *DEGREES) else is_blank
        return lambda text: None if missing(text) else read(text), {}

    def _subject(self, text: str, read: Callable[[str], str] = values.read_id) -> str | None:
        """An observer, a site or a species, unless the row sums others up."""
        name = read(text)
        is_typed = self.layout.format is self.layout.plain and not self.layout.is_export
        if is_typed and (
            _SUMMARY.fullmatch(name[:100]) or (not self.is_dated and _UNDATED_SUMMARY.fullmatch(name))
        ):
            raise Elsewhere("", TOTAL)
        return name if name and name != kobo_export.NO_NAME else None

    def _time(
        self, text: str, clock: str = "", zone: str = ""
    ) -> tuple[float, float | None, float | None] | None:
        """The moment, its `clock_time`, and how many minutes it lasts if it is a span."""
        if is_blank(text):
            return None
        home, format = self.layout.setting.zone, self.layout.format
        clock, zone = clock and ("" if is_blank(clock) else clock), zone and ("" if is_blank(zone) else zone)
        try:
            start, end = read_span(text, home, self.order, clock)
        except ClockError as error:
            raise Elsewhere("time", str(error)) from error
        if end and format.holds == "reading":
            raise ValueError(f"{quoted(f'{text} {clock}')} is a span of time, and a reading has one time")
        # A bare day is the program's: as midnight in another zone, it could be the day before.
        # In Darwin Core midnight stands for no time.
        has_clock = ":" in text or clock or self.layout.is_export
        is_day = start.time() == time() and (format is formats.DARWIN_CORE or not has_clock)
        span = (end - start) / timedelta(minutes=1) if end else None
        if span and is_day and end and end.time() == time():
            span = max(span, 2 * 24 * 60)  # of whole days, so it says nothing of effort
        stated = None if is_day else start.tzinfo or self._zone(zone)
        seconds = start.replace(tzinfo=stated or home).timestamp()
        return seconds, None if stated else start.replace(tzinfo=UTC).timestamp(), span

    def _zone(self, text: str) -> tzinfo | None:
        if self.layout.format is formats.WATER_QUALITY_PORTAL:
            text = _US_ZONES.get(text.strip(), text)
        try:
            return read_zone(text or self.zone, self.layout.setting.zone) if text or self.zone else None
        except ValueError as error:
            raise Elsewhere("timezone", str(error)) from error


def _precedence(why: tuple[str, str]) -> tuple[bool, bool, str]:
    """What is wrong with the whole row comes first, and then what is wrong with its value."""
    return bool(why[0]), why[0] not in OF_THE_VALUE, why[0]


def _marked(entries: list[Entry], refused: dict[int, tuple[str, str]]) -> list[Entry]:
    for place, why in refused.items():
        entries[place]["refused"] = why
    return entries


def _screened(start: str, cause: str, text: str) -> None:
    if re.match(start, text.strip(), re.IGNORECASE):
        raise ValueError(f"{quoted(text)} {cause}")


def _count(text: str, mark: Mark | None) -> int | None:
    """X means present, but not counted."""
    if text.strip().casefold() == "x" or values.is_missing_code(text):
        return None
    count = values.read_number(text, mark)
    if not count.is_integer():
        raise ValueError(f"{quoted(text)} is not a whole number")
    return int(count)
