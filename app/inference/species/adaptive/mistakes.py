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
from app.inference.species.adaptive.sheet import Sources
from app.inference.species.names import kin

CARELESSNESS = np.array([0.03, 0.1, 0.25, 0.5, 1, 2, 4, 10])
PAIR_SHAPES = (1.5, 30)  # the least and the most of `_shape`
PAIR_CHANCES = 20  # the weight of the prior on a pair that reviewers have named
# False records a source, by route: any species, the same first word, the same last word, MSOD's pairs.
FIRST_RATES = np.array([0.002, 0.01, 0.002, 0.5])
PRIOR_MISTAKES = 0.5  # the weight of FIRST_RATES on each route


@dataclass(frozen=True)
class Named:
    """The mistakes that reviewers found."""

    pairs: Floats  # (FOLDS, present, reported): those whose source they named
    beside: int  # how many of those had their source on the list as well
    rejected: Floats  # (FOLDS, reported): the others


@dataclass(frozen=True)
class Mistakes:
    names: list[str]
    confused: Floats  # (species, species): MSOD's strength of each pair that it selected
    routes: Floats  # as FIRST_RATES
    unlisted: float  # how much a source that is missing from the list counts, beside one that is on it
    habit: Floats  # (FOLDS, species, species): how many times commoner each pair is than its routes say
    prior: Floats  # (levels of skill, CARELESSNESS)
    usual_carelessness: float = 1.0  # the observers' mean

    @classmethod
    def prepare(cls, names: Sequence[str], confused: Floats, groups: int) -> Self:
        habit = np.ones((FOLDS, len(names), len(names)))
        return cls(list(names), confused, FIRST_RATES, 0.5, habit, _first_prior(groups))

    @cached_property
    def rates(self) -> Floats:
        """(FOLDS, present, reported)."""
        return self.habit * np.tensordot(self.routes, self._routes, 1)

    def rates_of_new(self, names: Sequence[str]) -> Floats:
        """(names, present): the rates into species that training never saw."""
        related = self._kin == np.array([kin(name) for name in names]).reshape(-1, 1, 2)
        by_kin = related / np.maximum(related.sum(axis=1, keepdims=True), 1) @ self.routes[1:3]
        return self.routes[0] / len(self.names) + by_kin

    def update(self, sources: Sources, fold: Ints, blame: Floats, exposure: Floats, named: Named) -> Self:
        """The M-step.

        `blame` and `exposure` are (lists, species): a record's chance of being false over its rate, and the
        carelessness wherever a false report could have been made.
        """
        source = sources.listed + self.unlisted * sources.unlisted
        made, chances = np.zeros((2, *self.habit.shape))
        for each in range(FOLDS):
            present = source[fold == each].T
            made[each] = named.pairs[each] + self.rates[each] * (present @ blame[fold == each])
            chances[each] = present @ exposure[fold == each]
        routes = self._next_routes(made.sum(axis=0), chances.sum(axis=0), named)
        usual = np.tensordot(routes, self._routes, 1) + 1e-300
        # MSOD's pairs count as surprises here: that it found some is a sign that there are more.
        shape = _shape(made.sum(axis=0), (usual - routes[-1] * self.confused) * chances.sum(axis=0))
        # Each fold gets the pairs' rates from the other folds.
        made, chances, told = (each.sum(axis=0) - each for each in (made, chances, named.pairs))
        habit = (shape + made) / (shape + usual * chances)
        # A pair that reviewers name is real, however unlikely its routes make it.
        habit = np.maximum(habit, told / (told + 1) * made / (chances + PAIR_CHANCES) / usual)
        # And a species that they keep rejecting draws mistakes, from whatever source.
        rejected = named.rejected.sum(axis=0) - named.rejected
        draw = (made.sum(axis=1) + 1) / ((habit * usual * chances).sum(axis=1) + 1)
        habit *= (draw ** (rejected / (rejected + 2)))[:, None]

        listed, unlisted = (by_fold(each, self.rates, fold) for each in (sources.listed, sources.unlisted))
        beside = ((listed * blame).sum() + named.beside + 1) / ((listed * exposure).sum() + 1)
        instead = self.unlisted * (unlisted * blame).sum() + named.pairs.sum() - named.beside + 1
        instead /= (unlisted * exposure).sum() + 1
        return replace(self, routes=routes, habit=habit, unlisted=float(np.clip(instead / beside, 0.02, 20)))

    def with_observers(self, evidence: Floats, membership: Floats) -> Self:
        """The M-step for how careless the observers at each level of skill are."""
        joint = membership[:, :, None] * self.prior * softmax(evidence, axis=1)[:, None]
        observers = (joint / joint.sum(axis=(1, 2), keepdims=True)).sum(axis=0)
        prior = observers + 3 * _first_prior(len(self.prior))
        usual = float(prior.sum(axis=0) @ CARELESSNESS / prior.sum())
        return replace(self, prior=prior / prior.sum(axis=1, keepdims=True), usual_carelessness=usual)

    def log_prior(self, membership: Floats) -> Floats:
        """(observers, CARELESSNESS)."""
        return np.log(membership @ self.prior)

    def _next_routes(self, made: Floats, chances: Floats, named: Named) -> Floats:
        by_route = self.routes[:, None, None] * self._routes
        usual = by_route.sum(axis=0) + 1e-300
        # What reviewers keep finding has a rate of its own: its excess says nothing of the other pairs.
        told, rejected = named.pairs.sum(axis=0) > 1, named.rejected.sum(axis=0) > 1
        made = np.where(
            told | rejected, np.minimum(made, np.where(told, 4, 1.5) * usual * chances + told), made
        )
        made = (by_route * made / usual).sum(axis=(1, 2))
        chances = (self._routes * chances).sum(axis=(1, 2))
        routes = (made + PRIOR_MISTAKES) / (chances + PRIOR_MISTAKES / FIRST_RATES)
        # Unbounded, one false pair of MSOD's could explain away every record of a species.
        routes[-1] = min(routes[-1], 1 / self.usual_carelessness)
        return routes

    @cached_property
    def _kin(self) -> np.ndarray:
        return np.array([kin(name) for name in self.names]).reshape(-1, 2)

    @cached_property
    def _routes(self) -> Floats:
        """(routes, present, reported). A source's mistakes are shared among its relatives."""
        other = ~np.eye(len(self.names), dtype=bool)
        codes = (np.unique(words, return_inverse=True)[1] for words in self._kin.T)
        related = [(code[:, None] == code) & other for code in codes]
        shared = [pairs / np.maximum(pairs.sum(axis=1, keepdims=True), 1) for pairs in (other, *related)]
        return np.array([*shared, self.confused])


def _shape(made: Floats, expected: Floats) -> float:
    """Of the gamma prior on a pair's rate, by moments: small where a few pairs make most of the mistakes."""
    excess = ((made - expected) ** 2 - expected / 2).sum()
    return float(np.clip(((expected**2).sum() + 1) / max(excess, 1e-9), *PAIR_SHAPES))


def _first_prior(groups: int) -> Floats:
    """Until their records say otherwise, those who find more species are taken to misname fewer."""
    centres = np.linspace(0.5, -0.5, groups) * (groups > 1) - 0.7
    return softmax(-((np.log(CARELESSNESS) - centres[:, None]) ** 2) / (2 * 1.3**2), axis=1)
