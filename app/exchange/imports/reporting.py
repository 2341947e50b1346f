"""What an import tells of its rows: the counts, the notes, and the refused rows as a file."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence

from app.common import limits
from app.exchange.imports.schemas import REFUSALS_SHOWN, Counts, RefusedRow, Report
from app.files import kobo_export, units
from app.files.asking import fix
from app.files.cells import Entry, Reader
from app.files.formats import KOBO
from app.files.layout import NOBODY
from app.files.options import Options, ReadAs
from app.files.spool import batched
from app.files.table import RETURNED
from app.files.values import guard, guard_cell, quoted
from app.files.writing import csv_text

REFUSED_KEPT = 50_000

_ERASED = "Rows of erased people were left out, and count as duplicates"
_MERGED = "Merged into an earlier row's record of the same species on the same list, with their counts added"
_UNCOMPARED = (
    "Known as duplicates by observer, place, time and value, without a look at the columns that are not used"
)


class Tally:
    def __init__(self, reader: Reader, report: Report) -> None:
        self._reader, self._report = reader, report
        self.refused: dict[int, list[tuple[str, str, str | None]]] = {}  # by row: column, cause and quantity
        self.names: dict[str, set[str]] = {"observer": set(), "site": set()}
        self._notes: Counter[str] = Counter()
        self._first: dict[str, int] = {}

    def count(self, entries: Sequence[Entry]) -> None:
        report, layout = self._report, self._reader.layout
        for field, names in self.names.items():
            given = filter(None, (entry.get(field) for entry in entries))
            names.update(one for one in given if len(one) <= limits.ID_LENGTH)  # no longer one is stored
        for entry in entries:
            if "refused" not in entry:
                self._take_in(entry)
                continue
            entry["status"] = "refused"
            if len(self.refused) < REFUSED_KEPT:
                fault = *self._reader.blame(entry), entry.get("quantity")
                self.refused.setdefault(entry["row"], []).append(fault)
        outcomes = Counter((one.get("quantity"), one["status"]) for one in entries)
        for (quantity, outcome), count in outcomes.items():
            report.add(outcome, count)
            has_column = layout.measures.get(quantity or "", "value") != "value"
            if quantity and (has_column or len(layout.setting.quantities) > 1):
                report.quantities.setdefault(quantity, Counts()).add(outcome, count)

    def _take_in(self, entry: Entry) -> None:
        """All but the outcome of one that was not refused."""
        report, layout, status = self._report, self._reader.layout, entry["status"]
        notes = [] if status == "missing" and layout.measures else [*entry.get("notes", ())]
        if status == "duplicate":
            is_loose = report.unused_columns and layout.format is layout.plain and layout.measures
            if "erased" in entry:
                notes.append(_ERASED)
            elif is_loose and not entry.get("id"):
                notes.append(_UNCOMPARED)
        elif entry.get("merged"):
            notes.append(_MERGED)
            report.merged += 1
        for sentence in notes:
            self._notes[sentence] += 1
            self._first[sentence] = min(entry["row"], self._first.setdefault(sentence, entry["row"]))
        # A dry run trains nothing, so it counts only what takes no model to see.
        if report.status == "dry_run" and status == "stored" and (row := entry.get("observation")):
            report.suspect += row.doubt in ("out_of_range", "future_time") and not row.verdict

    def finish(self) -> None:
        self._report.notes = [*notes_on(self._reader), *self._notes_on_rows()]
        self._report.refusals = [
            RefusedRow(row=row, column=column, cause=cause)
            for row in sorted(self.refused)[:REFUSALS_SHOWN]
            for column, cause in dict.fromkeys(one[:2] for one in self.refused[row])
        ]

    def refused_rows(self, read_as: ReadAs) -> str:
        """CSV that can be mended and imported: each row's number, column and cause, and then its cells."""
        reader, how = self._reader, RETURNED[3] + read_as.model_dump_json(exclude_defaults=True)
        header = csv_text([[*RETURNED[:3], how, *map(guard_cell, reader.layout.table.header)]])
        lines = (
            csv_text([self._returned(number, cells)])
            for chunk in (reader.survey.chunks() if self.refused else ())
            for number, cells in zip(chunk.numbers, chunk.rows, strict=True)
            if number in self.refused
        )
        kept = next(batched(lines, REFUSED_KEPT), [])
        if len(kept) < len(self.refused):
            self._report.notes.append(f"The refused rows are so long that only {len(kept):,} are given back.")
        return "".join([header, *kept]).replace("\0", "")

    def _returned(self, number: int, cells: list[str]) -> list[object]:
        reader, refused = self._reader, self.refused[number]
        if not reader.is_dated and "id" not in reader.places and len(reader.layout.measures) > 1:
            # Nothing would tell that the row's other readings are stored already.
            done = {
                reader.places[field]
                for name, field in reader.layout.measures.items()
                if name not in [one[2] for one in refused]
            }
            cells = ["" if at in done else cell for at, cell in enumerate(cells)]
        columns, causes = ("; ".join(dict.fromkeys(str(one[at]) for one in refused)) for at in (0, 1))
        return [number, guard(columns), guard(causes), "", *map(guard_cell, cells)]

    def _notes_on_rows(self) -> Iterator[str]:
        for sentence, count in self._notes.items():
            yield f"{sentence}: {count:,}{f', from row {self._first[sentence]}' * (sentence != _ERASED)}."
        for field, names in self.names.items():
            folded = Counter(map(_folded, names))
            if alike := sorted(
                (name for name in names if folded[_folded(name)] > 1),
                key=lambda name: (_folded(name), name),
            ):
                yield (
                    f"These {field}s differ only in how they are typed, and are kept apart: "
                    f"{', '.join(map(quoted, alike[:8]))}."
                )
        if len(self.refused) >= REFUSED_KEPT:
            yield f"Only {REFUSED_KEPT:,} of the refused rows are given back."


def read_as(reader: Reader, import_id: int | None, is_extract: bool) -> ReadAs:
    """All that a few of the file's rows could not show by themselves."""
    layout, marks = reader.layout, set(reader.marks.values())
    columns = {field: "" for field, name in layout.options.columns.items() if not name}
    columns |= {
        field: name
        for field, name in layout.columns().items()
        if "." not in field or field in layout.measures
    }
    columns |= {"observed_at": ""} if "observed_at" in columns and not reader.is_dated else {}
    columns |= {"complete": ""} if is_extract else {}
    options = Options(
        columns=columns,
        covariates=list(layout.covariates),
        observer=layout.options.observer,
        units=layout.options.units,
        dates=reader.order,
        decimal="comma" if marks == {","} else "point" if marks == {"."} else None,
    )
    written = {field: unit for field, unit in reader.amounts.units.items() if unit}
    return ReadAs(
        options=options, units=written, labels=reader.amounts.named, zone=reader.zone, import_id=import_id
    )


def notes_on(reader: Reader) -> Iterator[str]:
    """What a person should know of how the file as a whole was read."""
    layout, table, scales = reader.layout, reader.layout.table, reader.layout.setting.quantities
    for quantity, field in layout.measures.items():
        unit = reader.amounts.units[field]
        if quantity and unit and units.converter(unit, scales[quantity].unit) != (1, 0):
            whose = "Values" if quantity == "value" else f"Values of {quantity}"
            yield f"{whose} were converted from the file's unit ({unit}) to {scales[quantity].unit}."
    if taken := [
        f"{quoted(label)} as {name}" for label, name in reader.amounts.named.items() if label != name
    ]:
        yield f"The column {quoted(layout.name('quantity'))} was read so: {', '.join(taken[:20])}."
    absent = [name for name in scales if name not in layout.measures]
    if absent and layout.measures and "" not in layout.measures:
        yield f"No column holds {', '.join(absent)}."
    if table.doubtful:
        words = ", ".join(map(quoted, table.doubtful))
        yield (
            f"The file is not UTF-8, and its encoding was taken to be {table.encoding}. Are these spelt "
            f"rightly: {words}? If not: {fix('encoding', 'the right one, such as cp1250')}"
        )
    if reader.zone:
        yield f"Times with no offset were read as {reader.zone}, as the file says."
    if layout.observer == NOBODY and "observer" not in layout.places:
        yield (
            f"The file names no observer, so its rows are those of {NOBODY!r}. "
            f"{fix('observer', 'a name, if they have one')}"
        )
    for field, names in kobo_export.STAND_INS.items():
        if layout.format is KOBO and layout.name(field) in names:
            yield f"No question is known to hold {field}, so it is taken from {quoted(layout.name(field))}."
    if layout.format is KOBO and table.is_workbook:
        yield (
            "KoboToolbox's workbooks drop the offsets of times, so these were read in the program's "
            "zone. Its CSV keeps them."
        )
    if reader.by_place:
        yield (
            "Rows with neither an id nor a time are known by their place, so overlaps cannot be seen: "
            "this file again adds nothing, but the same rows in another file would be stored twice."
        )


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).replace("’", "'").casefold().split()).rstrip(".")
