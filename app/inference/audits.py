"""How many errors lie among observations that nobody has judged, going by those that were drawn by lot.

The method and what it assumes are in docs/models/quality.md.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from app.inference.common import Bools, Floats, Ints

DRAWS = 2_000
SLICES = 100
WORKED = 0.8  # with this share judged, a slice's verdicts say more than its few audits
TOO_WIDE = 0.5


class Estimate(NamedTuple):
    """A share, and its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def between(cls, least: Floats, most: Floats) -> "Estimate":
        middle = (np.median(least) + np.median(most)) / 2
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
        (found_least, found_most), (missed_least, missed_most) = (
            self._errors(rows, random) for rows in (top, ~top)
        )
        # Where there may be no error at all, the share could be anything.
        least = found_least / np.maximum(found_least + missed_most, 1)
        return Estimate.between(least, 1 - missed_least / np.maximum(found_most + missed_least, 1))

    def error_rate(self, rows: Bools) -> Estimate:
        least, most = self._errors(rows, np.random.default_rng(0)) / rows.sum()
        return Estimate.between(least, most)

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
        # Clopper and Pearson's limits. They stay apart when no error has been seen.
        rate = random.beta(
            [[errors + 1e-9], [errors + 1]], [[size - errors + 1], [size - errors + 1e-9]], (2, DRAWS)
        )
        rate = np.clip((rate * done - (1 - in_turn) * browsed_wrong) / in_turn, 0, 1)
        return np.clip(errors + random.binomial(rows.sum() - size, rate), least, most).astype(float)
