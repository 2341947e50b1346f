"""From stored readings to the arrays that models take."""

from collections.abc import Iterable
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
from app.inference.common import VERDICT_CODES, Floats, Ints, Verdict
from app.inference.readings.data import Qualifier, Readings
from app.storage.database import fetch_as
from app.storage.prepared import Prepared
from app.storage.tables.observations import Observation, observations
from app.storage.tables.programs import Program

# A matrix has a row for each reading: its key, and then the fields of `Readings`, with the observer's key.
NAMES = ("key", *Readings.__dataclass_fields__)
KEY, OBSERVER, VALUE, TIME = (NAMES.index(name) for name in ("key", "observer", "value", "time"))
VERDICT, TRUE_VALUE = NAMES.index("verdict"), NAMES.index("true_value")
PLACE = slice(NAMES.index("latitude"), NAMES.index("longitude") + 1)

DAY = 86_400
LARGEST = 1e15  # anything beyond is as wrong as can be, and its square must stay finite

_QUALIFIERS = {None: 0, "trace": Qualifier.TRACE.value, "at_least": Qualifier.AT_LEAST.value}


class Facts(NamedTuple):
    """All that a model reads of a reading."""

    key: int
    observer_key: int
    value: float
    qualifier: str | None
    event: str | None
    observed_at: float | None
    received_at: float
    latitude: float | None
    longitude: float | None
    prior_mean: float | None
    prior_sd: float | None
    verdict: str | None
    true_value: float | None
    selection: float | None
    flagged: bool
    withdrawn: bool
    touched: int | None
    previous_at: float | None  # when its observer last read, if the quantity accumulates

    @classmethod
    def of(cls, row: Observation, previous_at: float | None) -> "Facts":
        return cls._make((*_columns(row), previous_at))


_columns = attrgetter(*Facts._fields[:-1])
_c, _earlier = observations.c, observations.alias("earlier").c
_PREVIOUS = sa.select(sa.func.max(_earlier.observed_at)).where(
    _earlier.observer_key == _c.observer_key, _earlier.observed_at < _c.observed_at, ~_earlier.withdrawn
)
STORED = sa.select(
    *_c[Facts._fields[:-1]],
    sa.case((sa.bindparam("accumulates", type_=sa.Boolean), _PREVIOUS.scalar_subquery())).label(
        "previous_at"
    ),
)


def read(
    connection: Connection, program: Program, query: sa.Select | Prepared, **parameters: Any
) -> list[Facts]:
    """`query` is STORED, narrowed."""
    return fetch_as(Facts, connection, query, accumulates=program.accumulates, **parameters)


def matrix_of(rows: Iterable[Facts], program: Program) -> Floats:
    zone = program.zone
    matrix = [
        (
            row.key,
            row.observer_key,
            row.value,
            _QUALIFIERS[row.qualifier],
            -1 if row.event is None else _event_code(row.event),
            None if is_future(row.observed_at, row.received_at) else row.observed_at,
            row.latitude,
            row.longitude,
            None if row.previous_at is None else _days(row.previous_at, row.observed_at or 0, zone),
            row.prior_mean,
            row.prior_sd,
            VERDICT_CODES[row.verdict],
            row.true_value,
            # A reviewer who went looking for an unflagged reading was no random draw: it stands for itself.
            1.0 if row.verdict and row.selection is not None and not row.flagged else row.selection,
        )
        for row in rows
    ]
    result = np.array(matrix, float).reshape(-1, len(NAMES))
    # A truth outside the range, from a file or from before the range changed, would drag others to its edge.
    impossible = (result[:, TRUE_VALUE] < program.minimum) | (result[:, TRUE_VALUE] > program.maximum)
    if impossible.any():
        result[impossible, VERDICT], result[impossible, TRUE_VALUE] = Verdict.NONE, np.nan
    result[:, VALUE] = np.minimum(np.maximum(result[:, VALUE], -LARGEST), LARGEST)
    return result


def readings_of(matrix: Floats, observer: Ints) -> Readings:
    """`observer` replaces the observers' keys by their rows in the profiles or characteristics."""
    columns = dict(zip(NAMES[1:], np.ascontiguousarray(matrix[:, 1:].T), strict=True))
    whole = {name: columns[name].astype(np.int64) for name in ("qualifier", "event", "verdict")}
    if (in_event := whole["event"] >= 0).any():
        whole["event"][in_event] = np.unique(whole["event"][in_event], return_inverse=True)[1]
    return Readings(**columns | whole | {"observer": observer})  # type: ignore[arg-type]


def numbered(matrix: Floats, known: Iterable[int]) -> Ints:
    """Each reading's observer as a place in `known`. Any others follow on from its end."""
    places: dict[float, int] = {key: place for place, key in enumerate(known)}
    return np.array([places.setdefault(key, len(places)) for key in matrix[:, OBSERVER].tolist()], np.int64)


@lru_cache(maxsize=10_000)
def _event_code(event: str) -> int:
    """Short enough for a float to hold exactly."""
    return int.from_bytes(blake2b(event.encode(), digest_size=6).digest())


def _days(earlier: float, later: float, zone: ZoneInfo) -> int:
    """How many of the program's days a reading covers."""
    if later - earlier <= DAY:
        return 1
    return datetime.fromtimestamp(later, zone).toordinal() - datetime.fromtimestamp(earlier, zone).toordinal()
