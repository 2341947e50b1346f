"""From stored readings to the arrays that models take."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from hashlib import blake2b
from operator import attrgetter
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from app.core.observations.flags import is_future
from app.core.observations.second_looks import Look
from app.core.programs import caches
from app.inference.common import VERDICT_CODES, Floats, Ints, Verdict
from app.inference.readings.data import Finding, Qualifier, Readings
from app.kinds.readings.sites import layer_of
from app.storage.database import fetch_as
from app.storage.prepared import Prepared
from app.storage.tables.observations import Observation, observations
from app.storage.tables.programs import Program
from app.storage.tables.sites import AT_SITE, sites

# A matrix has a row for each reading: the fields of `Readings`, with the observer's key.
NAMES = tuple(Readings.__dataclass_fields__)
KEY, SITE, OBSERVER, VALUE, TIME = map(NAMES.index, ("key", "site", "observer", "value", "time"))
VERDICT, TRUE_VALUE = NAMES.index("verdict"), NAMES.index("true_value")
PLACE = slice(NAMES.index("latitude"), NAMES.index("longitude") + 1)
LOOKS = slice(NAMES.index("first_value"), NAMES.index("confirmed") + 1)

DAY = 86_400
LARGEST = 1e15  # anything beyond is as wrong as can be, and its square must stay finite

_QUALIFIERS = {None: 0} | {qualifier.name.lower(): qualifier.value for qualifier in Qualifier}
_FINDINGS = {None: 0} | {finding.name.lower(): finding.value for finding in Finding}


class Facts(NamedTuple):
    """All that a model reads of a reading."""

    key: int
    series: int
    observer_key: int
    quantity: str
    site: str | None
    depth: float | None
    replicate: str | None
    value: float
    qualifier: str | None
    event: str | None
    observed_at: float | None
    received_at: float
    prior_mean: float | None
    prior_sd: float | None
    verdict: str | None
    finding: str | None
    true_value: float | None
    selection: float | None
    flagged: bool
    withdrawn: bool
    touched: int | None
    latitude: float | None  # its own, or else its site's
    longitude: float | None
    previous_at: float | None  # when its observer last read, if the model asks: see `counts_days`

    @classmethod
    def of(
        cls, row: Observation, place: tuple[float | None, float | None], previous_at: float | None
    ) -> "Facts":
        return cls._make((*_columns(row), *place, previous_at))


_columns = attrgetter(*Facts._fields[:-3])
_c, _earlier = observations.c, observations.alias("earlier").c
_PREVIOUS = sa.select(sa.func.max(_earlier.observed_at)).where(
    _earlier.observer_key == _c.observer_key,
    _earlier.quantity == _c.quantity,
    _earlier.observed_at < _c.observed_at,
    ~_earlier.withdrawn,
)
STORED = sa.select(
    # As numbers, truth values need no decoding.
    *(
        sa.type_coerce(one, sa.Integer) if isinstance(one.type, sa.Boolean) else one
        for one in _c[Facts._fields[:-3]]
    ),
    *(sa.func.coalesce(_c[name], sites.c[name]).label(name) for name in ("latitude", "longitude")),
    sa.case((sa.bindparam("counts_days", type_=sa.Boolean), _PREVIOUS.scalar_subquery())).label(
        "previous_at"
    ),
).outerjoin_from(observations, sites, AT_SITE)


def read(
    connection: Connection, program: Program, query: sa.Select | Prepared, **parameters: Any
) -> list[Facts]:
    """`query` is STORED, narrowed."""
    return fetch_as(Facts, connection, query, counts_days=counts_days(program), **parameters)


def read_context(connection: Connection, program: Program, query: Prepared, **parameters: Any) -> Floats:
    """`query` is STORED, narrowed."""
    return matrix_of(read(connection, program, query, **parameters), program)


def counts_days(program: Program) -> bool:
    """The published model must be told of gaps. The other sees them in a site's series."""
    return program.method == "eisma2023" and any(one.accumulates for one in program.quantities.values())


def matrix_of(rows: Sequence[Facts], program: Program) -> Floats:
    """The rows are of one quantity."""
    if not rows:
        return np.empty((0, len(NAMES)))
    zone, quantity = program.zone, program.quantities[rows[0].quantity]
    matrix = [
        (
            row.key,
            row.series,
            row.observer_key,
            row.value,
            _QUALIFIERS[row.qualifier],
            -1 if row.event is None else _event_code(row.event),
            None if is_future(row.observed_at, row.received_at) else row.observed_at,
            # Deep water has its own weather, so only what is seen to move with it counts as its neighbour.
            *((None, None) if row.depth and layer_of(row.depth) else (row.latitude, row.longitude)),
            None
            if row.previous_at is None or not quantity.accumulates
            else _days(row.previous_at, row.observed_at or 0, zone),
            row.prior_mean,
            row.prior_sd,
            VERDICT_CODES[row.verdict],
            _FINDINGS[row.finding],
            row.true_value,
            # A reviewer who went looking for an unflagged reading was no random draw: it stands for itself.
            1.0 if row.verdict and row.selection is not None and not row.flagged else row.selection,
            None,  # the second looks, which context does without: see `with_looks`
            None,
        )
        for row in rows
    ]
    result = np.array(matrix, float)
    # A truth outside the range, from a file or from before the range changed, would drag others to its edge.
    impossible = (result[:, TRUE_VALUE] < quantity.minimum) | (result[:, TRUE_VALUE] > quantity.maximum)
    if impossible.any():
        result[impossible, VERDICT], result[impossible, TRUE_VALUE] = Verdict.NONE, np.nan
    result[:, VALUE] = np.minimum(np.maximum(result[:, VALUE], -LARGEST), LARGEST)
    return result


def without_repeats(matrix: Floats, more: Floats) -> Floats:
    """The first, and then those of the others whose keys it lacks."""
    if not len(matrix):
        return more
    keys = np.sort(matrix[:, KEY])
    return np.concatenate(
        [matrix, more[keys.take(keys.searchsorted(more[:, KEY]), mode="clip") != more[:, KEY]]]
    )


def with_looks(matrix: Floats, looks: Mapping[int, Look]) -> Floats:
    """Fills in these second looks, which are by key."""
    for place in np.flatnonzero(np.isin(matrix[:, KEY], [*looks])).tolist() if looks else ():
        look = looks[int(matrix[place, KEY])]
        first = np.nan if look.first_value is None else min(max(look.first_value, -LARGEST), LARGEST)
        matrix[place, LOOKS] = first, look.trust
    return matrix


def readings_of(matrix: Floats, observer: Ints) -> Readings:
    """`observer` replaces the observers' keys by their rows in the profiles or characteristics."""
    columns = dict(zip(NAMES, np.ascontiguousarray(matrix.T), strict=True))
    whole = {
        name: columns[name].astype(np.int64) for name in ("site", "qualifier", "event", "verdict", "finding")
    }
    if (in_event := whole["event"] >= 0).any():
        whole["event"][in_event] = np.unique(whole["event"][in_event], return_inverse=True)[1]
    return Readings(**columns | whole | {"observer": observer})  # type: ignore[arg-type]


def alone(rows: Sequence[Facts], program: Program) -> Readings:
    """For calls that take no profiles."""
    return readings_of(matrix_of(rows, program), np.zeros(len(rows), np.int64))


def numbered(matrix: Floats, known: Iterable[int]) -> Ints:
    """Each reading's observer as a place in `known`. Any others follow on from its end."""
    keys = np.fromiter(known, float)
    distinct, back = np.unique(np.concatenate([keys, matrix[:, OBSERVER]]), return_inverse=True)
    places = np.full(len(distinct), -1)
    places[back[: len(keys)]] = np.arange(len(keys))
    others = np.flatnonzero(places < 0)
    places[others] = len(keys) + np.arange(len(others))
    return places[back[len(keys) :]]


@caches.of_programs
@lru_cache(maxsize=10_000)
def _event_code(event: str) -> int:
    """Short enough for a float to hold exactly."""
    return int.from_bytes(blake2b(event.encode(), digest_size=6).digest())


def _days(earlier: float, later: float, zone: ZoneInfo) -> int:
    """How many of the program's days a reading covers."""
    if later - earlier <= DAY:
        return 1
    return datetime.fromtimestamp(later, zone).toordinal() - datetime.fromtimestamp(earlier, zone).toordinal()
