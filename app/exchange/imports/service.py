"""The record of imports, and the options that a program remembers."""

from functools import reduce
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.fields import UNNAMED
from app.common.problems import Conflict, NotFound
from app.core.kind.protocol import kind_of
from app.core.programs import service as programs
from app.exchange.forms import service as forms
from app.exchange.imports.schemas import Counts, Report
from app.files.kobo_export import Form
from app.files.layout import Layout, Scale, Setting
from app.files.options import Options, Remembered
from app.storage.database import Database, Row, fetch
from app.storage.paging import fetch_page
from app.storage.tables.imports import imports
from app.storage.tables.programs import Program

_SHOWN = sa.select(*imports.c["id", "status", "report", "created_at"])


def layout_of(database: Database, program: Program, path: Path, options: Options) -> Layout:
    with database.read() as connection:
        program, kept = programs.get(connection, program.id), remembered(connection, program)
        mapping = forms.mapping_of(link := forms.find(connection, program.id, "kobo"))
    questions = {
        field: path for field, path in mapping.fields.model_dump(exclude={"characteristics"}).items() if path
    }
    scales = {
        name: Scale(one.unit, one.minimum, one.maximum, one.detection_limit)
        for name, one in program.quantities.items()
    }
    given = {"value": mapping.unit, "depth": mapping.depth_unit}
    for name, (first, *_) in mapping.quantities.items():
        field = "value" if name == UNNAMED else f"value.{name}"
        questions[field], given[field] = first.question, first.unit
    is_plain = all(
        len(asked) == 1 and asked[0].depth is asked[0].replicate is None
        for asked in mapping.quantities.values()
    )
    form = Form(questions, given, is_plain, is_live=bool(link or program.arrivals))
    return Layout(path, Setting(kind_of(program).COLUMNS, scales, program.zone, kept, form), options)


def remembered(connection: Connection, program: Program) -> Remembered:
    """The choices of the imports that stand, the latest counting most."""
    query = sa.select(imports.c.choices).where(
        imports.c.program_id == program.id, imports.c.choices.is_not(None)
    )
    choices = (Remembered(**one) for one in connection.scalars(query.order_by(imports.c.id)))
    return reduce(Remembered.then, choices, Remembered())


def begin(connection: Connection, program: Program, digest: str, now: float) -> int:
    """A new import, or an unfinished one of the same file, so that one undo covers both runs."""
    same = {"program_id": program.id, "digest": digest, "status": "unfinished"}
    new = imports.insert().values(**same, report={}, created_at=now).returning(imports.c.id)
    return (
        connection.scalar(sa.select(imports.c.id).filter_by(**same)) or connection.execute(new).scalar_one()
    )


def save(connection: Connection, report: Report, **columns: Any) -> None:
    """Refuses once its undoing has begun, which stops one that is still running."""
    too_late = ("undone", "undoing") if report.status in ("unfinished", "finished") else ("undone",)
    update = imports.update().where(imports.c.id == report.id, imports.c.status.not_in(too_late))
    if not connection.execute(
        update.values(status=report.status, report=report.model_dump(), **columns)
    ).rowcount:
        raise Conflict(f"Import {report.id} has been undone.")


def find(connection: Connection, program: Program, id: int) -> Row:
    for row in fetch(connection, _SHOWN.where(imports.c.program_id == program.id, imports.c.id == id)):
        return row
    raise NotFound(f"There is no import {id}.")


def get(connection: Connection, program: Program, id: int) -> Report:
    return Report(**find(connection, program, id)["report"])


def search(connection: Connection, program: Program, limit: int, cursor: str | None = None) -> dict[str, Any]:
    """Newest first."""
    query = _SHOWN.where(imports.c.program_id == program.id)
    return fetch_page(
        connection, query, imports.c.id, limit, cursor, lambda row: Counts().model_dump() | row["report"]
    )


def refused_rows(connection: Connection, program: Program, id: int) -> str:
    find(connection, program, id)
    text = connection.scalar(sa.select(imports.c.refused_rows).where(imports.c.id == id))
    if text is None:
        raise NotFound(f"No refused rows of import {id} are kept.")
    return text
