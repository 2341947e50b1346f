"""Other sites' readings that may bear on a reading, and those on which it may bear."""

import numpy as np
import sqlalchemy as sa
from scipy.spatial import cKDTree
from sqlalchemy import Connection

from app.inference.common import Floats
from app.inference.readings.data import Reach, ReadingModel
from app.kinds.readings.columns import PLACE, SITE, TIME
from app.kinds.readings.periods import Period, in_space, up_to_date
from app.storage.database import among, fetch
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
        numbers, found = periods.numbers(matrix), [matrix[:0]]
        distinct = np.unique(numbers)
        held = periods.get(
            connection, program, np.unique(distinct[:, None] + np.arange(-before, after + 1)).tolist()
        )
        wanted: dict[int, set[float]] = {}
        for number in distinct.tolist():
            span = [
                n for n in range(number - before, number + after + 1) if n in held and len(held[n].rows) > FEW
            ]
            if not span:
                continue
            rows = matrix[numbers == number]
            sites, places = set(model.links(rows[:, SITE].astype(np.int64)).tolist()), _places(rows)
            for period in (held[n] for n in (number - 1, number, number + 1) if n in held and len(places)):
                nearest = period.nearest(places, reach)[1]
                sites.update(period.matrix[nearest[nearest >= 0], SITE].tolist())
            for n in span:
                wanted.setdefault(n, set()).update(sites)
        found += [period.of(wanted[n]) if n in wanted else period.matrix for n, period in held.items()]
        return np.concatenate(found)


def affected(
    connection: Connection, program: Program, quantity: str, model: ReadingModel, matrix: Floats
) -> set[int]:
    """The keys of all readings for which the model may choose one of these, if sites stay in place."""
    reach, matrix = model.reach, _usable(model, matrix, inward=True)
    if reach is None or not len(matrix):
        return set()
    (before, after), keys = model.periods, set[int]()
    with up_to_date(connection, program, quantity, reach.seconds) as periods:
        numbers, asked = periods.numbers(matrix), []
        for number in np.unique(numbers).tolist():
            rows = matrix[numbers == number]
            held = periods.get(connection, program, range(number - after - 1, number + before + 2))
            sites = set(model.links(rows[:, SITE].astype(np.int64), inward=True).tolist())
            sites.update(site for period in held.values() if len(period.rows) <= FEW for site in period.rows)
            for n, period in held.items():
                # On other days, a site's reading counts only for those that have it as a neighbour that day.
                places = _places(rows if n == number else period.of(set(rows[:, SITE].tolist())))
                beside = [held[m] for m in (n - 1, n, n + 1) if m in held and len(held[m].rows) > FEW]
                sites.update(site for other in beside for site in _within_reach(other, period, places, reach))
            asked.append((sites, (number - after) * reach.seconds, (number + before + 1) * reach.seconds))
    for sites, start, end in asked:
        keys.update(
            row["key"] for row in fetch(connection, _AT_SITES, among=[*map(int, sites)], start=start, end=end)
        )
    return keys


def _within_reach(asking: Period, among_these: Period, places: Floats, reach: Reach) -> list[float]:
    """The sites for which one of the places is as near as their nearest are."""
    matrix = asking.matrix[~np.isnan(asking.matrix[:, PLACE.start])]
    if not len(places) or not len(matrix):
        return []
    own = in_space(matrix)
    distance = cKDTree(places).query(own)[0]
    furthest = np.minimum(among_these.nearest(own, reach)[0][:, -1], reach.kilometres)
    return matrix[distance <= furthest * 1.001, SITE].tolist()


def _usable(model: ReadingModel, matrix: Floats, inward: bool = False) -> Floats:
    """Those with a time, unless none has a place or a link to another site."""
    matrix = matrix[~np.isnan(matrix[:, TIME])]
    is_alone = np.isnan(matrix[:, PLACE.start]).all()
    return (
        matrix[:0] if is_alone and not len(model.links(matrix[:, SITE].astype(np.int64), inward)) else matrix
    )


def _places(matrix: Floats) -> Floats:
    return in_space(matrix[~np.isnan(matrix[:, PLACE.start])])
