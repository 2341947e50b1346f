"""How well scores foretold the latest verdicts."""

import threading
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa
from cachetools import LRUCache, cached
from sqlalchemy import Connection

from app.database import Row, fetch
from app.inference.common import Bools, Floats
from app.kinds import kind_of
from app.observations.tables import observations
from app.programs.service import Program
from app.reviews.errors import JUDGED, was_wrong

LATEST = 3_000
REPLAYED = 500
ENOUGH_LIVE = 60
FEWEST = 30
BANDS = (0, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1)

_c = observations.c


@dataclass(frozen=True)
class Quality:
    """`weight` is how many observations each stands for: one that an audit picked stands for many."""

    chance: Floats
    wrong: Bools
    weight: Floats
    replayed: bool  # scored afresh, by a model that may have learnt from these verdicts

    def calibration(self) -> list[Row]:
        """For each band of chances: its `count`, and the shares `expected` and `found` wrong."""
        band = np.digitize(self.chance, BANDS[1:-1])
        return [
            {
                "count": int(within.sum()),
                "expected": float(np.average(self.chance[within], weights=self.weight[within])),
                "found": float(np.average(self.wrong[within], weights=self.weight[within])),
            }
            for within in (band == number for number in range(len(BANDS) - 1))
            if within.sum() >= 5
        ]

    def caught(self, reviewed: Floats | float) -> Floats:
        """The share of the errors in this share of the observations, the likeliest to be wrong first."""
        _, tie = np.unique(-self.chance, return_inverse=True)
        seen, found = (
            np.append(0, np.bincount(tie, w).cumsum()) for w in (self.weight, self.weight * self.wrong)
        )
        return np.interp(reviewed, seen / seen[-1], found / found[-1])


def latest(connection: Connection, program: Program) -> Quality | None:
    """None until there are enough verdicts, of both kinds.

    A live observation keeps the score that it had before its verdict, which makes a fair test. Files are used
    only where those are too few: their rows came with their verdicts, so they must be scored afresh.
    """
    columns = _c["key", "error_probability", "selection", "flagged", "import_id"]
    query = sa.select(*columns, was_wrong(connection, program).label("wrong"))
    query = query.where(_c.program_id == program.id, _c.review_id.is_not(None), JUDGED)
    rows = fetch(connection, query.order_by(_c.review_id.desc()).limit(LATEST))
    live = [row for row in rows if row["selection"] is not None and not row["import_id"]]
    replayed = len(live) < min(ENOUGH_LIVE, len(rows))
    rows = rows[:REPLAYED] if replayed else live
    wrong = np.array([row["wrong"] for row in rows], bool)
    if len(rows) < FEWEST or wrong.all() or not wrong.any():
        return None
    if replayed:
        chance = _replay(connection, program, tuple(row["key"] for row in rows))
    else:
        chance = [row["error_probability"] for row in rows]
    weight = [1 / row["selection"] if row["flagged"] and row["selection"] else 1.0 for row in rows]
    return Quality(np.array(chance), wrong, np.array(weight), replayed)


@cached(
    LRUCache(16),
    key=lambda via, program, keys: (via.engine, program.active_version, keys),
    lock=threading.Lock(),
)
def _replay(connection: Connection, program: Program, keys: tuple[int, ...]) -> list[float]:
    return [
        answer["error_probability"]
        for answer in kind_of(program).rescore(connection, program, keys).answers()
    ]
