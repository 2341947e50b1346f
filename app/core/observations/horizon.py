"""Which stored scores follow a change to their program. Readers score the others afresh."""

from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from app.storage.tables.observations import Observation, in_program, observations
from app.storage.tables.programs import Program

# How many of the latest observations follow. Older ones do only if they have ever been flagged.
PROGRAM_HORIZON = 20_000

_c = observations.c


class Horizon(NamedTuple):
    """The first keys within it. Live observations have their own, which no file pushes them beyond."""

    every: int = 0
    live: int = 0

    @classmethod
    def of(cls, connection: Connection, program: Program) -> "Horizon":
        latest = sa.select(_c.key).where(in_program(program.id)).order_by(_c.key.desc())
        if not (every := connection.scalar(latest.offset(PROGRAM_HORIZON - 1).limit(1))):
            return cls()
        live = sa.select(_c.key).where(_c.program_id == program.id, _c.import_id.is_(None))
        first = sa.func.min(live.order_by(_c.received_at.desc()).limit(PROGRAM_HORIZON).subquery().c.key + 0)
        return cls(every, min(every, connection.scalar(sa.select(first)) or every))

    def is_outdated(self, row: Observation, program: Program) -> bool:
        """Whether a reader should score it afresh, since no change reaches it any more."""
        if program.keeps_scores_of(row.model_version):
            return False
        is_within = row.was_flagged or row.key >= (self.every if row.import_id else self.live)
        return row.model_version != program.active_version or (row.history if row.verdict else not is_within)

    def holds(self) -> sa.ColumnElement[bool]:
        is_live = _c.import_id.is_(None) & (_c.key >= self.live)
        return _c.was_flagged | is_live | (_c.key >= self.every)

    def below(self, connection: Connection, program: Program, before: int, most: int) -> list[int]:
        """The next keys of unreviewed observations within it, newest first."""
        unreviewed = sa.select(_c.key).where(_c.verdict.is_(None)).order_by(_c.key.desc()).limit(most)
        flagged = _c.was_flagged == sa.true()
        for first, which in (
            (self.every, sa.true()),
            (self.live, flagged | _c.import_id.is_(None)),
            (0, flagged),
        ):
            if keys := list(
                connection.scalars(unreviewed.where(in_program(program.id, first - 1, before), which))
            ):
                break
        return keys
