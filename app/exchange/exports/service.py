"""A program's observations with their scores and verdicts, as a file that can be imported again."""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import Connection

from app.common.problems import Refusal
from app.core.kind.protocol import Estimates, kind_of
from app.core.models import versions
from app.exchange.exports import darwin_core, sheets
from app.exchange.exports.rows import Rows
from app.exchange.exports.schemas import Wanted
from app.exchange.exports.selection import Selection
from app.storage.database import Database
from app.storage.tables.programs import Program

# Each format's suffix, media type and writer.
FORMATS = {
    "csv": (".csv", "text/csv", sheets.csv),
    "xlsx": (".xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", sheets.workbook),
    "dwc": (".zip", "application/zip", darwin_core.archive),
}


@dataclass(frozen=True)
class Export:
    name: str
    media_type: str
    content: Iterator[bytes]


def export(database: Database, program: Program, wanted: Wanted) -> Export:
    """Any refusal comes now. The work is done as the content is read."""
    if wanted.format == "dwc" and program.kind != "checklist":
        raise Refusal(
            "format: Darwin Core is for checklists, and this program takes readings", field="format"
        )
    with database.read() as connection:
        estimates = estimates_of(connection, program, wanted.estimates_above)
        selection = Selection(connection, program, wanted)
    suffix, media_type, write = FORMATS[wanted.format]
    return Export(f"export{suffix}", media_type, write(Rows(database, program, selection, estimates)))


def estimates_of(connection: Connection, program: Program, above: float | None) -> Estimates:
    """Only with `above` does a correction of at least that probability become the best value."""
    if above is not None and not 0 < above <= 1:
        cause = "estimates_above: must be a probability above 0 and at most 1, such as 0.95"
        raise Refusal(cause, field="estimates_above")
    return kind_of(program).estimates(program, versions.active(connection, program), above)
