"""What a method must offer to judge records, and the profile that holds what is known of an observer."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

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
PAIRS = slice(EVIDENCE.stop, EVIDENCE.stop + 4 * OWN_PAIRS)  # see `corrections.tabulate`
OWN_GUESSES = 3
GUESSES = slice(PAIRS.stop, PAIRS.stop + 3 * OWN_GUESSES)  # present, reported, times; no score reads them
WIDTH = GUESSES.stop


@dataclass(frozen=True)
class Judged:
    """A row a record. What a method does not use is NaN, 0 or None."""

    error_probability: Floats
    worth: Floats  # of a look at it even if it is right, as a share of that of finding an error
    rare: Bools  # in the program, or for its place and season
    high_count: Bools  # among the highest of its species, and far above the typical
    by_habitat: Floats  # the chance of a real sighting, from place, date and company
    seen: Ints  # on how many other visits to the site
    missed: Ints
    confirmed: Bools  # on one of them, by a reviewer
    repeated: Floats  # the probability that it repeats a mistake that a reviewer found in its observer
    too_high: Floats  # the probability that the count is
    typical_count: Floats
    instead: NDArray[np.object_]  # what it may have been: probabilities by name, the likeliest first

    @classmethod
    def plain(cls, error_probability: Floats) -> "Judged":
        def blank(value: Any) -> Any:
            return np.full(len(error_probability), value)

        blanks = (0.0, False, False, np.nan, 0, 0, False, 0.0, np.nan, np.nan, None)
        return cls(error_probability, *map(blank, blanks))


class Reader(Protocol):
    """A method at work on some lists."""

    def evidence(self, rows: Ints) -> Floats:
        """(rows, EVIDENCE): what each list says about its observer."""

    def guesses(self, profiles: Floats) -> Floats:
        """Rows of observer, present, reported and probability: likely mistakes on the lists in `evidence`."""

    def judge(self, count: int, rates: Rates, profiles: Floats) -> Judged:
        """The records of the first `count` lists. All are in `profiles`; none gets its own verdict."""


class Method(Protocol):
    def read(self, lists: Checklists, column: Ints, others: Ints) -> Reader:
        """`column` is each name's place in the model's names, or -1. `others` is as `sites.other_visits`."""

    def expertise(self, profiles: Floats) -> Floats:
        """The probability that each observer is an expert."""
