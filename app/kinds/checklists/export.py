"""Checklists in an export."""

from typing import Any

import orjson
import sqlalchemy as sa
from sqlalchemy import Connection

from app.core.observations.estimates import BEST, best_cells, qartod_flag
from app.core.observers import profiles
from app.files.layout import covariate_field
from app.kinds.checklists.content import fields_of
from app.storage.database import Row, fetch_as
from app.storage.tables.checklists import ListRow, checklists
from app.storage.tables.observations import Observation, observations
from app.storage.tables.programs import Program

LISTS_AT_ONCE = 2_000

_c, _record = checklists.c, observations.c


def exported(connection: Connection, program: Program) -> list[str]:
    query = sa.select(_c.covariates).where(_c.program_id == program.id, ~_c.withdrawn)
    texts = connection.scalars(query.execution_options(yield_per=LISTS_AT_ONCE))
    return [
        *("id", "checklist", "observer", "observed_at", "species", "count", "site"),
        *("latitude", "longitude", "duration_minutes", "complete", "photo_url", "vetted"),
        *map(covariate_field, sorted({name for text in texts for name in orjson.loads(text)})),
        *("verdict", "true_species", "true_value", "note", "revision", "confirmed_at", "confirmation_note"),
    ]


def unlisted(
    connection: Connection, program: Program, which: sa.ColumnElement[bool], after: int
) -> list[Row]:
    """Empty lists have no observation, yet a complete one tells of absences."""
    empty = ~sa.exists().where(_record.checklist_key == _c.key, ~_record.withdrawn)
    return lists(connection, program, which & empty, after)


def lists(connection: Connection, program: Program, which: sa.ColumnElement[bool], after: int) -> list[Row]:
    query = checklists.select().where(_c.program_id == program.id, _c.key > after, which)
    found = fetch_as(ListRow, connection, query.order_by(_c.key).limit(LISTS_AT_ONCE))
    names = {one.key: one.id for one in profiles.load(connection, {row.observer_key for row in found})}
    return [
        fields_of(row, program) | {"key": row.key, "checklist": row.id, "observer": names[row.observer_key]}
        for row in found
    ]


class Estimates:
    def __init__(self, program: Program, model: Any, above: float | None) -> None:
        self._above = above
        self.names = [
            *(*BEST, "qartod_flag", "flag_reason", "error_probability", "needs_verification"),
            *("frequency", "likely_instead", "model_version", "reasons"),
        ]

    def cells(self, row: Observation, score: Row) -> list[Any]:
        instead = score["likely_instead"]
        return [
            *best_cells(row.species, row.verdict, row.true_species, score, self._above),
            *(qartod_flag(row, score), score["flag_reason"]),
            *(score["error_probability"], score["needs_verification"], score["frequency"]),
            instead[0]["name"] if instead else None,
            *(score["model_version"], " ".join(score["reasons"])),
        ]
