"""What the rest of the lists say about a site and a visit.

Nobody measures all that makes a habitat, but the other species show it. So a species' reports are
regressed on the covariates and on all other species, and the prediction stands in for its habitat.
"""

from collections.abc import Sequence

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

    def evidence(self, members: Sequence[int]) -> dict[int, Evidence]:
        """The members' reports and covariates, with what the species outside the group add to those."""
        surveys, site = self.surveys, self.surveys.site
        # A long list for its site marks a good day or a good observer, which favours every species.
        others = np.log1p(self.list_length - surveys.reported[:, members].sum(axis=1))
        others -= (np.bincount(site, others) / surveys.visits)[site]
        occupancy = np.column_stack([np.ones(surveys.n_sites), standardized(surveys.site_covariates)])
        detection = np.column_stack([np.ones(len(site)), standardized(surveys.visit_covariates), others])
        return {
            species: Evidence(
                site,
                surveys.reported[:, species],
                np.column_stack([occupancy, index]),
                np.column_stack([detection, index[site]]),
            )
            for species, index in zip(members, self._indexes(members).T, strict=True)
        }

    def associations(self) -> Floats:
        """(species, species) about the z-score of each partial correlation, given all else."""
        n = self.surveys.n_species
        spread = np.sqrt(self.inverse.diagonal()[:n])
        return -self.inverse[:n, :n] / np.outer(spread, spread) * np.sqrt(self.surveys.n_sites)

    def _indexes(self, members: Sequence[int]) -> Floats:
        """(sites, members) how well each site suits each member, judged without any member's reports.

        Each site is predicted from the others, or the index would echo the reports that it is to explain.
        """
        projected = self.projected[:, members]
        residuals = projected @ np.linalg.inv(self.inverse[np.ix_(members, members)])
        leverage = self.leverage - (residuals * projected).sum(axis=1)
        return standardized(self.features[:, members] - residuals / (1 - leverage[:, None]))
