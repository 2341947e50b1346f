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

    Each of the two signs misses pairs that the other shows, so their z-scores are added.
    """
    strays = _strays(habitat, species, progress)
    suspicion = habitat.associations() + np.maximum(strays, strays.T)
    if habitat.surveys.names:
        words = np.array([kin(name) for name in habitat.surveys.names])
        related = (words[:, None] == words).any(axis=2)
        # The smaller a family, the more it says to be in it. Names such as "Species 7" say nothing.
        suspicion += related * -np.log(related.mean(axis=0))
    suspect = [pair for pair in combinations(species, 2) if suspicion[pair] > MIN_SUSPICION]
    return sorted(suspect, key=lambda pair: -suspicion[pair])


def _strays(habitat: Habitat, species: list[int], progress: Progress) -> Floats:
    """(present, reported) z-scores: do a species' stray reports gather where another species is found?

    This is the score test for a leak that rises with the other species.
    """
    surveys = habitat.surveys
    found = (surveys.reports > 0).astype(np.float64)
    scores = np.zeros((surveys.n_species, surveys.n_species))
    for done, reported in enumerate(species):
        progress(done / len(species), "Looking for stray reports")
        evidence = {reported: habitat.evidence(reported)}
        fit = Group(evidence, Inference.EXACT, tolerance=0.2).fit(basics([reported]), {})
        gradients = Network(evidence, fit.coefficients, Inference.EXACT).site_gradients(fit.coefficients)
        stray = gradients[:, -evidence[reported].detection.shape[1]]  # in the leak's intercept
        added = found * stray[:, None]
        # Only what a refit of the species' own coefficients could not take up counts.
        information = gradients.T @ gradients + np.eye(gradients.shape[1]) / 4
        added -= gradients @ np.linalg.solve(information, gradients.T @ added)
        scores[:, reported] = added.sum(axis=0) / np.sqrt((added**2).sum(axis=0) + 1e-9)
    return scores
