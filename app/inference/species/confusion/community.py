"""What a survey's many species, most of which nobody confuses, show of how far habitat alone can go."""

import numpy as np

from app.inference.common import Floats
from app.inference.species.confusion.data import Surveys, standardized

COMMUNITY = 40  # species, with fewer of which the rest say too little about any pair
RIDGE = 0.2  # shrinks the regression on the other species, as a share of each one's variance
STANDARD_ERRORS = 3


def patchiness(surveys: Surveys) -> float:
    """The correlation between visits to an occupied site, for the median common species. MSOD assumes 0.

    It is how much a second report raises the chance of a third.
    """
    species, visits = surveys.commonest(COMMUNITY), surveys.visits[:, None]
    if len(species) < COMMUNITY / 2:
        return 0.0
    once = surveys.reports[:, species] * (visits > 2)
    twice = once * (once - 1)
    second = twice.sum(axis=0) / ((once * (visits - 1)).sum(axis=0) + 1)
    third = (twice * (once - 2)).sum(axis=0) / ((twice * (visits - 2)).sum(axis=0) + 1)
    return float(np.median((third - second) / (1 - second)))


def ties(surveys: Surveys, most: int) -> Floats:
    """(species, species): a lower bound on the partial correlation, between sites or else between lists."""
    species, found = surveys.commonest(most), np.zeros((surveys.n_species, surveys.n_species))
    if len(species) >= COMMUNITY:
        rates = np.sqrt(surveys.reports[:, species] / surveys.visits[:, None])
        of_sites = np.column_stack([surveys.site_covariates, np.log(surveys.visits)])
        of_lists = np.column_stack([surveys.site_covariates[surveys.site], surveys.visit_covariates])
        found[np.ix_(species, species)] = np.maximum(
            _partial(rates, of_sites), _partial(surveys.reported[:, species], of_lists)
        )
    return found


def _partial(reports: np.ndarray, covariates: Floats) -> Floats:
    size = reports.shape[1]
    values = standardized(np.column_stack([reports, covariates])) / np.sqrt(len(reports))
    precision = np.linalg.inv(values.T @ values + RIDGE * np.eye(values.shape[1]))[:size, :size]
    squares, spread = values[:, :size] ** 2, np.sqrt(precision.diagonal())
    # This error is large where two scarce species owe their tie to a few sites.
    return -precision / np.outer(spread, spread) - STANDARD_ERRORS * np.sqrt(squares.T @ squares)
