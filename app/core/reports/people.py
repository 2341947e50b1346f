"""The commonest mistakes of a period, and who to thank or to help."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from app.core.kind.protocol import kind_of
from app.core.kind.reporting import Log, Mistake
from app.core.observations import store
from app.core.observers import profiles
from app.core.reviews.errors import JUDGED, UNSETTLED, was_wrong
from app.files.layout import NOBODY
from app.files.spool import batched
from app.inference.audits import wilson
from app.inference.wording import PROBABLY
from app.storage.database import Row
from app.storage.tables.observations import CONTENDING, observations
from app.storage.tables.programs import Program

SHOWN = 10
FEWEST_TO_HELP = 3  # mistakes: fewer are slips

_NOBODY = re.compile(rf"{NOBODY}|anon(ymous)?|not.(recorded|known|given)|n/?a|none", re.IGNORECASE)
_c = observations.c
# A random check must stay blind, so the model's view of one that waits is not shown.
OPEN = UNSETTLED & ~(_c.audit & _c.verdict.is_(None))


@dataclass(frozen=True)
class Person:
    name: str
    entries: int
    observations: int
    checked: int
    mistakes: Sequence[Mistake]

    @property
    def found(self) -> int:
        return sum(one.found for one in self.mistakes)

    @property
    def suspected(self) -> int:
        return len(self.mistakes) - self.found

    @property
    def commonest(self) -> tuple[Mistake, int]:
        return Counter(one._replace(found=False) for one in self.mistakes).most_common(1)[0]


def mistakes(connection: Connection, program: Program, within: sa.ColumnElement[bool]) -> list[Mistake]:
    """Those that reviewers found, and those that the model holds probable. `within` is on observations."""
    ours = sa.select(_c.key).where(_c.program_id == program.id, within)
    found = ours.where(_c.review_id.is_not(None), was_wrong(connection, program))
    suspected = ours.where(CONTENDING, OPEN, _c.error_probability > PROBABLY)
    keys = [*connection.scalars(found), *connection.scalars(suspected)]
    return [
        mistake
        for part in batched(sorted(keys), 5_000)
        for mistake in kind_of(program).mistakes(connection, program, store.load(connection, part))
    ]


def commonest(every: Sequence[Mistake]) -> list[Row]:
    groups = defaultdict(list)
    for one in every:
        groups[one.what].append(one)
    rows: list[Row] = [
        {
            "what": what,
            "found": sum(one.found for one in group),
            "suspected": sum(not one.found for one in group),
            "observers": len({one.observer_key for one in group}),
        }
        for what, group in groups.items()
    ]
    return sorted(rows, key=lambda row: (-row["found"] - row["suspected"], row["what"]))[:SHOWN]


def to_thank_and_to_help(
    connection: Connection,
    program: Program,
    within: sa.ColumnElement[bool],
    logs: Sequence[Log],
    every: Sequence[Mistake],
) -> tuple[list[Person], list[Person]]:
    """Those who sent most, and those who surely err more often than the rest. Never anyone erased."""
    keys, back = np.unique(np.concatenate([log.observer for log in logs]), return_inverse=True)
    sizes = np.bincount(back, np.concatenate([log.size for log in logs]), len(keys)).astype(int).tolist()
    sent = dict(zip(keys.tolist(), zip(np.bincount(back).tolist(), sizes, strict=True), strict=True))
    judged = sa.select(_c.observer_key, sa.func.count()).where(_c.review_id.is_not(None), JUDGED, within)
    judged = judged.where(_c.program_id == program.id).group_by(_c.observer_key + 0, _c.observer_key)
    checked = Counter(dict(connection.execute(judged).all()))
    theirs, total = defaultdict(list), sum(sizes)
    for one in every:
        theirs[one.observer_key].append(one)

    def excess(key: int) -> float:
        wrong, size = len(theirs[key]), sent[key][1]
        return wilson(wrong / size, size)[0] - (len(every) - wrong) / max(total - size, 1)

    def named(chosen: Sequence[int]) -> list[Person]:
        known = {one.key: one for one in profiles.load(connection, chosen)}
        return [
            Person(known[key].id, sent[key][0], sent[key][1], checked[key], theirs[key])
            for key in chosen
            if not known[key].erased and not _NOBODY.fullmatch(known[key].id)
        ][:SHOWN]

    erring = [key for key in sent if len(theirs[key]) >= FEWEST_TO_HELP and excess(key) > 0]
    busiest = sorted(sent, key=lambda key: -sent[key][0])
    return named(busiest[: 20 * SHOWN]), named(sorted(erring, key=lambda key: -excess(key) * sent[key][1]))
