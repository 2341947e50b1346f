"""From stored readings to the arrays that models take."""

from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache
from hashlib import blake2b
from zoneinfo import ZoneInfo

import numpy as np
import sqlalchemy as sa

from app.database import Row
from app.inference.common import VERDICT_CODES, Floats, Ints, Verdict
from app.inference.readings.data import Qualifier, Readings
from app.observations.flags import is_future
from app.observations.tables import observations
from app.programs.service import Program

# A matrix has a row for each reading: its key, and then the fields of `Readings`, with the observer's key.
NAMES = ("key", *Readings.__dataclass_fields__)
KEY, OBSERVER, VALUE, TIME = (NAMES.index(name) for name in ("key", "observer", "value", "time"))
VERDICT, TRUE_VALUE = NAMES.index("verdict"), NAMES.index("true_value")
PLACE = slice(NAMES.index("latitude"), NAMES.index("longitude") + 1)

DAY = 86_400
LARGEST = 1e15  # anything beyond is as wrong as can be, and its square must stay finite

_QUALIFIERS = {None: 0, "trace": Qualifier.TRACE.value, "at_least": Qualifier.AT_LEAST.value}

_c, _earlier = observations.c, observations.alias("earlier").c
_PREVIOUS = sa.select(sa.func.max(_earlier.observed_at)).where(
    _earlier.observer_key == _c.observer_key, _earlier.observed_at < _c.observed_at, ~_earlier.withdrawn
)
# What `matrix_of` needs. Takes the parameter `accumulates`.
STORED = sa.select(
    *_c["key", "observer_key", "value", "qualifier", "event", "observed_at", "received_at", "latitude"],
    *_c["longitude", "prior_mean", "prior_sd", "verdict", "true_value", "selection", "flagged", "withdrawn"],
    sa.case((sa.bindparam("accumulates", type_=sa.Boolean), _PREVIOUS.scalar_subquery())).label(
        "previous_at"
    ),
)


def matrix_of(rows: Iterable[Row], program: Program) -> Floats:
    zone = program.zone
    matrix = [
        (
            row["key"] or 0,
            row["observer_key"],
            row["value"],
            _QUALIFIERS[row["qualifier"]],
            -1 if row["event"] is None else _event_code(row["event"]),
            None if is_future(row) else row["observed_at"],
            row["latitude"],
            row["longitude"],
            None if row["previous_at"] is None else _days(row["previous_at"], row["observed_at"], zone),
            row["prior_mean"],
            row["prior_sd"],
            VERDICT_CODES[row["verdict"]],
            row["true_value"],
            # A reviewer who went looking for an unflagged reading was no random draw: it stands for itself.
            1.0
            if row["verdict"] and row["selection"] is not None and not row["flagged"]
            else row["selection"],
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
