"""The record of imports, and the options that a program remembers."""

from itertools import islice
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from app.database import Database, Row, fetch
from app.intake import formats
from app.intake.forms import service as forms
from app.intake.imports.schemas import Preview, Report
from app.intake.imports.tables import file_options, imports
from app.intake.layout import Layout, Options, Remembered
from app.paging import page_of, read_cursor
from app.problems import Conflict, NotFound
from app.programs.service import Program

PREVIEW_ROWS = 10

_SHOWN = sa.select(*imports.c["id", "status", "report", "created_at"])


def layout_of(database: Database, program: Program, path: Path, options: Options) -> Layout:
    with database.read() as connection:
        kept = remembered(connection, program)
        form = forms.mapping_of(forms.find(connection, program.id, "kobo"))
    return Layout.of(path, program, options, kept, form)


def preview(database: Database, program: Program, path: Path, options: Options) -> Preview:
    """The top of a file and the columns that would be used. Lacking columns are listed, not refused."""
    layout = layout_of(database, program, path, options)
    rows = (row for chunk in layout.table.chunks() for row in chunk.rows)
    return Preview(
        format=layout.format.name,
        encoding=layout.table.encoding,
        header=layout.table.header,
        rows=[[cell.strip()[:200] for cell in row] for row in islice(rows, PREVIEW_ROWS)],
        fields=list(formats.FIELDS[program.kind]),
        columns=layout.columns(),
        covariates=list(layout.covariates),
        lacking=[] if layout.only_verdicts() else layout.lacking(),
    )


def remembered(connection: Connection, program: Program) -> Remembered:
    kept = connection.scalar(
        sa.select(file_options.c.remembered).where(file_options.c.program_id == program.id)
    )
    return Remembered(**kept or {})


def remember(connection: Connection, program: Program, layout: Layout) -> None:
    """Needs the program's lock."""
    kept = layout.remember(remembered(connection, program)).model_dump()
    connection.execute(file_options.delete().where(file_options.c.program_id == program.id))
    connection.execute(file_options.insert().values(program_id=program.id, remembered=kept))


def begin(connection: Connection, program: Program, digest: str, now: float) -> int:
    """A new import, or an unfinished one of the same file, so that one undo covers both runs."""
    same = {"program_id": program.id, "digest": digest, "status": "unfinished"}
    return (
        connection.scalar(sa.select(imports.c.id).filter_by(**same))
        or (
            connection.execute(
                imports.insert().values(**same, report={}, created_at=now).returning(imports.c.id)
            )
        ).scalar_one()
    )


def save(connection: Connection, report: Report, **columns: Any) -> None:
    """Refuses once the import is undone, which stops one that is still running."""
    update = imports.update().where(imports.c.id == report.id, imports.c.status != "undone")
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
    query = _SHOWN.where(imports.c.program_id == program.id).order_by(imports.c.id.desc()).limit(limit + 1)
    if cursor:
        query = query.where(imports.c.id < sa.literal(read_cursor(cursor), sa.BigInteger))
    return page_of([row["report"] for row in fetch(connection, query)], limit, "id")


def refused_rows(connection: Connection, program: Program, id: int) -> str:
    find(connection, program, id)
    text = connection.scalar(sa.select(imports.c.refused_rows).where(imports.c.id == id))
    if text is None:
        raise NotFound(f"No refused rows of import {id} are kept.")
    return text
