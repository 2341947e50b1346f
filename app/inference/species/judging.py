"""What a method must offer to judge records, and the profile that holds what is known of an observer."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from app.inference.common import Bools, Floats, Ints
from app.inference.species.accumulation import SUMS
from app.inference.species.data import Checklists
from app.inference.species.frequency import Rates

# A profile's columns.
LISTS, SPECIES = 0, 1
LABEL = 2  # 1 for a known expert, -1 for a known novice
CURVE = slice(3, 3 + SUMS)
EVIDENCE = slice(CURVE.stop, CURVE.stop + 8)  # log-likelihoods that add up over lists; the method's own
OWN_PAIRS = 4
PAIRS = slice(
    EVIDENCE.stop, EVIDENCE.stop + 4 * OWN_PAIRS
)  # present, reported, times by review, times guessed
WIDTH = PAIRS.stop


@dataclass(frozen=True)
class Judged:
    """A row a record. What a method does not use is NaN."""

    error_probability: Floats
    by_habitat: Floats  # the chance of a real sighting, from place, date and company
    seen: Ints  # on how many other visits to the site
    missed: Ints
    confirmed: Bools  # on one of them, by a reviewer
    too_high: Floats  # the probability that the count is
    typical_count: Floats
    instead: dict[int, list[tuple[int, float]]] = field(
        default_factory=dict
    )  # by record: species, probability

    @classmethod
    def plain(cls, error_probability: Floats) -> "Judged":
        unknown, none = np.full(len(error_probability), np.nan), np.zeros(len(error_probability), np.int64)
        return cls(error_probability, unknown, none, none, none > 0, unknown, unknown)


class Reader(Protocol):
    """A method at work on some lists."""

    def evidence(self, rows: Ints) -> Floats:
        """(rows, EVIDENCE): what each list says about its observer."""

    def pairs(self, rows: Ints, profiles: Floats) -> Floats:
        """Rows of observer, present, reported and probability: the likely mistakes on these lists."""

    def judge(self, count: int, rates: Rates, profiles: Floats) -> Judged:
        """The records of the first `count` lists. All are in `profiles`; none gets its own verdict."""


class Method(Protocol):
    def read(self, lists: Checklists, column: Ints) -> Reader:
        """`column` is each name's place in the model's names, or -1."""

    def expertise(self, profiles: Floats) -> Floats:
        """The probability that each observer is an expert."""
