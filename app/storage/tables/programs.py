from dataclasses import dataclass
from typing import Annotated
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from app.common.problems import Refusal
from app.storage.tables.rows import table_of

Count = Annotated[int, sa.BigInteger]


@dataclass(frozen=True, slots=True)
class Program:
    """As it was when read."""

    id: int
    name: str
    kind: str
    unit: str  # these three are null for a kind that measures nothing
    minimum: float
    maximum: float
    tolerance: float | None
    relative_tolerance: float | None
    accumulates: bool
    method: str
    timezone: str
    review_share: float
    audit_share: float
    minimum_probability: float
    default: bool
    secret: bytes  # keys the audit's draw and made-up ids, so that nobody can work them out
    active_version: int
    held: bool  # by a rollback
    standing_in: bool  # the active version only stands in for one that an upgrade retired, until a training
    arrivals: Count  # observations that did not come from files
    sequence: Count  # rises with every observation that is added or touched
    # The sequence when the active model read the data, when data was last voided or undone, and up to
    # which what it affects has been rescored.
    trained_at: Count
    purged_at: Count
    rescored_at: Count
    sweep_before: Annotated[int | None, sa.BigInteger]  # all below this key awaits rescoring

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    def keeps_scores_of(self, version: int) -> bool:
        """A stand-in knows less than the retired version did: rescoring with it would empty the queue."""
        return self.standing_in and version != self.active_version

    def require(self, kind: str) -> None:
        """For calls that only one kind of program has."""
        if self.kind != kind:
            raise Refusal(f"Program {self.name!r} takes {self.kind}s, not {kind}s.")


programs = table_of("programs", Program, sa.UniqueConstraint("name"))
for _column in programs.c["unit", "minimum", "maximum"]:
    _column.nullable = True


def program_column() -> sa.Column[int]:
    return sa.Column("program_id", sa.Integer, sa.ForeignKey(programs.c.id), nullable=False)
