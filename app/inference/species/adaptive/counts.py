"""Whether a count is far too high for its species."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, gammaln

from app.inference.common import Bools, Floats, Ints
from app.inference.species.adaptive import constants as c

_PEAK = np.exp(gammaln((c.DEGREES + 1) / 2) - gammaln(c.DEGREES / 2)) / np.sqrt(c.DEGREES * np.pi)


@dataclass(frozen=True)
class Counts:
    """(FOLDS, species + 1) each, of the log counts in the other folds."""

    mean: Floats
    spread: Floats
    high: Floats  # only the share RARE are above it

    @classmethod
    def fit(cls, count: Floats, species: Ints, fold: Ints, size: int) -> Self:
        given = count > 0
        value, cell = np.log(count[given]), fold[given] * (size + 1) + species[given]
        sums = np.array([np.bincount(cell, value**power, c.FOLDS * (size + 1)) for power in range(3)], float)
        sums = sums.reshape(3, c.FOLDS, -1)
        sums = sums.sum(axis=1, keepdims=True) - sums
        overall = sums.sum(axis=2, keepdims=True) + np.array([1, 1, 5])[:, None, None]
        records, first, second = sums + c.PRIOR_COUNTS * overall / overall[0]
        variance = np.maximum(second / records - (first / records) ** 2, 0.25)
        high = [
            _high(value[others], species[given][others], size) for others in fold[given] != np.c_[: c.FOLDS]
        ]
        return cls(first / records, np.sqrt(variance * (1 + 3 / records)), np.array(high))

    def excess(self, count: Floats, species: Ints, fold: Ints) -> Floats:
        """The log of each count over its species' typical one. 0 where none was given."""
        return np.where(count > 0, np.log(count) - self.mean[fold, species], 0)

    def too_high(self, count: Floats, species: Ints, fold: Ints, seen: Ints, plenty: Floats) -> Floats:
        """`seen` and `plenty` are as in `Visits`: at a roost, the flocks of other visits are the measure."""
        at_site = np.maximum(plenty - seen * self.mean[fold, species], 0) / (seen + 1)
        excess, spread = self.excess(count, species, fold) - at_site, self.spread[fold, species]
        slip = c.SLIPS * expit(4 * (excess - np.log(10))) / np.log(100) * (excess > 0)
        usual = _PEAK / spread * (1 + (excess / spread) ** 2 / c.DEGREES) ** (-(c.DEGREES + 1) / 2)
        return slip / (slip + usual)

    def unusual(self, count: Floats, species: Ints, fold: Ints) -> Bools:
        high = self.excess(count, species, fold) > np.log(c.HIGH_COUNT)
        return high & (np.log(count) > self.high[fold, species])


def _high(value: Floats, species: Ints, size: int) -> Floats:
    """Of each species. Its very highest would let one slip hide every later flock."""
    records = np.bincount(species, minlength=size + 1)
    place = np.cumsum(records) - 1 - (c.RARE * records).astype(int)
    return np.append(value[np.lexsort((value, species))], 0)[np.where(records > 0, place, -1)]
