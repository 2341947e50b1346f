"""A program's observations with their scores and verdicts, as CSV that can be imported again."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import orjson
import sqlalchemy as sa
from sqlalchemy import Connection

from app.checklists import service as checklists
from app.checklists.tables import checklists as checklist_table
from app.database import Database, Row, fetch
from app.fields import time_of
from app.intake.layout import covariate_field
from app.intake.values import guard
from app.kinds import kind_of
from app.observations import service as observations
from app.observations import store
from app.observations.tables import observations as observation_table
from app.observers.tables import observers
from app.outbound.export_estimates import ReadingEstimates, SpeciesEstimates, cell, estimates_of, value_cell
from app.programs.service import Program
from app.reviews import history
from app.training import versions

LISTS_AT_ONCE = 2_000

_SUBMITTED = {
    "reading": (
        *("id", "observer", "value", "qualifier", "observed_at", "event"),
        *("latitude", "longitude", "prior_mean", "prior_sd", "photo_url"),
    ),
    "checklist": (
        *("id", "checklist", "observer", "observed_at", "species", "count", "site"),
        *("latitude", "longitude", "duration_minutes", "complete", "photo_url"),
    ),
}
_REVIEWED = {
    "reading": ("verdict", "true_value", "note", "revision"),
    "checklist": ("verdict", "true_species", "true_value", "note", "revision"),
}
_list = checklist_table.c


def csv_text(rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def lines(database: Database, program: Program, estimates_above: float | None = None) -> Iterator[str]:
    """The export, a part at a time, in order of arrival. No transaction stays open between parts."""
    with database.read() as connection:
        estimates = estimates_of(program, versions.active(connection, program), estimates_above)
        covariates = _covariates(connection, program)
    # Apart from the rest, so that a refusal comes before any output.
    return _lines(database, program, estimates, covariates)


def _lines(
    database: Database,
    program: Program,
    estimates: ReadingEstimates | SpeciesEstimates,
    covariates: list[str],
) -> Iterator[str]:
    names = [*_SUBMITTED[program.kind], *map(covariate_field, covariates), *_REVIEWED[program.kind]]
    yield csv_text([[*map(guard, names), *estimates.names]])
    for rows in observations.with_active_scores(database, program.id):
        with database.read() as connection:
            # An answer that release 0.1.0 stored holds no correction, and its reason may overstate.
            old = [row for row in rows if "correction" not in row["score"]]
            for row, answer in zip(old, store.score_afresh(connection, program, old), strict=True):
                row["score"] = answer
            submitted = kind_of(program).submitted(connection, program, rows)
            reviews = history.by_id(connection, program, {row["review_id"] for row in rows} - {None})
        for row, fields in zip(rows, submitted, strict=True):
            row |= _flat(fields)
            row["note"] = reviews[row["review_id"]]["note"] if row["review_id"] in reviews else None
        yield csv_text([*_cells(row, names, program), *estimates.cells(row, row["score"])] for row in rows)
    for rows in _empty_lists(database, program):
        yield csv_text([*map(cell, map(row.get, names)), *(None for _ in estimates.names)] for row in rows)


def _cells(row: Row, names: list[str], program: Program) -> list[Any]:
    return [value_cell(row[name], program) if name == "value" else cell(row.get(name)) for name in names]


def _flat(fields: Row) -> Row:
    if covariates := fields.get("covariates"):
        fields |= {covariate_field(name): value for name, value in covariates.items()}
    return fields


def _covariates(connection: Connection, program: Program) -> list[str]:
    query = sa.select(_list.covariates).where(_list.program_id == program.id, ~_list.withdrawn)
    texts = connection.scalars(query.execution_options(yield_per=LISTS_AT_ONCE))
    return sorted({name for text in texts for name in orjson.loads(text)})


def _empty_lists(database: Database, program: Program) -> Iterator[list[Row]]:
    """They have no observation, yet a complete one tells of absences."""
    record = observation_table.c
    query = (
        sa.select(checklist_table, observers.c.id.label("observer"))
        .join_from(checklist_table, observers)
        .where(_list.program_id == program.id, ~_list.withdrawn)
        .where(~sa.exists().where(record.checklist_key == _list.key, ~record.withdrawn))
        .order_by(_list.key)
        .limit(LISTS_AT_ONCE)
    )
    after = 0
    while True:
        with database.read() as connection:
            rows = fetch(connection, query.where(_list.key > after))
        if not rows:
            return
        after = rows[-1]["key"]
        yield [
            row
            | _flat(checklists.fields_of(row))
            | {"id": None, "checklist": row["id"], "observed_at": time_of(row["observed_at"], program.zone)}
            for row in rows
        ]
