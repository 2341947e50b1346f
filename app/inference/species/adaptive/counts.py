"""What a count says: real and false records differ in how often it is small, and any may be far too high."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit, stdtr

from app.inference.common import Floats, Ints
from app.inference.species.adaptive.habitat import FOLDS
from app.inference.species.logistic import fit_logistic

STEPS = (1, 3)  # is it at most 1? If not, is it at most 3?
PRIOR_RECORDS = 4  # a species' counts start from those of all species, with this weight
SLIPS = 0.0005  # the share of counts that are taken to be far too high
DEGREES = 8  # of freedom, of a log count about its species' mean


@dataclass(frozen=True)
class Counts:
    mean: Floats  # (FOLDS, species + 1), of the log count
    spread: Floats
    real: Floats  # (STEPS, 3): coefficients of 1, the species' mean and the logit of a sighting
    false: Floats

    @classmethod
    def prepare(cls, count: Floats, species: Ints, fold: Ints, size: int) -> Self:
        """From the records that stand."""
        given = count > 0
        value, cell = np.log(count[given]), fold[given] * (size + 1) + species[given]
        sums = np.array([np.bincount(cell, value**k, FOLDS * (size + 1)) for k in range(3)], float)
        sums = sums.reshape(3, FOLDS, -1)
        sums = sums.sum(axis=1, keepdims=True) - sums
        overall = (sums.sum(axis=2, keepdims=True) + np.array([1, 1, 5])[:, None, None]).astype(float)
        records, first, second = sums + PRIOR_RECORDS * overall / overall[0]
        spread = np.sqrt(np.maximum(second / records - (first / records) ** 2, 0.25) * (1 + 3 / records))
        return cls(first / records, spread, np.zeros((len(STEPS), 3)), np.zeros((len(STEPS), 3)))

    def fit(self, count: Floats, species: Ints, fold: Ints, sighting: Floats, false: Floats) -> Self:
        """`sighting` is each record's logit of being seen, and `false` its probability of being false."""
        design = self._design(species, fold, sighting)
        real, wrong = self.real.copy(), self.false.copy()
        for index, (low, high) in enumerate(zip((0, *STEPS), STEPS, strict=False)):
            rows = count > low
            x, small = design[rows], count[rows] <= high
            real[index] = fit_logistic(x, small, np.full(3, 0.1), 1 - false[rows], start=real[index])
            # False records are taken to count like real ones until the data say otherwise.
            wrong[index] = real[index] + fit_logistic(x, small, np.full(3, 3.0), false[rows], x @ real[index])
        return replace(self, real=real, false=wrong)

    def ratio(self, count: Floats, species: Ints, fold: Ints, sighting: Floats) -> Floats:
        """How much likelier each count is of a false record than of a real one."""
        design = self._design(species, fold, sighting)
        sign = np.where(count[:, None] <= STEPS, 1, -1)
        ratio = expit(sign * (design @ self.false.T)) / expit(sign * (design @ self.real.T))
        return np.where(count[:, None] > (0, *STEPS[:-1]), ratio, 1).prod(axis=1).clip(0.01, 100)

    def too_high(self, count: Floats, species: Ints, fold: Ints) -> Floats:
        """The probability that a count is a slip, which makes it some ten to a thousand times too high."""
        excess = np.log(np.fmax(count, 1)) - self.mean[fold, species]
        slip = SLIPS * expit(4 * (excess - np.log(10))) / np.log(100)
        spread = self.spread[fold, species]
        usual = (stdtr(DEGREES, (0.1 - excess) / spread) - stdtr(DEGREES, (-0.1 - excess) / spread)) / 0.2
        return slip / (slip + usual + 1e-300)

    def typical(self, species: Ints, fold: Ints) -> Floats:
        return np.exp(self.mean[fold, species])

    def _design(self, species: Ints, fold: Ints, sighting: Floats) -> Floats:
        return np.column_stack([np.ones(len(species)), self.mean[fold, species], sighting.clip(-5, 5) / 3])
