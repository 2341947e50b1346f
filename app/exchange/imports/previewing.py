"""A look at a file before it is imported. What would refuse it is told, not raised."""

from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

from app.common.fields import number
from app.common.problems import Refusal
from app.core.kind.protocol import kind_of
from app.exchange.imports import proposing, reporting, service
from app.exchange.imports.schemas import Preview
from app.files.cells import Entry, Reader
from app.files.options import Options
from app.files.survey import Survey
from app.storage.database import Database
from app.storage.tables.programs import Program

ROWS = 10

_SHOWN = (
    *("id", "checklist", "observer", "site", "observed_at", "quantity", "value", "species", "count", "depth"),
    *("replicate", "event", "latitude", "longitude", "duration_minutes", "complete", "true_value", "verdict"),
)


def preview(database: Database, program: Program, path: Path, options: Options) -> Preview:
    layout = service.layout_of(database, program, path, options)
    table, survey = layout.table, Survey(layout)
    rows = (row for chunk in table.chunks() for row in chunk.rows)
    named = [name for name in program.quantities if name not in layout.plain.columns]
    shown = Preview(
        format=layout.format.name,
        encoding=table.encoding,
        sheets=list(filter(None, table.sheets)),
        sheet=table.sheet,
        header_row=table.header_row,
        top=table.top,
        header=table.header,
        rows=[[cell.strip()[:200] for cell in row[: len(table.header)]] for row in islice(rows, ROWS)],
        fields=[*layout.plain.columns, *named],
        labels=dict.fromkeys(sorted(survey.labels)) | survey.quantities(),
        columns=layout.columns(),
        covariates=list(layout.covariates),
        lacking=layout.lacking(),
        unused_columns=list(layout.unused().values()),
        proposals=proposing.propose(survey)
        if kind_of(program).MEASURES and not layout.only_verdicts()
        else [],
    )
    if shown.lacking:
        return shown
    try:
        layout.require()
        reader = Reader(survey)
    except Refusal as refusal:
        return shown.model_copy(update={"refusal": str(refusal)})
    reader.stop_after(ROWS)
    entries, kind = list(reader.entries()), kind_of(program)
    if not layout.only_verdicts():
        entries = [entry for batch in kind.batches(program, reader, ROWS) for entry in batch]
        with database.read() as connection:
            kind.submissions(connection, program, reader, entries)
    entries.sort(key=lambda entry: entry["serial"])
    shown.stored = [_in_words(program, reader, entry) for entry in entries]
    shown.notes = list(reporting.notes_on(reader))
    return shown


def _in_words(program: Program, reader: Reader, entry: Entry) -> dict[str, str]:
    given: dict[str, Any] = {field: entry[field] for field in _SHOWN if entry.get(field) is not None}
    if "observed_at" in given:
        then = datetime.fromtimestamp(given["observed_at"], program.zone)
        given["observed_at"] = f"{then:%A} {then.day} {then:%B %Y, %H:%M}"
    if "value" in given:
        reading = dict(zip(("value", "qualifier"), given["value"], strict=True), quantity=given["quantity"])
        words = kind_of(program).claim(program, reading, named=False)
        given["value"] = words[0].lower() + words[1:]
    if len(program.quantities) == 1:
        given.pop("quantity", None)
    if "depth" in given:
        given["depth"] = f"{number(given['depth'])} m"
    if "refused" in entry:
        given["outcome"] = "refused: " + " ".join(filter(None, reader.blame(entry)))
    elif entry.get("count") == 0 or "status" in entry:
        given["outcome"] = entry.get("status", "not found")
    return {"row": str(entry["row"])} | {field: _text(value) for field, value in given.items()}


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return number(value) if isinstance(value, float) else str(value)[:200]
