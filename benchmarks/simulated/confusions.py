"""Simulated surveys in which known species are mistaken for each other, after Yu (2013)."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import expit

from app.inference.common import Bools, Floats
from app.inference.species.confusion.data import Pair, Surveys

LEAK = 0.01
COVARIATES = 4
# In "Syn-I", (species, other): the factor on the species' occupancy where the other is present.
INTERACTIONS = {(1, 0): 0.5, (3, 2): 0.5, (4, 2): 1.2}

Variant = Literal["Syn", "Syn-I", "Syn-NL"]


@dataclass(frozen=True)
class Sample:
    """Surveys, and the truth behind them."""

    surveys: Surveys
    present: Bools  # (sites, species)
    occupancy: Floats  # (sites, species) before interactions
    chances: dict[Pair, Floats]  # (visits,) that one species causes a report of another, or of itself


@dataclass(frozen=True)
class World:
    variant: Variant
    occupancy: Floats  # (species, 1 + COVARIATES)
    detection: dict[Pair, Floats]  # (1 + COVARIATES,) for each confusion, and each species with itself
    loadings: Floats  # (species, hidden factors)
    abundance: float  # how much of the hidden factors' effect on occupancy also acts on detection

    @property
    def pairs(self) -> set[Pair]:
        return {(present, reported) for present, reported in self.detection if present != reported}

    def interacting(self, occupancy: Floats, present: Bools) -> Floats:
        """Each species' probability of presence, given the species before it."""
        occupancy = occupancy.copy()
        if self.variant == "Syn-I":
            for (species, other), factor in INTERACTIONS.items():
                occupancy[:, species] *= np.where(present[:, other], factor, 1)
        return occupancy.clip(max=1)

    def sample(self, rng: np.random.Generator, sites: int = 500, visits: tuple[int, int] = (1, 3)) -> Sample:
        """Surveys of new sites, each visited between `visits[0]` and `visits[1]` times."""
        site = np.repeat(np.arange(sites), rng.integers(*visits, size=sites, endpoint=True))
        x, w = rng.normal(size=(sites, COVARIATES)), rng.normal(size=(len(site), COVARIATES))
        hidden = rng.normal(size=(sites, self.loadings.shape[1])) @ self.loadings.T
        bent = np.column_stack([np.sin(x[:, 0] + 1), np.exp(x[:, 1] - 1), x[:, 2] * x[:, 3], x[:, 3]])
        felt = bent if self.variant == "Syn-NL" else x
        occupancy = expit(self.occupancy[:, 0] + felt @ self.occupancy[:, 1:].T + hidden)
        luck = rng.random(occupancy.shape)
        present = luck < self.interacting(occupancy, luck < occupancy)

        reported = rng.random((len(site), len(self.occupancy))) < LEAK
        chances = {}
        for (cause, species), beta in self.detection.items():
            plenty = self.abundance * hidden[site, species] if cause == species else 0
            chances[cause, species] = expit(beta[0] + w @ beta[1:] + plenty)
            reported[:, species] |= present[site, cause] & (rng.random(len(site)) < chances[cause, species])
        return Sample(Surveys(site, reported, x, w), present, occupancy, chances)


def simulate_world(
    rng: np.random.Generator,
    species: int = 5,
    pairs: int = 7,
    variant: Variant = "Syn",
    hidden_factors: int = 0,
    abundance: float = 0.0,
    strongest: float = 0.5,
) -> World:
    """All coefficients come from N(0, 1), but a confusion is below `strongest` × its species' own detection.

    At a half, OD and ODLP fall about as far short of the true model as they do in the thesis.
    Hidden factors are habitat that nobody measured. Together they weigh as much as the covariates.
    """
    detection = {(s, s): rng.normal(size=1 + COVARIATES) for s in range(species)}
    possible = [(a, b) for a in range(species) for b in range(species) if a != b]
    w = np.column_stack([np.ones(500), rng.normal(size=(500, COVARIATES))])
    for index in rng.choice(len(possible), pairs, replace=False):
        present, _ = pair = possible[index]
        detection[pair] = detection[present, present]
        while expit(w @ detection[pair]).mean() >= strongest * expit(w @ detection[present, present]).mean():
            detection[pair] = rng.normal(size=1 + COVARIATES)
    loadings = rng.normal(size=(species, hidden_factors)) * np.sqrt(COVARIATES / max(hidden_factors, 1))
    return World(variant, rng.normal(size=(species, 1 + COVARIATES)), detection, loadings, abundance)


def plant(rng: np.random.Generator, surveys: Surveys, pairs: dict[Pair, float]) -> Surveys:
    """Lays confusions of given strengths over real surveys, wherever `present` was ever reported."""
    reported = surveys.reported.copy()
    for (present, species), strength in pairs.items():
        there = surveys.reports[surveys.site, present] > 0
        reported[:, species] |= there & (rng.random(len(there)) < strength)
    return replace(surveys, reported=reported)


def plant_beside(rng: np.random.Generator, surveys: Surveys, pairs: dict[Pair, float]) -> Surveys:
    """Adds the other species to these shares of the lists that have `present`."""
    reported = surveys.reported.copy()
    for (present, species), share in pairs.items():
        reported[:, species] |= surveys.reported[:, present] & (rng.random(len(reported)) < share)
    return replace(surveys, reported=reported)


def plant_swaps(rng: np.random.Generator, surveys: Surveys, pairs: dict[Pair, float]) -> Surveys:
    """Replaces these shares of the reports of `present`."""
    reported = surveys.reported.copy()
    for (present, species), share in pairs.items():
        swapped = surveys.reported[:, present] & (rng.random(len(reported)) < share)
        reported[swapped, present], reported[swapped, species] = False, True
    return replace(surveys, reported=reported)
