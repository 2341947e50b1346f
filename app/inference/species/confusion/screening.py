"""Narrows all pairs of species to those worth a fit, at the cost of one fit a species."""

from itertools import combinations

import numpy as np

from app.inference.common import Floats, Progress
from app.inference.species.confusion.beliefs import Inference
from app.inference.species.confusion.data import Pair
from app.inference.species.confusion.fitting import Group
from app.inference.species.confusion.habitat import Habitat
from app.inference.species.confusion.likelihood import Network
from app.inference.species.confusion.terms import basics
from app.inference.species.names import kin

MIN_SUSPICION = 3.0


def candidates(habitat: Habitat, species: list[int], progress: Progress) -> list[Pair]:
    """Pairs of these species, in no direction, from the most suspect down.

    Each sign misses pairs that another shows, so their z-scores are added.
    """
    level, pattern = _strays(habitat, species, progress)
    together = habitat.associations()
    if habitat.surveys.names:
        words = np.array([kin(name) for name in habitat.surveys.names])
        related = (words[:, None] == words).any(axis=2)
        # The smaller a family, the more it says to be in it. Names such as "Species 7" say nothing.
        together += related * -np.log(related.mean(axis=0))

    def ranked(strays: Floats) -> list[Pair]:
        suspicion = together + np.maximum(strays, strays.T)
        suspect = [pair for pair in combinations(species, 2) if suspicion[pair] > MIN_SUSPICION]
        return sorted(suspect, key=lambda pair: -suspicion[pair])

    # In real surveys the pattern is often just the season, so it picks only after the best by level.
    return list(dict.fromkeys(ranked(level)[: max(len(species) // 2, 30)] + ranked(level + pattern)))


def _strays(habitat: Habitat, species: list[int], progress: Progress) -> tuple[Floats, Floats]:
    """(present, reported) z-scores of two score tests on the leak, where another species is found.

    Are stray reports more frequent there? Do they follow the visits' covariates in a pattern of their own?
    """
    surveys = habitat.surveys
    found = (surveys.reports > 0).astype(np.float64)
    slopes = surveys.visit_covariates.shape[1]
    scores = np.zeros((1 + slopes, surveys.n_species, surveys.n_species))
    for done, reported in enumerate(species):
        progress(done / len(species), "Looking for stray reports")
        evidence = {reported: habitat.evidence(reported)}
        fit = Group(evidence, Inference.EXACT, tolerance=0.2).fit(basics([reported]), {})
        gradients = Network(evidence, fit.coefficients, Inference.EXACT).site_gradients(fit.coefficients)
        of_leak = gradients[:, -evidence[reported].detection.shape[1] :]
        information = gradients.T @ gradients + np.eye(gradients.shape[1]) / 4
        for score, stray in zip(scores, of_leak.T, strict=False):
            added = found * stray[:, None]
            # Only what a refit of the species' own coefficients could not take up counts.
            added -= gradients @ np.linalg.solve(information, gradients.T @ added)
            score[:, reported] = added.sum(axis=0) / np.sqrt((added**2).sum(axis=0) + 1e-9)
    # Fisher's way from a chi-square to a z-score.
    return scores[0], np.sqrt(2 * (scores[1:] ** 2).sum(axis=0)) - np.sqrt(max(2 * slopes - 1, 0))
