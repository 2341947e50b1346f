"""Readings as plots and maps show them. For reviewers only."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

import sqlalchemy as sa

from app.core.reviews.errors import UNSETTLED
from app.kinds.readings.columns import DAY
from app.storage.tables.observations import observations
from app.storage.tables.observers import observers
from app.storage.tables.programs import Quantity
from app.storage.tables.sites import AT_SITE, sites

ONE_VISIT = 600  # seconds


class Point(NamedTuple):
    key: int
    id: str
    revision: int
    series: int
    site: str | None
    quantity: str
    depth: float | None
    replicate: str | None
    value: float
    qualifier: str | None
    observed_at: float
    event: str | None
    verdict: str | None
    true_value: float | None
    finding: str | None
    doubted: bool  # by the model, and not settled. Never a random check, which must stay blind.
    observer: str
    name: str  # of its site, or else of its observer
    latitude: float | None  # its own, or else its site's
    longitude: float | None

    @property
    def best(self) -> float:
        return self.value if self.true_value is None else self.true_value

    @property
    def was_wrong(self) -> bool:
        return self.verdict == "rejected" or self.best != self.value

    def counts_for(self, quantity: Quantity) -> bool:
        """Whether its best value belongs in a figure."""
        return self.verdict != "rejected" and quantity.allows(self.best)


_c = observations.c
DOUBTED = _c.flag_reason.is_not(None) & ~_c.audit & UNSETTLED
POINTS = (
    sa.select(
        *_c[Point._fields[:-5]],
        DOUBTED.label("doubted"),
        observers.c.id.label("observer"),
        sa.func.coalesce(sites.c.name, _c.site, observers.c.id).label("name"),
        *(sa.func.coalesce(_c[name], sites.c[name]).label(name) for name in ("latitude", "longitude")),
    )
    .select_from(observations.join(observers).outerjoin(sites, AT_SITE))
    .where(~_c.withdrawn, _c.observed_at.is_not(None))
)


def cadence(times: Sequence[float]) -> float:
    """The usual seconds between visits, of times that are in order."""
    return median([b - a for a, b in pairwise(times) if b - a > ONE_VISIT] or [DAY])


def gaps(times: Sequence[float], usual: float, totals: bool) -> list[tuple[float, float]]:
    """The readings on either side of each silence. Where a gauge keeps filling, one missed turn matters."""
    return [(a, b) for a, b in pairwise(times) if b - a > usual * (1.6 if totals else 3.2)]
