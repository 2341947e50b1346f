"""Whether two species take turns on the visits to one site, or turn up together.

Habitat is the same on every visit, so it gives neither. A mistake that replaces the true record makes the
two take turns. Whatever else they share, such as the tide or a corner of the site, brings them together.
"""

from typing import NamedTuple

import numpy as np

from app.inference.common import Floats, Ints
from app.inference.species.confusion.data import Surveys, summing

MOST_SPECIES = 500  # the commonest
MOST_VISITS = 8  # at one site: hundreds of visits to a hotspot are not hundreds of witnesses
NULL_SPECIES = 40  # most pairs of so many are not confused, so their spread shows what chance gives
SEASON_DAYS = 60  # visits further apart are not compared: migrants take turns too
RIDGE = 0.5  # shrinks the regression on the other species, as a share of each one's variance


class Turns(NamedTuple):
    """(species, species) each, and 0 where there are too few reports."""

    z: Floats  # of the partial correlation within sites: below 0 where they take turns
    strength: Floats  # the chance on a visit that the first is replaced by the second, if that is why


def turns(surveys: Surveys) -> Turns:
    surveys = surveys.first_visits(_strata(surveys), MOST_VISITS)
    species = surveys.commonest(MOST_SPECIES)
    found = Turns(*np.zeros((2, surveys.n_species, surveys.n_species)))
    if len(species) < 2:
        return found
    stratum = _strata(surveys)
    visits = np.bincount(stratum)[:, None]
    by_stratum = summing(stratum, len(visits))
    values = np.column_stack([surveys.reported[:, species], surveys.visit_covariates]).astype(float)
    means = by_stratum @ values / visits
    values -= means[stratum]
    products, squares = values.T @ values, by_stratum @ values**2
    ridge = products.diagonal() * np.where(np.arange(len(products)) < len(species), RIDGE, 1e-6)
    precision = np.linalg.inv(products + np.diag(ridge + 1e-6))
    # Inverting a pair's own block gives its covariance, given all the rest.
    block = np.outer(precision.diagonal(), precision.diagonal()) - precision**2
    covariance = -precision / (block + np.eye(len(block))) * (1 - np.eye(len(block)))
    z = covariance / np.sqrt((squares / np.maximum(visits - 1, 1)).T @ squares + 1)
    if len(species) >= NULL_SPECIES:  # as where companions each send the same list
        z /= max(np.median(np.abs(z[np.triu_indices(NULL_SPECIES, 1)])) / 0.6745, 1)
    own = np.s_[: len(species), : len(species)]
    chances = (means * (visits - 1)).sum(axis=0)[: len(species), None]
    found.z[np.ix_(species, species)] = z[own]
    found.strength[np.ix_(species, species)] = (-covariance[own] / (chances + 1)).clip(0, 1)
    return found


def _strata(surveys: Surveys) -> Ints:
    """Equal for the visits to one site in one season."""
    if surveys.time is None:
        return surveys.site
    time = np.nan_to_num(surveys.time)
    first = np.full(surveys.n_sites, np.inf)
    np.minimum.at(first, surveys.site, time)
    season = (time - first[surveys.site]) // (SEASON_DAYS * 86_400)
    return np.unique(np.column_stack([surveys.site, season]), axis=0, return_inverse=True)[1]
