"""A program's observations with their scores and verdicts, as CSV that can be imported again."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import orjson
from sqlalchemy import Connection

from app.common.problems import Refusal
from app.core.kind.protocol import Estimates, kind_of
from app.core.models import versions
from app.core.observations import flags, refreshing, rescoring, reviews, second_looks, service, store
from app.core.programs import service as programs
from app.files.layout import covariate_field
from app.files.values import guard, is_missing_code
from app.files.writing import cell, csv_text
from app.storage.database import Database, Row, fetch_as
from app.storage.tables.observations import WHOLE, Observation, in_program, observations
from app.storage.tables.programs import Program

ROWS_AT_ONCE = 2_000


def lines(database: Database, program: Program, estimates_above: float | None = None) -> Iterator[str]:
    """The export, a part at a time, in order of arrival. No transaction stays open between parts."""
    with database.read() as connection:
        estimates = estimates_of(connection, program, estimates_above)
    # Apart from the rest, so that a refusal comes before any output.
    return _lines(database, program, estimates)


def estimates_of(connection: Connection, program: Program, above: float | None) -> Estimates:
    """Only with `above` does a correction of at least that probability become the best value."""
    if above is not None and not 0 < above <= 1:
        cause = "estimates_above: must be a probability above 0 and at most 1, such as 0.95"
        raise Refusal(cause, field="estimates_above")
    return kind_of(program).estimates(program, versions.active(connection, program), above)


def _lines(database: Database, program: Program, estimates: Estimates) -> Iterator[str]:
    kind = kind_of(program)
    with database.read() as connection:
        names = kind.exported(connection, program)
    yield csv_text([[*map(guard, names), *estimates.names]])
    refreshing.catch_up(database, program.id)
    query, after = WHOLE.where(~observations.c.withdrawn).order_by(observations.c.key).limit(ROWS_AT_ONCE), 0
    while True:
        with database.read() as connection:
            rows = fetch_as(Observation, connection, query.where(in_program(program.id, after)))
            if not rows:
                break
            # The columns were named for one version, so all rows are scored by it.
            latest = replace(program, sequence=programs.get(connection, program.id).sequence)
            fields, scores = _fields(connection, program, rows), _scores(connection, latest, rows)
            service.add_quotes(connection, latest, rows, [scores[row.key] for row in rows])
        yield csv_text(
            [*_cells(one, names, program), *estimates.cells(row, scores[row.key])]
            for row, one in zip(rows, fields, strict=True)
        )
        after = rows[-1].key
    after = 0
    while True:
        with database.read() as connection:
            if not (others := kind.unlisted(connection, program, after)):
                return
        yield csv_text([*_cells(one, names, program), *(None for _ in estimates.names)] for one in others)
        after = others[-1]["key"]


def _fields(connection: Connection, program: Program, rows: Sequence[Observation]) -> list[Row]:
    given = reviews.by_id(connection, program, [row.review_id for row in rows])
    confirmed = second_looks.in_force(connection, program, rows)
    return [
        submitted
        | _confirmation(confirmed.get(row.key, {}))
        | {"id": row.id, "observer": row.observer, "revision": row.revision}
        | {
            "prior_mean": row.prior_mean,
            "prior_sd": row.prior_sd,
            **{name: given.get(row.review_id, {}).get(name) for name in ("note", "finding", "days")},
        }
        | {"verdict": row.verdict, "true_value": row.true_value, "true_species": row.true_species}
        for row, submitted in zip(rows, kind_of(program).submitted(connection, program, rows), strict=True)
    ]


def _confirmation(said: Row) -> Row:
    return {"confirmed_at": said.get("created_at"), "confirmation_note": said.get("note")}


def _scores(connection: Connection, program: Program, rows: Sequence[Observation]) -> dict[int, Row]:
    """The active model's, by key."""
    scores = service.scores_afresh(connection, program, rows)
    rows = [row for row in rows if row.key not in scores]
    texts = store.score_texts(connection, rows)
    scores |= {
        row.key: flags.shown(program, orjson.loads(texts[row.key]["latest"] or texts[row.key]["first"]), row)
        for row in rows
    }
    # An answer that release 0.1.0 stored holds no correction, and its reason may overstate.
    old = [row for row in rows if "correction" not in scores[row.key]]
    return scores | {
        row.key: score
        for row, score in zip(old, rescoring.score_afresh(connection, program, old), strict=True)
    }


def _cells(fields: Row, names: Sequence[str], program: Program) -> list[Any]:
    fields |= {covariate_field(name): value for name, value in fields.get("covariates", {}).items()}
    cells, value = {name: cell(fields.get(name)) for name in names}, fields.get("value")
    # Written plainly, a stored -99 that the range rules out would be read back as missing.
    if (
        value
        and value < 0
        and is_missing_code(f"{value:.15g}")
        and not kind_of(program).is_possible(program, value, fields.get("quantity"))
    ):
        cells["value"] = np.format_float_scientific(value, min_digits=3)
    return list(cells.values())
