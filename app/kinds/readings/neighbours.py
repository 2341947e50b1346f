"""Other sites' readings that may bear on a reading, and those on which it may bear."""

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from app.inference.common import Floats
from app.inference.readings.data import ReadingModel
from app.kinds.readings.columns import PLACE, SITE, TIME
from app.kinds.readings.period import Period, places_of
from app.kinds.readings.periods import up_to_date
from app.storage.database import among
from app.storage.prepared import Prepared
from app.storage.tables.observations import observations
from app.storage.tables.programs import Program

FEW = 40  # sites in a period: taking them all is quicker than choosing

_c = observations.c
_AT_SITES = Prepared(
    sa.select(_c.key).where(
        among(_c.series), _c.observed_at >= sa.bindparam("start"), _c.observed_at < sa.bindparam("end")
    )
)


def near(
    connection: Connection, program: Program, quantity: str, model: ReadingModel, matrix: Floats
) -> Floats:
    """All the stored readings of other sites that the model may choose for these, and some more."""
    reach, matrix = model.reach, _usable(model, matrix)
    if reach is None or not len(matrix):
        return matrix[:0]
    before, after = model.periods
    with up_to_date(connection, program, quantity, reach.seconds) as periods:
        numbers = periods.numbers(matrix)
        distinct = np.unique(numbers).tolist()
        spans = [range(number - before, number + after + 1) for number in distinct]
        held = periods.get(connection, program, {n for span in spans for n in span})
        wanted: dict[int, list[Floats]] = {n: [] for n, period in held.items() if len(period) > FEW}
        for number, span in zip(distinct, spans, strict=True):
            if not wanted.keys() & span:
                continue
            rows = matrix[numbers == number]
            sites, places = [model.links(rows[:, SITE].astype(np.int64)).astype(float)], places_of(rows)
            for period in (held[n] for n in (number - 1, number, number + 1) if n in held and len(places)):
                nearest = period.nearest(places, reach)[1]
                sites.append(period.matrix[nearest[nearest >= 0], SITE])
            chosen = _joined(sites)
            for n in wanted.keys() & span:
                wanted[n].append(chosen)
        found = [
            period.of(wanted[n][0] if len(wanted[n]) == 1 else _joined(wanted[n]))
            if n in wanted
            else period.matrix
            for n, period in held.items()
        ]
        return np.concatenate([matrix[:0], *found])


def affected(
    connection: Connection, program: Program, quantity: str, model: ReadingModel, matrix: Floats
) -> set[int]:
    """The keys of all readings for which the model may choose one of these, if sites stay in place."""
    reach, matrix = model.reach, _usable(model, matrix, inward=True)
    if reach is None or not len(matrix):
        return set()
    (before, after), keys = model.periods, set[int]()
    numbers = (matrix[:, TIME] // reach.seconds).astype(np.int64)
    for number in np.unique(numbers).tolist():
        rows = matrix[numbers == number]
        sites = [model.links(rows[:, SITE].astype(np.int64), inward=True).astype(float)]
        # Taken for each period in turn, so that new readings can be scored in between.
        with up_to_date(connection, program, quantity, reach.seconds) as periods:
            held = periods.get(connection, program, range(number - after - 1, number + before + 2))
            held.setdefault(number, Period(matrix[:0]))  # its last reading may have been withdrawn
            sites += [period.matrix[:, SITE] for period in held.values() if len(period) <= FEW]
            for n, period in held.items():
                # On other days, a site's reading counts only for those that have it as a neighbour that day.
                beside = [m for m in (n - 1, n, n + 1) if m in held and len(held[m]) > FEW]
                places = places_of(rows if n == number else period.of(rows[:, SITE])) if beside else rows[:0]
                sites += [held[m].choosing(places, period, n - m, reach) for m in beside]
            chosen = _joined(sites).astype(np.int64).tolist()
        start, end = (number - after) * reach.seconds, (number + before + 1) * reach.seconds
        keys.update(
            key for (key,) in _AT_SITES.run(connection, {"among": chosen, "start": start, "end": end})[1]
        )
    return keys


def _joined(sites: list[Floats]) -> Floats:
    return np.unique(np.concatenate(sites))


def _usable(model: ReadingModel, matrix: Floats, inward: bool = False) -> Floats:
    """Those with a time, unless none has a place or a link to another site."""
    matrix = matrix[~np.isnan(matrix[:, TIME])]
    is_alone = np.isnan(matrix[:, PLACE.start]).all()
    return (
        matrix[:0] if is_alone and not len(model.links(matrix[:, SITE].astype(np.int64), inward)) else matrix
    )
