"""How false records arise: a species that is there gets written down as another.

A list's rate of false reports of s is its observer's carelessness times Σ source[r] × rate[r, s], where a
source is a species on the list, or one that was likely there and is missing from it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import softmax

from app.inference.common import Floats, Ints
from app.inference.species.adaptive.habitat import FOLDS, by_fold
from app.inference.species.names import kin

CARELESSNESS = np.array([0.03, 0.1, 0.25, 0.5, 1, 2, 4, 10])
PAIR_SHAPE = 0.3  # of the gamma prior on a pair's rate: small, as few of the possible pairs are real
# False records a source, by route: any species, the same first word, the same last word, MSOD's pairs.
FIRST_RATES = np.array([0.002, 0.01, 0.002, 0.01])
PRIOR_MISTAKES = 0.5  # the weight of FIRST_RATES on each route


@dataclass(frozen=True)
class Mistakes:
    names: list[str]
    confused: Floats  # (species, species): MSOD's probability of each pair
    routes: Floats  # as FIRST_RATES
    unlisted: float  # how much a source that is missing from the list counts, beside one that is on it
    habit: Floats  # (FOLDS, species, species): how many times commoner each pair is than its routes say
    prior: Floats  # (skill groups, CARELESSNESS)

    @classmethod
    def prepare(cls, names: Sequence[str], confused: Floats, groups: int) -> Self:
        habit = np.ones((FOLDS, len(names), len(names)))
        return cls(list(names), confused, FIRST_RATES, 0.5, habit, _first_prior(groups))

    @cached_property
    def rates(self) -> Floats:
        """(FOLDS, present, reported)."""
        return self.habit * np.tensordot(self.routes, self._routes, 1)

    @cached_property
    def usual_carelessness(self) -> float:
        return float(self.prior.mean(axis=0) @ CARELESSNESS)

    def rates_of_new(self, names: Sequence[str]) -> Floats:
        """(names, present): the rates into species that training never saw."""
        related = self._kin == np.array([kin(name) for name in names], object).reshape(-1, 1, 2)
        by_kin = related / np.maximum(related.sum(axis=1, keepdims=True), 1) @ self.routes[1:3]
        return self.routes[0] / len(self.names) + by_kin

    def update(
        self, listed: Floats, unlisted: Floats, fold: Ints, blame: Floats, named: Floats, exposure: Floats
    ) -> Self:
        """The M-step. All but `fold` and `named` are (lists, species).

        `listed` and `unlisted` are the sources. `blame` is a record's chance of being false over its rate,
        and `exposure` the carelessness where a false report could have been made. `named` is (FOLDS, present,
        reported): reviewers' corrections, whose source is known.
        """
        source = listed + self.unlisted * unlisted
        made, chances = np.zeros((2, *self.habit.shape))
        for each in range(FOLDS):
            sources = source[fold == each].T
            made[each] = named[each] + self.rates[each] * (sources @ blame[fold == each])
            chances[each] = sources @ exposure[fold == each]
        all_made, all_chances = made.sum(axis=0), chances.sum(axis=0)

        by_route = self.routes[:, None, None] * self._routes
        made_by_route = (by_route * (all_made / (by_route.sum(axis=0) + 1e-300))).sum(axis=(1, 2))
        chances_by_route = (self._routes * all_chances).sum(axis=(1, 2))
        routes = (made_by_route + PRIOR_MISTAKES) / (chances_by_route + PRIOR_MISTAKES / FIRST_RATES)
        expected = np.tensordot(routes, self._routes, 1) * (all_chances - chances)
        habit = (PAIR_SHAPE + all_made - made) / (PAIR_SHAPE + expected)

        from_listed, from_unlisted = by_fold(listed, self.rates, fold), by_fold(unlisted, self.rates, fold)
        shares = [
            (weight * (rate * blame).sum() + 1) / ((rate * exposure).sum() + 1 / first)
            for rate, weight, first in ((from_listed, 1, 1), (from_unlisted, self.unlisted, 0.5))
        ]
        updated = replace(
            self, routes=routes, habit=habit, unlisted=float(np.clip(shares[1] / shares[0], 0.02, 20))
        )
        vars(updated)["_routes"] = self._routes
        return updated

    def with_observers(self, evidence: Floats, membership: Floats) -> Self:
        """The M-step for how careless the observers of each skill group are."""
        joint = membership[:, :, None] * self.prior * softmax(evidence, axis=1)[:, None]
        observers = (joint / joint.sum(axis=(1, 2), keepdims=True)).sum(axis=0)
        prior = observers + 3 * _first_prior(len(self.prior))
        updated = replace(self, prior=prior / prior.sum(axis=1, keepdims=True))
        vars(updated)["_routes"] = self._routes
        return updated

    def log_prior(self, membership: Floats) -> Floats:
        """(observers, CARELESSNESS)."""
        return np.log(membership @ self.prior)

    @cached_property
    def _kin(self) -> np.ndarray:
        return np.array([kin(name) for name in self.names], object).reshape(-1, 2)

    @cached_property
    def _routes(self) -> Floats:
        """(routes, present, reported). A source's mistakes are shared among its relatives."""
        other = ~np.eye(len(self.names), dtype=bool)
        related = [(word[:, None] == word) & other for word in self._kin.T]
        shared = [pairs / np.maximum(pairs.sum(axis=1, keepdims=True), 1) for pairs in (other, *related)]
        return np.array([*shared, self.confused])


def _first_prior(groups: int) -> Floats:
    """Until their records say otherwise, those who find more species are taken to misname fewer."""
    centres = np.linspace(0.5, -0.5, groups) * (groups > 1) - 0.7
    return softmax(-((np.log(CARELESSNESS) - centres[:, None]) ** 2) / (2 * 1.3**2), axis=1)
