"""Whether a count is far too high for its species."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, gammaln

from app.inference.common import Floats, Ints
from app.inference.species.adaptive.habitat import FOLDS

PRIOR_RECORDS = 4  # a species' counts start from those of all species, with this weight
SLIPS = 0.002  # the share of counts that are taken to be some ten to a thousand times too high
DEGREES = 20  # of freedom of Student's t, which a log count follows about its species' mean
_PEAK = np.exp(gammaln((DEGREES + 1) / 2) - gammaln(DEGREES / 2)) / np.sqrt(DEGREES * np.pi)


@dataclass(frozen=True)
class Counts:
    mean: Floats  # (FOLDS, species + 1), of the log count in the other folds
    spread: Floats

    @classmethod
    def fit(cls, count: Floats, species: Ints, fold: Ints, size: int) -> Self:
        given = count > 0
        value, cell = np.log(count[given]), fold[given] * (size + 1) + species[given]
        sums = np.array([np.bincount(cell, value**power, FOLDS * (size + 1)) for power in range(3)], float)
        sums = sums.reshape(3, FOLDS, -1)
        sums = sums.sum(axis=1, keepdims=True) - sums
        overall = sums.sum(axis=2, keepdims=True) + np.array([1, 1, 5])[:, None, None]
        records, first, second = sums + PRIOR_RECORDS * overall / overall[0]
        variance = np.maximum(second / records - (first / records) ** 2, 0.25)
        return cls(first / records, np.sqrt(variance * (1 + 3 / records)))

    def excess(self, count: Floats, species: Ints, fold: Ints) -> Floats:
        """The log of each count over its species' typical one. 0 where none was given."""
        return np.nan_to_num(np.log(count) - self.mean[fold, species])

    def too_high(self, count: Floats, species: Ints, fold: Ints) -> Floats:
        excess, spread = self.excess(count, species, fold), self.spread[fold, species]
        slip = SLIPS * expit(4 * (excess - np.log(10))) / np.log(100) * (excess > 0)
        usual = _PEAK / spread * (1 + (excess / spread) ** 2 / DEGREES) ** (-(DEGREES + 1) / 2)
        return slip / (slip + usual)
