from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b
from typing import Annotated
from zoneinfo import ZoneInfo

import orjson
import sqlalchemy as sa

from app.common.fields import default_of
from app.common.problems import Refusal
from app.storage.tables.rows import table_of

Count = Annotated[int, sa.BigInteger]


@dataclass(frozen=True, slots=True)
class Quantity:
    """One of the things that a program measures."""

    name: str
    unit: str
    minimum: float
    maximum: float
    tolerance: float | None = None
    relative_tolerance: float | None = None
    accumulates: bool = False
    detection_limit: float | None = None
    never_above: str | None = None  # another quantity of the same visit

    def allows(self, value: float | None) -> bool:
        return value is not None and self.minimum <= value <= self.maximum


@dataclass(frozen=True, slots=True)
class Program:
    """As it was when read."""

    id: int
    name: str
    kind: str
    measured: str  # JSON: the settings of each quantity, by its name
    method: str
    timezone: str
    review_share: float
    audit_share: float
    minimum_probability: float
    tile_url: str | None
    tile_credit: str | None
    default: bool
    secret: bytes  # keys the audit's draw and made-up ids, so that nobody can work them out
    active_version: int
    held: bool  # by a rollback
    standing_in: bool  # the active version only stands in for one that an upgrade retired, until a training
    arrivals: Count  # observations that did not come from files
    sequence: Count  # rises with every observation that is added or touched
    # The sequence when the active model read the data, when data was last voided or undone, and up to
    # which what it affects has been rescored.
    trained_sequence: Count
    invalidated_sequence: Count
    rescored_sequence: Count
    sweep_before: Annotated[int | None, sa.BigInteger]  # all below this key awaits rescoring
    deleted: bool  # and what it held is being removed
    rescorer: str | None  # who holds the lease on its rescoring
    rescorer_until: float | None
    pruned_change: Count  # the feed begins after this id

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def quantities(self) -> Mapping[str, Quantity]:
        return _quantities(self.measured)

    @property
    def default_quantity(self) -> Quantity | None:
        return default_of(self.quantities)

    def quantity(self, name: str | None = None) -> Quantity:
        """By its name, in any letter case."""
        if found := self.default_quantity if name is None else self.quantities.get(name):
            return found
        for one in self.quantities.values():
            if name and one.name.casefold() == name.strip().casefold():
                return one
        cause = "is needed" if name is None else f"{name!r} is not known"
        known = ", ".join(self.quantities) or "nothing yet"
        raise Refusal(f"quantity: {cause}. Program {self.name!r} measures {known}", field="quantity")

    def hashed(self, text: str, size: int, purpose: bytes = b"") -> str:
        """So many bytes, in hexadecimal. Without the secret, nobody can try a guess against them."""
        return blake2b(text.encode(), key=self.secret, person=purpose, digest_size=size).hexdigest()

    def keeps_scores_of(self, version: int) -> bool:
        """A stand-in knows less than the retired version did: rescoring with it would empty the queue."""
        return self.standing_in and version != self.active_version

    def require(self, kind: str) -> None:
        """For calls that only one kind of program has."""
        if self.kind != kind:
            raise Refusal(f"Program {self.name!r} takes {self.kind}s, not {kind}s.")


programs = table_of("programs", Program, sa.UniqueConstraint("name"))


@lru_cache(maxsize=1024)
def _quantities(text: str) -> dict[str, Quantity]:
    return {name: Quantity(name, **settings) for name, settings in orjson.loads(text).items()}


def program_column() -> sa.Column[int]:
    return sa.Column("program_id", sa.Integer, sa.ForeignKey(programs.c.id), nullable=False)
