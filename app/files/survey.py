"""What only the whole file can show. It comes first, so a file that is refused whole has stored nothing."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from app.common.fields import UNNAMED
from app.common.problems import Refusal, TooLarge
from app.files import formats, units, values
from app.files.asking import ask
from app.files.layout import DATE_PARTS, Layout, covariate_field, stem_and_ending
from app.files.table import Chunk, key
from app.files.times import DayOrder, Order, read_zone
from app.files.values import Mark, is_blank, quoted
from app.inference.common import Progress, no_progress

MOST_LABELS = 5_000
FEW_SPECIES = 10
AMOUNTS = ("value", "true_value", "prior_mean", "prior_sd")  # in a quantity's unit
DEPTHS = ("depth", "result_depth")
NUMBERS = (*AMOUNTS, *DEPTHS, "detection_limit", "count", "duration_minutes", "covariates")
DEGREES = ("latitude", "longitude")
MARKS: dict[str | None, Mark] = {"point": ".", "comma": ","}

_LABEL_PARTS = ("quantity", "fraction", "speciation", "statistic", "medium")
_ZONE = re.compile(
    r"(?:UTC|GMT)(?: ?[-+][\d:]+)?|[A-Z][A-Za-z]+/[A-Z][A-Za-z_/]+|[A-Z]{1,3}[SDE]T|[-+]\d\d:\d\d"
)
_ZONE_IN_TITLE = re.compile(rf"(?i:\btime(?:s| ?zone)\b)\D{{0,20}}?\b({_ZONE.pattern})(?!\w)")
_USUAL_QUANTITIES = re.compile(
    r"ph|do|tp|tn|tss|temp(erature)?|(water|air) ?temp\w*|(dissolved )?oxygen|(total )?phosph\w+|nitrate|"
    r"turbidity|conductivity|salinity|secchi( depth)?|e\.? ?coli|rain(fall)?|snow(fall| depth)?"
)


class Tell(NamedTuple):
    """A sign that a column which is not used would change what the rows mean."""

    field: str
    says: str
    name: str  # a pattern for the column's key
    cell: Callable[[str], object]  # for a cell in lower case
    cells: int = 1  # how many different ones it takes


_ZONES = Tell(
    "timezone",
    "a time zone",
    "zone|offset|tz",
    lambda cell: re.match(r"utc|gmt|[-+]\d|\w{4,}/\w|\w\w?[sd]t$", cell),
)
_TELLS = {
    "reading": (
        _ZONES,
        Tell("quantity", "which quantity a row has", "", _USUAL_QUANTITIES.fullmatch, 2),
        Tell("qualifier", "that a value is only a bound", "", {"<", ">", "<=", ">=", "≤", "≥"}.__contains__),
        Tell(
            "qualifier", "that a value is only a bound", "censor|qualif|detect|flag|code", values.qualifier_of
        ),
        Tell(
            "qualifier",
            "that a value is only a bound",
            "censored|nondetect|^bdl|^below",
            {"1", "true", "yes"}.__contains__,
        ),
        Tell("unit", "the values' unit", "unit|uom", units.is_known),
    ),
    "checklist": (
        _ZONES,
        Tell(
            "present", "that a species was absent", "", lambda cell: values.PRESENCE.get(key(cell)) is False
        ),
        Tell("present", "that a species was absent", "absen", {"1", "true", "yes", "y", "x"}.__contains__),
        Tell(
            "present",
            "that a species was absent",
            "presen|detect|occup|seen|found",
            {"0", "false", "no", "n"}.__contains__,
        ),
        Tell("genus", "the genus", "genus", bool),
    ),
}


class Survey:
    """Making one reads the file through once."""

    def __init__(self, layout: Layout, progress: Progress = no_progress) -> None:
        self.layout = layout
        self.places = layout.places | {covariate_field(name): at for name, at in layout.covariates.items()}
        self.numbers = [field for field in self.places if field.partition(".")[0] in NUMBERS]
        self.units_row = self._find_units_row()
        self.titles = " ".join(
            cell for row in layout.table.top[: layout.table.header_row - 1] for cell in row
        )
        self.rows = 0
        self.filled: set[str] = set()  # the fields that some row gives
        self.labels: dict[str, str] = {}  # the names in the quantity's column, each also without its fraction
        self.species: set[str] = set()  # no more than it takes to know that they are many
        self.says_present = False  # whether any row does, so that an empty cell cannot mean it
        self._shown: dict[str, set[Mark]] = {field: set() for field in (*self.numbers, *DEGREES)}
        self._doubts: dict[str, tuple[int, str]] = {}
        self._order = DayOrder()
        is_typed = layout.format in (layout.plain, formats.KOBO) and not layout.is_export
        self._tells: dict[tuple[int, Tell], set[str]] = {
            (at, tell): set()
            for at in (layout.unused() if is_typed else ())
            for tell in _TELLS[layout.plain.holds]
            if layout.is_open(tell.field) and re.search(tell.name, layout.table.keys[at])
        }
        for chunk in self.chunks():
            self._see(chunk)
            progress(self.rows / max(layout.table.size, 1), "Checking the file")

    def chunks(self) -> Iterator[Chunk]:
        for chunk in self.layout.table.chunks():
            if chunk.numbers[0] == self.units_row[0]:
                faults = {place - 1: cause for place, cause in chunk.faults.items() if place}
                chunk = Chunk(chunk.numbers[1:], chunk.rows[1:], faults)
            yield chunk

    def column(self, field: str, chunk: Chunk) -> list[str]:
        """A fraction or a medium is part of what was measured, so it is part of the quantity's name."""
        if field == "observed_at" and DATE_PARTS[0] in self.places:
            at = [self.places.get(part) for part in (field, *DATE_PARTS)]
            return [_date_of(*("" if one is None else row[one].strip() for one in at)) for row in chunk.rows]
        if field != "quantity":
            return chunk.column(self.places[field])
        parts = list(
            zip(*(chunk.column(self.places[one]) for one in _LABEL_PARTS if one in self.places), strict=True)
        )
        labels = {}
        for first, *others in set(parts):
            said = [
                each.strip() for each in others if not (is_blank(each) or each.strip() in ("Water", "None"))
            ]
            labels[first, *others] = label = ", ".join([values.read_text(first), *said])
            if not is_blank(first):
                self.labels[label] = values.read_text(first)
        if len(self.labels) > MOST_LABELS:
            name = quoted(self.layout.name("quantity"))
            raise TooLarge(f"The column {name} names more than the limit of {MOST_LABELS:,} quantities.")
        return [labels[each] for each in parts]

    def order(self) -> Order | None:
        layout = self.layout
        return layout.options.dates or self._order.decide(layout.name("observed_at"), layout.format.dates)

    def mark(self, field: str) -> Mark | None:
        """The decimal mark that its column shows, or else the others."""
        if given := MARKS.get(self.layout.options.decimal) or self.layout.format.decimal:
            return given
        shown = self._shown.get(field) or set().union(*self._shown.values())
        # A workbook's true numbers say nothing of how its text cells were typed.
        if len(shown) == 1 and not self.layout.table.is_workbook:
            return next(iter(shown))
        if field in self._doubts and not shown:
            row, text = self._doubts[field]
            raise ask(
                f"Row {row}, column {quoted(self.layout.table.header[self.places[field]])}: "
                f"{quoted(text)} is ambiguous, "
                "as the file does not show whether its mark is a decimal mark or a thousands separator.",
                "decimal",
                "comma or point",
            )
        return None

    def ending_of(self, place: int) -> str:
        """What the column's heading ends in, or else what stands below it."""
        below = self.units_row[1][place].strip("()[] ")
        return stem_and_ending(self.layout.table.header[place])[1] or (
            "" if is_blank(below) or below[0] == "#" else below
        )

    def zone(self) -> str:
        """The one that a heading or a title states for all the times."""
        layout = self.layout
        if layout.name("observed_at") == "_submission_time":
            return "UTC"
        written = [
            self.ending_of(self.places[field]) for field in ("time", "observed_at") if field in self.places
        ]
        written = [each.upper() if each.lower() in ("utc", "gmt") else each for each in written]
        stated = [
            *filter(_ZONE.fullmatch, written),
            *_ZONE_IN_TITLE.findall(self.titles),
            layout.read_as.zone,
        ][0]
        try:
            read_zone(stated or "UTC", layout.setting.zone)
        except ValueError as error:
            raise Refusal(f"Above the rows: {error}.") from error
        return stated

    def quantities(self) -> dict[str, str]:
        """The program's quantity for each name in the quantity's column that has one."""
        layout, known = self.layout, self.layout.setting.quantities
        given = {name: name for name in known} | layout.setting.remembered.labels
        given |= layout.read_as.labels | layout.labels
        exact = {_spelling(label): name for label, name in given.items() if name in known}
        found = {label: exact[_spelling(label)] for label in self.labels if _spelling(label) in exact}
        # `Phosphorus, Total` is `phosphorus` only while no file has had another phosphorus.
        for name in known.keys() - {*found.values(), *layout.setting.remembered.labels.values()}:
            asked = {key(name), *(key(label) for label in layout.labels if layout.labels[label] == name)}
            like = [label for label, bare in self.labels.items() if key(bare) in asked and label not in found]
            if len(known) == 1 and (name == UNNAMED or UNNAMED in self.labels) and not layout.labels:
                like = list(self.labels)
            if len(set(map(_spelling, like))) == 1:
                found |= dict.fromkeys(like, name)
        return found

    def require_all_understood(self) -> None:
        for (at, tell), cells in self._tells.items():
            if len(cells) >= tell.cells:
                name, examples = self.layout.table.header[at], ", ".join(map(quoted, sorted(cells)[:3]))
                cause = f"The column {quoted(name)} seems to say {tell.says} ({examples}), and is not used."
                raise ask(cause, "column", f"{tell.field}={name} to use it, or {tell.field}= to leave it out")

    def _see(self, chunk: Chunk) -> None:
        places, layout = self.places, self.layout
        for field in self.numbers:
            self._see_marks(field, chunk)
        for field in places.keys() & DEGREES if not self.rows else ():
            self._shown[field] = {
                mark for mark in MARKS.values() if mark in "".join(chunk.column(places[field]))
            }
        if "observed_at" in places and not layout.options.dates:
            self._order.see(chunk.numbers, chunk.column(places["observed_at"]))
        self.filled |= {
            field
            for field in places.keys() - self.filled
            if not all(map(is_blank, chunk.column(places[field])))
        }
        if "quantity" in places:
            self.column("quantity", chunk)
        if "present" in places:
            self.says_present |= any(
                values.PRESENT.get(key(cell)) for cell in set(chunk.column(places["present"]))
            )
        if "species" in places and len(self.species) <= FEW_SPECIES:
            self.species.update(chunk.column(places["species"]))
        distinct = {
            at: {cell.strip()[:40].casefold() for cell in set(chunk.column(at))} for at, _ in self._tells
        }
        for (at, tell), cells in self._tells.items():
            cells.update(filter(tell.cell, distinct[at] - values.MISSING_WORDS) if len(cells) < 3 else ())
        self.rows += len(chunk.rows)

    def _see_marks(self, field: str, chunk: Chunk) -> None:
        column, shown = chunk.column(self.places[field]), self._shown[field]
        for mark in set(MARKS.values()) - shown:
            for text in [text for text in dict.fromkeys(column) if mark in text]:
                marks = values.marks_of(text)
                if len(marks) == 1:
                    shown.update(marks)
                # 1.250 is in doubt only in a file whose separator hints at decimal commas.
                elif (
                    marks
                    and field not in self._doubts
                    and (mark == "," or self.layout.table.separator == ";")
                ):
                    self._doubts[field] = chunk.numbers[column.index(text)], text
                if mark in shown:
                    break

    def _find_units_row(self) -> tuple[int, list[str]]:
        """A first row with no number, and with units or with no observer, is the header's second line."""
        chunk, places = next(self.layout.table.chunks(), None), self.places
        who = next((places[field] for field in ("observer", "site", "observed_at") if field in places), None)
        if chunk and who is not None:
            row = chunk.rows[0]
            has_number = any(re.match(r"\s*[-+<>.,]?\d", cell) for cell in row)
            is_data = has_number or ("species" in places and not is_blank(row[places["species"]]))
            in_values = (row[places[field]].strip("()[] ") for field in self.layout.measures.values())
            if not is_data and (
                is_blank(row[who]) or row[who][0] == "#" or any(map(units.is_known, in_values))
            ):
                return chunk.numbers[0], row
        return 0, [""] * len(self.layout.table.header)


def _spelling(label: str) -> str:
    """Unlike a column's key, it keeps what is in brackets."""
    return key(re.sub(r"[()\[\]]", " ", label)) or label


def _date_of(day: str, year: str, month: str, hour: str, minute: str) -> str:
    """With the year first and in full, so that no other order can be read into it."""
    if not (day.isdigit() and len(day) <= 2):
        return day  # a whole date, or none
    clock = "" if is_blank(hour) else f" {hour:0>2}:{minute:0>2}" if len(hour) <= 2 else f" {hour}"
    return f"{year:0>4}-{month:0>2}-{day:0>2}{clock}"
