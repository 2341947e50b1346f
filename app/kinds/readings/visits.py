"""Visits: finding a reading's other quantities, and what they say of it."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from app.files.values import convert
from app.inference.common import Floats, Ints
from app.inference.readings import relations
from app.inference.readings.data import Usual, Visit
from app.inference.readings.lines import is_right
from app.kinds.readings.columns import STORED, Facts, read
from app.kinds.readings.models import Models, Relation, by_quantity
from app.kinds.readings.series import SLACK, asked
from app.kinds.readings.sites import key_of, layer_of
from app.storage.database import to_json
from app.storage.prepared import Prepared
from app.storage.tables.observations import observations
from app.storage.tables.programs import Program
from app.storage.tables.sites import sites

FITTED_TO = 60_000  # the latest readings
_CERTAIN = 1e-9  # the chance that a verified reading is wrong, as nothing may be impossible

_c = observations.c
_LATEST = STORED.where(
    _c.program_id == sa.bindparam("program_id"), _c.observed_at.is_not(None), ~_c.withdrawn
)


def stored(connection: Connection, program: Program, rows: Iterable[Facts]) -> list[Facts]:
    """The readings of these rows' visits."""
    wanted = {_visit(row) for row in rows if row.observed_at is not None}
    at_sites = {(key_of(program, place), time) for _, time, place in wanted if isinstance(place, str)}
    others = {(observer, time) for observer, time, place in wanted if not isinstance(place, str)}
    return [
        row
        for by_site, pairs in ((True, at_sites), (False, others))
        if pairs
        for row in read(
            connection, program, _query(connection.dialect.name, by_site), asked=to_json([*pairs])
        )
        if _visit(row) in wanted and by_site == (row.site is not None)
    ]


def are_used(program: Program, models: Models) -> bool:
    return bool(models.relations) or has_rules(program)


def has_rules(program: Program) -> bool:
    return any(one.never_above for one in program.quantities.values())


class Visits:
    """Readings, side by side with the others of their visits."""

    def __init__(self, program: Program, models: Models, rows: Iterable[Facts]) -> None:
        self._program, self._models = program, models
        self._rows = by_quantity(row for row in rows if row.verdict != "rejected")
        self._places: dict[Hashable, dict[str, list[int]]] = defaultdict(dict)
        for name, group in self._rows.items():
            for place, row in enumerate(group):
                if row.observed_at is not None:
                    self._places[_visit(row)].setdefault(name, []).append(place)
        self._anomalies: dict[str, Floats] = {}

    def said(self, rows: Sequence[Facts], doubt: Callable[[list[Facts]], Floats] | None) -> Visit:
        """Of these readings of one quantity. `doubt` gives the chance that others are wrong, rules aside."""
        name, (mean, sd) = rows[0].quantity, np.full((2, len(rows)), np.nan)
        if (relation := self._models.relations.get(name)) and (usual := self._usual(name, rows)):
            mean, sd = relations.measurement(relation.covariance, self.table(rows, relation.others), usual)
        leeway, notes = np.ones(len(rows)), []
        if doubt and (broken := list(self._broken(rows))):
            for (place, other, words), chance in zip(broken, doubt([one[1] for one in broken]), strict=True):
                leeway[place] *= _CERTAIN if other.true_value is not None else max(chance, _CERTAIN)
                notes.append((place, words))
        return Visit(mean, sd, leeway, notes)

    def table(self, rows: Sequence[Facts], names: Sequence[str]) -> Floats:
        """For each reading, the anomalies of these other quantities on its visit."""
        return np.stack([self.anomalies(name)[self._beside(rows, name)] for name in names], 1)

    def anomalies(self, name: str) -> Floats:
        """Of this quantity's readings, with a last one for no reading."""
        if name not in self._anomalies:
            rows, quantity = self._rows[name], self._program.quantities[name]
            found = self._anomalies[name] = np.full(len(rows) + 1, np.nan)
            if usual := self._usual(name, rows):
                value = np.array([None if row.qualifier else _best(row) for row in rows], float)
                usable = (value >= quantity.minimum) & (value <= quantity.maximum)
                found[:-1] = np.where(usable, relations.anomalies(usual, value), np.nan)
        return self._anomalies[name]

    def _usual(self, name: str, rows: Sequence[Facts]) -> Usual | None:
        site, time = np.array([row.series for row in rows], np.int64), [row.observed_at for row in rows]
        return self._models.of[name].usual(site, np.array(time, float))

    def _beside(self, rows: Sequence[Facts], name: str) -> Ints:
        """Where each one's fellow of that quantity is, or -1: the nearest in depth, of its replicate."""
        group, found = self._rows[name], []
        for row in rows:
            places = self._places[_visit(row)].get(name, [])
            if row.depth is not None or len(places) > 1:
                near = [(_distance(row, group[at]), at) for at in places if _in_one_layer(row, group[at])]
                places = [at for _, at in sorted(near)]
            found.append(places[0] if places else -1)
        return np.array(found, np.int64)

    def _broken(self, rows: Sequence[Facts]) -> Iterable[tuple[int, Facts, str]]:
        """Each row that cannot be right if some other reading is, with that reading and a reason."""
        own = rows[0].quantity
        for lower in self._program.quantities.values():
            if not lower.never_above or own not in (lower.name, lower.never_above):
                continue
            upper, is_lower = self._program.quantities[lower.never_above], own == lower.name
            name = upper.name if is_lower else lower.name
            words = (
                f"It is {'above' if is_lower else 'below'} the visit's {name}, so one of the two is wrong."
            )
            tolerance = lower.tolerance or 0, lower.relative_tolerance or 0
            for place, (row, at) in enumerate(zip(rows, self._beside(rows, name).tolist(), strict=True)):
                if at < 0:
                    continue
                other = self._rows[name][at]
                known = other._replace(value=_best(other))
                low, high = (row, known) if is_lower else (known, row)
                is_open = low.qualifier == "at_most" or high.qualifier == "at_least"
                if is_open or not (lower.allows(low.value) and upper.allows(high.value)):
                    continue
                limit = (
                    convert(high.value, upper.unit, lower.unit) if upper.unit != lower.unit else high.value
                )
                if low.value > limit and not is_right(low.value, limit, tolerance):
                    yield place, other, words


def latest(connection: Connection, program: Program) -> list[Facts]:
    """Those that relations are fitted to."""
    query = _LATEST.order_by(_c.observed_at.desc()).limit(FITTED_TO)
    return read(connection, program, query, program_id=program.id) if len(program.quantities) > 1 else []


def fit(program: Program, models: Models, rows: Sequence[Facts]) -> dict[str, Relation]:
    visits, found = Visits(program, models, rows), {}
    for name, group in by_quantity(row for row in rows if row.verdict != "rejected").items():
        others = [other for other in program.quantities if other != name]
        covariance = relations.fit(
            np.column_stack([visits.anomalies(name)[:-1], visits.table(group, others)])
        )
        if len(used := np.flatnonzero(covariance.diagonal())) > 1:
            found[name] = Relation([others[at - 1] for at in used[1:]], covariance[np.ix_(used, used)])
    return found


def _visit(row: Facts) -> tuple[int, float | None, Hashable]:
    return row.observer_key, row.observed_at, row.site or (row.latitude, row.longitude)


def _best(row: Facts) -> float:
    return row.value if row.true_value is None else row.true_value


def _in_one_layer(row: Facts, other: Facts) -> bool:
    """One with no depth, such as the air's temperature, goes with any."""
    return row.depth is None or other.depth is None or layer_of(row.depth) == layer_of(other.depth)


def _distance(row: Facts, other: Facts) -> tuple[float, bool, int]:
    return abs((row.depth or 0) - (other.depth or 0)), row.replicate != other.replicate, other.key


@cache
def _query(dialect: str, by_site: bool) -> Prepared:
    """By site where there is one, as a file may give one observer for thousands of them."""
    pairs, near, site = asked(dialect), observations.alias("near").c, sites.alias("site").c
    at_site = (site.key == pairs.which) & (near.program_id == site.program_id) & (near.site == site.id)
    keys = sa.select(near.key).where(
        at_site if by_site else near.observer_key == pairs.which,
        near.observed_at.between(pairs.at - SLACK, pairs.at + SLACK),
    )
    return Prepared(STORED.where(_c.key.in_(keys), ~_c.withdrawn))
