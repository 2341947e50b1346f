"""How well the active version's scores pick out the errors among the latest observations."""

import threading
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa
from cachetools import TTLCache, cached
from sqlalchemy import Connection

from app.core.kind.protocol import kind_of
from app.core.models import versions
from app.core.programs import caches
from app.core.reviews.errors import JUDGED, was_wrong
from app.inference.audits import Population
from app.storage.database import Row, fetch
from app.storage.tables.observations import in_program, observations
from app.storage.tables.programs import Program
from app.storage.tables.reviews import reviews

LATEST = 20_000
SCORED_AT_ONCE = 2_000
KEEP_SECONDS = 900  # scores drift a little as verdicts and context arrive
WHOLE_FILE = 0.9  # the share of a file's rows that need verdicts, if it has no audits
BANDS = (0, 0.02, 0.1, 0.3, 0.5, 0.8, 1)

_c = observations.c


@dataclass(frozen=True)
class Quality:
    population: Population
    counts: dict[str, int]

    def calibration(self) -> list[Row]:
        """For each band of chances: the share `expected` to be wrong, the share `found`, and the counts."""
        whole = self.population
        band = np.digitize(whole.chance, BANDS[1:-1])
        return [
            {
                "edges": BANDS[number : number + 2],
                "count": int(rows.sum()),
                "checked": int(whole.judged[rows].sum()),
                "expected": float(whole.chance[rows].mean()),
                "found": whole.error_rate(rows),
            }
            for number in range(len(BANDS) - 1)
            if (rows := band == number).any()
        ]


def shown_share(program: Program) -> float:
    """Reviewing nothing or everything says nothing of a model."""
    return program.review_share if 0 < program.review_share < 1 else 0.1


def latest(connection: Connection, program: Program, quantity: str | None = None) -> Quality | None:
    """None while no verdict can be used."""
    query = sa.select(
        *_c["key", "import_id", "history", "audit", "flagged", "review_id"],
        JUDGED.label("judged"),
        was_wrong(connection, program).label("wrong"),
        (_c.review_id.is_not(None) & reviews.c.key_id.is_(None)).label("from_file"),
    ).select_from(observations.outerjoin(reviews, reviews.c.id == _c.review_id))
    query = query.where(in_program(program.id), ~_c.withdrawn).order_by(_c.key.desc())
    query = query.where(_c.quantity == quantity) if quantity else query
    recent = fetch(connection, query.limit(LATEST))
    rows = _usable(recent)
    judged, wrong, audit, flagged, history, from_file = (
        np.array([row[name] for row in rows], bool)
        for name in ("judged", "wrong", "audit", "flagged", "history", "from_file")
    )
    if not judged.any():
        return None
    in_lot = ~history & ~from_file  # a file's verdicts may be of the suspicious rows alone
    learnt = versions.get(connection, program)["last_review_id"]
    counts = {
        "observations": len(rows),
        "left_out": len(recent) - len(rows),
        "checked": judged.sum(),
        "errors": wrong.sum(),
        "audits": (audit & in_lot & judged).sum(),
        "audits_waiting": sum(row["audit"] and not row["review_id"] for row in rows),
        "learnt": sum(row["review_id"] <= learnt for row in rows if row["judged"]),
    }
    chance = np.array(_chances(connection, program, [row["key"] for row in rows]))
    population = Population(chance, judged, wrong, in_lot, audit, flagged)
    return Quality(population, {name: int(count) for name, count in counts.items()})


def _usable(rows: list[Row]) -> list[Row]:
    """No audit is drawn from history, so such a file counts only if nearly all of it has verdicts."""
    files = defaultdict(list)
    for row in rows:
        files[row["import_id"], not row["import_id"] and row["history"]].append(row)
    usable = []
    for file in files.values():
        if not any(row["history"] for row in file):
            usable += file
        elif np.mean([bool(row["judged"]) for row in file]) >= WHOLE_FILE:
            usable += [row | {"history": True} for row in file]  # a void clears it on some
    return usable


def _chances(connection: Connection, program: Program, keys: list[int]) -> list[float]:
    """A stored score may be an older version's, so each is made afresh, without its own verdict."""
    kept = _scored(connection, program)
    known = dict(kept)
    due = [key for key in keys if key not in known]
    for start in range(0, len(due), SCORED_AT_ONCE):
        part = due[start : start + SCORED_AT_ONCE]
        scores = kind_of(program).rescore(connection, program, part)
        known.update(zip(part, (answer["error_probability"] for answer, _ in scores), strict=True))
    if len(known) > 2 * LATEST:
        kept.clear()
    kept.update((key, known[key]) for key in keys)
    return [known[key] for key in keys]


@caches.of_programs
@cached(
    TTLCache(8, KEEP_SECONDS),
    key=lambda via, program: (via.engine, program.id, program.active_version),
    lock=threading.Lock(),
)
def _scored(connection: Connection, program: Program) -> dict[int, float]:
    return {}
