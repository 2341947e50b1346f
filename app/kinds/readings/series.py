"""Finding a site's readings before and after a time."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from app.core.observations.flags import CLOCK_SLACK
from app.inference.common import Floats
from app.inference.readings.data import ReadingModel
from app.kinds.readings import tails
from app.kinds.readings.columns import KEY, SITE, STORED, TIME, read_context, readings_of, without_repeats
from app.kinds.readings.periods import up_to_date
from app.storage.database import to_json
from app.storage.prepared import Prepared
from app.storage.tables.observations import observations
from app.storage.tables.programs import Program

SLACK = 0.001  # seconds, as a time may be rounded on its way through JSON
_LAST = 1e200  # a time after all others
_ASKED = {
    "sqlite": "SELECT json_extract(value, '$[0]') AS which, json_extract(value, '$[1]') AS at "
    "FROM json_each(:asked)",
    "postgresql": "SELECT CAST(value->>0 AS bigint) AS which, CAST(value->>1 AS float) AS at "
    "FROM json_array_elements(CAST(:asked AS json))",
}


def asked(dialect: str) -> Any:
    """The columns `which` and `at` of the pairs in the JSON parameter `asked`."""
    return sa.text(_ASKED[dialect]).columns(which=sa.BigInteger, at=sa.Double).subquery("asked").c


def around(
    connection: Connection, program: Program, quantity: str, model: ReadingModel, matrix: Floats
) -> Floats:
    """For each of these readings, as many of its site's on either side as the model uses, or more."""
    matrix = matrix[~np.isnan(matrix[:, TIME])]
    if not (len(matrix) and model.own and model.reach):
        return matrix[:0]
    with up_to_date(connection, program, quantity, model.reach.seconds) as kept:
        if lacking := kept.tails.lacking(matrix[:, SITE]):
            kept.tails.load(
                lacking, _stored(connection, program, [(one, _LAST) for one in lacking], tails.LENGTH)
            )
        found, served = kept.tails.around(matrix, model.own, SLACK)
    matrix = matrix[~served]
    if not len(matrix):
        return found
    return without_repeats(found, _stored(connection, program, matrix[:, [SITE, TIME]].tolist(), model.own))


def affected(
    connection: Connection, program: Program, quantity: str, model: ReadingModel, matrix: Floats
) -> set[int]:
    """The keys of their sites' readings on which these bear."""
    matrix = matrix[~np.isnan(matrix[:, TIME])]
    both = without_repeats(matrix, around(connection, program, quantity, model, matrix))
    order = np.lexsort((both[:, KEY], both[:, TIME], both[:, SITE]))
    both = both[order]
    swayed = model.swayed(readings_of(both, np.zeros(len(both), np.int64)), order < len(matrix))
    return set(both[swayed, KEY].astype(np.int64).tolist())


def _stored(connection: Connection, program: Program, pairs: Iterable[Any], count: int) -> Floats:
    """For each pair of a series and a time, at least `count` readings on either side, if it has so many."""
    distinct = list({(int(series), time) for series, time in pairs})
    return read_context(connection, program, _query(connection.dialect.name, count), asked=to_json(distinct))


@cache
def _query(dialect: str, count: int) -> Prepared:
    pairs = asked(dialect)
    near, other = observations.alias("near").c, observations.alias("other").c
    counted = sa.select(other.observed_at).where(
        other.series == pairs.which, ~other.withdrawn, other.observed_at <= other.received_at + CLOCK_SLACK
    )
    counted = counted.limit(1).offset(count - 1)
    first = counted.where(other.observed_at < pairs.at - SLACK).order_by(other.observed_at.desc())
    last = counted.where(other.observed_at > pairs.at + SLACK).order_by(other.observed_at)
    ends = sa.func.coalesce(first.scalar_subquery(), -1e300), sa.func.coalesce(last.scalar_subquery(), 1e300)
    keys = sa.select(near.key).where(near.series == pairs.which, near.observed_at.between(*ends))
    return Prepared(STORED.where(observations.c.key.in_(keys), ~observations.c.withdrawn))
