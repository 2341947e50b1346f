"""Erasing a person from the record of imports."""

import csv
import io
from collections.abc import Iterator

import sqlalchemy as sa
from sqlalchemy import Connection

from app.core.observers.names import Name
from app.exchange.imports.service import remembered
from app.files.options import Remembered
from app.files.table import key
from app.files.values import read_id
from app.files.writing import csv_text
from app.storage.database import Row, fetch
from app.storage.tables.imports import imports
from app.storage.tables.observations import observations
from app.storage.tables.observers import observers
from app.storage.tables.programs import Program

_FIELDS = ("observer", "checklist", "id")
_ADDED = 3  # cells before a refused row's own: its number, column and cause


def erase(connection: Connection, program: Program, name: Name, import_id: int | None = None) -> None:
    """From one import or from all. Call it while they have their id."""
    for row in _imports(connection, program, import_id):
        report, rows = _without(connection, program, name, row)
        text = csv_text(rows) if len(rows) > 1 else None
        choices = row["choices"] and _forget(Remembered(**row["choices"]), name).model_dump()
        if (report, text, choices) != (row["report"], row["refused_rows"], row["choices"]):
            this = imports.update().where(imports.c.id == row["id"])
            connection.execute(this.values(report=report, refused_rows=text, choices=choices))


def left(connection: Connection, program: Program, name: Name) -> list[str]:
    """The ids of the imports that may hold the name even so."""
    found = []
    for row in _imports(connection, program):
        report, rows = _without(connection, program, name, row)
        said = [report.get("name"), list(report.get("columns", {}).values()), report.get("unused_columns")]
        # A cell that is only a number is a value.
        cells = [cell for cells in rows for cell in cells[_ADDED:] if not cell.isdigit()]
        if name.is_in([said, cells]):
            found.append(str(row["id"]))
    return found


def left_columns(connection: Connection, program: Program, name: Name) -> list[str]:
    kept = _forget(remembered(connection, program), name)
    columns = [column for columns in kept.columns.values() for column in columns]
    return list(filter(name.is_in, [*columns, *kept.units, *kept.covariates]))


def _imports(connection: Connection, program: Program, only: int | None = None) -> Iterator[Row]:
    """One at a time, since refused rows can be many."""
    every = sa.select(imports.c.id).where(imports.c.program_id == program.id).order_by(imports.c.id)
    for id in [only] if only else connection.scalars(every).all():
        yield from fetch(connection, imports.select().where(imports.c.id == id))


def _without(connection: Connection, program: Program, name: Name, row: Row) -> tuple[Row, list[list[str]]]:
    """The import's report and its refused rows, less the person's rows and the name."""
    report = row["report"]
    if not row["refused_rows"]:
        return name.hide(report), []
    csv.field_size_limit(max(csv.field_size_limit(), len(row["refused_rows"])))
    header, *rows = csv.reader(io.StringIO(row["refused_rows"], newline=""))
    observer, checklist, id = (_place(header, report["columns"].get(field)) for field in _FIELDS)

    def is_theirs(cells: list[str]) -> bool:
        if observer is None:
            return False
        # In a row that is refused whole, the name may have slipped into another column.
        slipped = [] if cells[1] or name.id.isdigit() else cells[_ADDED:]
        exact = name.id in map(read_id, [cells[observer], *slipped])
        return exact or (name.distinct and bool(name.words_in(cells[observer])))

    has_claims = report.get("quantities") or not report["columns"].keys().isdisjoint(("value", "species"))
    only_verdicts = id is not None and not has_claims
    if observer is None and not (only_verdicts or _stored_for_others(connection, name, row["id"])):
        theirs = rows  # the file was one person's, and may have been this one's
    else:
        theirs = list(filter(is_theirs, rows))
    gone = {cells[0] for cells in theirs}
    if checklist is not None:  # a list may name its observer on only one of its rows
        lists = {cells[checklist] for cells in theirs} - {""}
        gone |= {cells[0] for cells in rows if cells[checklist] in lists}
    refusals = [one for one in report["refusals"] if str(one["row"]) not in gone]
    kept = [header, *(cells for cells in rows if cells[0] not in gone)]
    return name.hide(report | {"refusals": refusals}), name.hide(kept)


def _place(header: list[str], column: str | None) -> int | None:
    places = (at for at in range(_ADDED, len(header)) if column and header[at].lstrip("'") == column.strip())
    return next(places, None)


def _stored_for_others(connection: Connection, name: Name, import_id: int) -> bool:
    """Of a file that names nobody, so that its first row tells whose it was."""
    query = sa.select(observers.c.id, observers.c.erased).join_from(observations, observers)
    first = connection.execute(query.where(observations.c.import_id == import_id).limit(1)).first()
    return first is not None and first.id != name.id and not first.erased


def _forget(kept: Remembered, name: Name) -> Remembered:
    """A column's name with the person's taken out would match no file, so the option goes whole."""
    every = [*(column for columns in kept.columns.values() for column in columns), *kept.covariates]
    named = {column for column in every if name.hide(column) != column}
    folded = {key(column) for column in named} | ({key(name.id)} if name.distinct else set())
    return Remembered(
        columns={field: [one for one in names if one not in named] for field, names in kept.columns.items()},
        units={column: unit for column, unit in kept.units.items() if column not in folded},
        covariates=[column for column in kept.covariates if column not in named],
        labels={label: own for label, own in kept.labels.items() if name.hide(label) == label},
        extracts=kept.extracts,
    )
