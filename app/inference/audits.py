"""How many errors lie among observations that nobody has judged, going by those that were drawn by lot.

The method and what it assumes are in docs/models/quality.md.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from app.inference.common import Bools, Floats, Ints

DRAWS = 2_000
SLICES = 100
WORKED = 0.8  # with this share judged, a slice's verdicts say more than its few audits
TOO_WIDE = 0.5
Z_95 = 1.959964


class Estimate(NamedTuple):
    """A share, and its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, part: Floats, rest: Floats, random: np.random.Generator) -> "Estimate":
        """From the draws of two counts. Even exact counts leave room for luck: 1 of 1 is not always."""
        rest = rest[::-1]  # the share is least where the rest is most
        middle = np.median(part / np.maximum(part + rest, 1), axis=1).mean()
        least, most = _limits(part, rest, random)
        return cls(float(middle), float(np.quantile(least, 0.025)), float(np.quantile(most, 0.975)))

    @property
    def known(self) -> bool:
        return self.high - self.low <= TOO_WIDE


@dataclass(frozen=True)
class Population:
    """A row an observation, judged or not."""

    chance: Floats  # of an error, by the model
    judged: Bools
    wrong: Bools
    in_lot: Bools  # it could have been drawn, and brought no verdict with it
    audit: Bools
    flagged: Bools

    def caught(self, share: float) -> Estimate:
        """The share of all errors that lie in this share of the observations, the likeliest first."""
        random, top = np.random.default_rng(0), self._place < round(share * len(self.chance))
        return Estimate.of(self._errors(top, random), self._errors(~top, random), random)

    def error_rate(self, rows: Bools) -> Estimate:
        random = np.random.default_rng(0)
        errors = self._errors(rows, random)
        return Estimate.of(errors, rows.sum() - errors[::-1], random)

    @cached_property
    def _place(self) -> Ints:
        """From 0 for the likeliest. A lot breaks ties, since the order of arrival may go with errors."""
        return np.lexsort((np.random.default_rng(0).random(len(self.chance)), -self.chance)).argsort()

    @cached_property
    def _strata(self) -> list[Bools]:
        part, others = self._place * SLICES // len(self.chance), self.in_lot & ~self.audit
        worked = (np.bincount(part, others & self.judged) > WORKED * np.bincount(part, others))[part]
        return [~self.in_lot, self.in_lot & worked, self.in_lot & ~worked]

    def _errors(self, rows: Bools, random: np.random.Generator) -> Floats:
        """(2, DRAWS): draws of the lower and of the upper confidence limit of these rows' errors."""
        return np.sum([self._in_stratum(rows & stratum, random) for stratum in self._strata], axis=0)

    def _in_stratum(self, rows: Bools, random: np.random.Generator) -> Floats:
        least = (rows & self.wrong).sum()
        most = least + (rows & ~self.judged).sum()
        drawn = rows & self.audit & self.in_lot
        size, errors = (drawn & self.judged).sum(), (drawn & self.wrong).sum()
        # Reviewers who browse for errors also reach audits out of turn, as often as they reach the others.
        others = max((rows & ~drawn).sum(), 1)
        browsed, browsed_wrong = (
            (rows & ~self.flagged & one).sum() / others for one in (self.judged, self.wrong)
        )
        done = size / max(drawn.sum(), 1)
        if least == most or done <= browsed:
            return np.repeat([[least], [most]], DRAWS, axis=1).astype(float)
        in_turn = (done - browsed) / (1 - browsed)
        rate = _limits(errors, size - errors, random)
        rate = np.clip((rate * done - (1 - in_turn) * browsed_wrong) / in_turn, 0, 1)
        return np.clip(errors + random.binomial(rows.sum() - size, rate), least, most).astype(float)


def wilson(rate: float, size: int) -> tuple[float, float]:
    """The 95% interval of a proportion. It keeps its width when no error has been seen."""
    pull = Z_95**2 / size
    half = math.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
    return max((rate + pull / 2 - half) / (1 + pull), 0), min((rate + pull / 2 + half) / (1 + pull), 1)


def _limits(hits: Floats, misses: Floats, random: np.random.Generator) -> Floats:
    """(2, DRAWS) of Clopper and Pearson's lower and upper limits, which stay apart when a count is 0."""
    return random.beta(hits + np.array([[1e-9], [1]]), misses + np.array([[1], [1e-9]]), (2, DRAWS))
