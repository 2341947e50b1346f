"""The parts that a model is assembled from, and their priors. Learning the structure adds and drops them."""

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from app.inference.common import Floats


class Kind(IntEnum):
    OCCUPANCY = 0  # where the species lives, by the site's covariates
    LINK = 1  # it lives more, or less, where the other does
    # The causes of a report. Each acts alone, and one is enough (a noisy-OR).
    OWN = 2  # the species is there
    LEAK = 3  # nothing needs to be there
    CROSS = 4  # the other is there, and is mistaken for it: a confusion
    BOOST = 5  # both are there, and the species is the more plentiful for it
    STRAY = 6  # like the confusion, but whether or not the other is there


class Term(NamedTuple):
    kind: Kind
    species: int
    other: int

    @property
    def pair(self) -> tuple[int, int]:
        return self.other, self.species

    @property
    def needs(self) -> tuple[int, ...]:
        """The species that must be at a site for this term to act there."""
        if self.kind in (Kind.OCCUPANCY, Kind.LEAK, Kind.STRAY):
            return ()
        return (self.species, self.other) if self.kind is Kind.BOOST else (self.other,)


# Each term's coefficients on the logit scale: the intercept, the covariates, the habitat index.
Coefficients = dict[Term, Floats]


class Prior(NamedTuple):
    """Normal, for standardized covariates. A standard deviation of 0 keeps a coefficient at 0."""

    intercept: float
    intercept_sd: float
    covariate_sd: float
    habitat_sd: float

    def mean(self, width: int) -> Floats:
        return np.array([self.intercept] + [0.0] * (width - 1))

    def sd(self, width: int) -> Floats:
        return np.array([self.intercept_sd] + [self.covariate_sd] * (width - 2) + [self.habitat_sd])


PRIORS = {
    Kind.OCCUPANCY: Prior(0.0, 2.0, 1.2, 2.0),
    Kind.LINK: Prior(0.0, 1.5, 0.0, 0.0),
    Kind.OWN: Prior(0.0, 1.5, 1.0, 1.0),
    # Strays turn up where the habitat suits them, which must not be put down to a species that lives there.
    Kind.LEAK: Prior(-4.5, 1.5, 0.3, 2.0),
    Kind.CROSS: Prior(-2.0, 1.5, 0.7, 0.0),
    Kind.BOOST: Prior(-1.5, 1.5, 0.0, 0.0),
    Kind.STRAY: Prior(-1.5, 1.0, 0.3, 1.0),
}


def basics(members: Iterable[int]) -> list[Term]:
    """What each species has by itself: occupancy, detection and a leak."""
    return [Term(kind, s, s) for s in members for kind in (Kind.OCCUPANCY, Kind.OWN, Kind.LEAK)]


def link(one: int, another: int) -> Term:
    """Links all point one way, so that the occupancies form a chain of conditional probabilities."""
    return Term(Kind.LINK, max(one, another), min(one, another))


def cause(present: int, reported: int) -> Term:
    """The term by which one species gives rise to reports of another, or of itself."""
    return Term(Kind.OWN if present == reported else Kind.CROSS, reported, present)
