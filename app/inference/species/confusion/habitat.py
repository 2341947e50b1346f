"""What the rest of the lists say about a site and a visit.

Nobody measures all that makes a habitat, but the other species show it. So a species' reports are
regressed on the covariates and on all other species, and the prediction stands in for its habitat.
"""

from collections.abc import Collection

import numpy as np

from app.inference.common import Floats
from app.inference.species.confusion.data import Surveys, standardized
from app.inference.species.confusion.likelihood import Evidence


class Habitat:
    def __init__(self, surveys: Surveys) -> None:
        self.surveys = surveys
        self.list_length = surveys.reported.sum(axis=1)
        rates = np.sqrt(surveys.reports / surveys.visits[:, None])
        covariates = standardized(surveys.site_covariates)
        self.features = standardized(
            np.column_stack([rates, covariates, covariates**2, np.log(surveys.visits)])
        )
        # Ridge penalties: all the species together are expected to explain about half of any one.
        penalty = np.ones(self.features.shape[1])
        penalty[: surveys.n_species] = surveys.n_species
        self.inverse = np.linalg.inv(self.features.T @ self.features + np.diag(penalty))
        self.projected = self.features @ self.inverse
        self.leverage = (self.projected * self.features).sum(axis=1)

    def evidence(self, species: int, partners: Collection[int] = ()) -> Evidence:
        """A species' reports and covariates, with what all others but its partners add to those."""
        surveys, site, unseen = self.surveys, self.surveys.site, [species, *partners]
        # A long list for its site marks a good day or a good observer, which favours every species.
        others = np.log1p(self.list_length - surveys.reported[:, unseen].sum(axis=1))
        others -= (np.bincount(site, others) / surveys.visits)[site]
        index = self._index(unseen)
        occupancy = [np.ones(surveys.n_sites), standardized(surveys.site_covariates), index]
        detection = [np.ones(len(site)), standardized(surveys.visit_covariates), others, index[site]]
        return Evidence(surveys, species, np.column_stack(occupancy), np.column_stack(detection))

    def associations(self) -> Floats:
        """(species, species) about the z-score of each partial correlation, given all else."""
        n = self.surveys.n_species
        spread = np.sqrt(self.inverse.diagonal()[:n])
        return -self.inverse[:n, :n] / np.outer(spread, spread) * np.sqrt(self.surveys.n_sites)

    def _index(self, unseen: list[int]) -> Floats:
        """(sites, 1) how well each site suits the first of these species, judged without any of them.

        Each site is predicted from the others, or the index would echo the reports that it is to explain.
        """
        projected = self.projected[:, unseen]
        residuals = projected @ np.linalg.inv(self.inverse[np.ix_(unseen, unseen)])
        leverage = self.leverage - (residuals * projected).sum(axis=1)
        return standardized(self.features[:, unseen[:1]] - residuals[:, :1] / (1 - leverage[:, None]))
