"""The rows of an export, as plain values."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import orjson
from sqlalchemy import Connection

from app.core.kind.protocol import Estimates, kind_of
from app.core.observations import answers, flags, refreshing, rescoring, reviews, second_looks, service
from app.core.programs import service as programs
from app.exchange.exports.selection import Selection
from app.files.layout import covariate_field
from app.storage.database import Database, Row, fetch_as
from app.storage.tables.observations import WHOLE, Observation, in_program, observations
from app.storage.tables.programs import Program

ROWS_AT_ONCE = 2_000


class Rows:
    """They come a part at a time, in order of arrival. No transaction stays open between parts."""

    def __init__(
        self, database: Database, program: Program, selection: Selection, estimates: Estimates
    ) -> None:
        self.program, self.selection = program, selection
        self._database, self._estimates = database, estimates
        with database.read() as connection:
            self.names = [*kind_of(program).exported(connection, program), *estimates.names]

    def parts(self) -> Iterator[list[Row]]:
        yield from self.observed()
        unlisted, chosen = kind_of(self.program).unlisted, self.selection.of_sent()
        yield from self.by_key(lambda connection, after: unlisted(connection, self.program, chosen, after))

    def observed(self) -> Iterator[list[Row]]:
        refreshing.catch_up(self._database, self.program.id)
        return self.by_key(self._observed)

    def by_key(self, next_part: Callable[[Connection, int], list[Row]]) -> Iterator[list[Row]]:
        after = 0
        while True:
            with self._database.read() as connection:
                if not (part := next_part(connection, after)):
                    return
            for row in part:
                row |= {covariate_field(name): value for name, value in row.get("covariates", {}).items()}
            after = part[-1]["key"]
            yield part

    def _observed(self, connection: Connection, after: int) -> list[Row]:
        program, estimates, c = self.program, self._estimates, observations.c
        query = WHOLE.where(in_program(program.id, after), ~c.withdrawn, self.selection.of_observations())
        if not (rows := fetch_as(Observation, connection, query.order_by(c.key).limit(ROWS_AT_ONCE))):
            return []
        # The columns were named for one version, so all rows are scored by it.
        latest = replace(program, sequence=programs.get(connection, program.id).sequence)
        fields, scores = _fields(connection, program, rows), _scores(connection, latest, rows)
        service.add_quotes(connection, latest, rows, [scores[row.key] for row in rows])
        for row, one in zip(rows, fields, strict=True):
            one.update(zip(estimates.names, estimates.cells(row, scores[row.key]), strict=True), key=row.key)
        return fields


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
    texts = answers.of(connection, rows)
    scores |= {row.key: flags.shown(program, orjson.loads(texts[row.key].latest), row) for row in rows}
    # An answer that release 0.1.0 stored holds no correction, and its reason may overstate.
    old = [row for row in rows if "correction" not in scores[row.key]]
    return scores | {
        row.key: score
        for row, score in zip(old, rescoring.score_afresh(connection, program, old), strict=True)
    }
