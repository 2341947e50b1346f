"""What the rest of a site's list says about each species.

Nobody measures all that makes a habitat, but the other species show it. So a species' reports are
regressed on the covariates and on all other species. The prediction stands in for the habitat, and a
species that predicts it beyond all the others is a candidate for a confusion.
"""

from collections.abc import Sequence

import numpy as np

from app.inference.common import Floats
from app.inference.species.confusion.data import Pair, Surveys, standardized


class Habitat:
    def __init__(self, surveys: Surveys) -> None:
        self.n_species = surveys.n_species
        # The root lifts a lone report, which is what a confusion leaves, towards a species always found.
        rates = np.sqrt(surveys.reports / surveys.visits[:, None])
        covariates = standardized(surveys.site_covariates)
        self.features = standardized(
            np.column_stack([rates, covariates, covariates**2, np.log(surveys.visits)])
        )
        # Ridge penalties: all the species together are expected to explain about half of any one.
        penalty = np.ones(self.features.shape[1])
        penalty[: self.n_species] = self.n_species
        self.gram = self.features.T @ self.features + np.diag(penalty)
        self.inverse = np.linalg.inv(self.gram)
        self.projected = self.features @ self.inverse
        self.leverage = (self.projected * self.features).sum(axis=1)

    def indexes(self, members: Sequence[int]) -> Floats:
        """(sites, members) how well each site suits each member, judged without any member's reports.

        Each site is predicted from the others, or the index would echo the reports that it is to explain.
        """
        projected = self.projected[:, members]
        residuals = projected @ np.linalg.inv(self.inverse[np.ix_(members, members)])
        leverage = self.leverage - (residuals * projected).sum(axis=1)
        return standardized(self.features[:, members] - residuals / (1 - leverage[:, None]))

    def associations(self) -> dict[Pair, float]:
        """The z-score of each pair's partial correlation, given the covariates and all other species."""
        residuals = standardized(self.projected[:, : self.n_species])
        # Two residuals, each given the other species, correlate as minus the partial correlation.
        spread = np.sqrt(np.diag(self.inverse)[: self.n_species])
        partial = -self.inverse[: self.n_species, : self.n_species] / np.outer(spread, spread)
        first, second = np.triu_indices(self.n_species, 1)
        scores = partial[first, second] * np.sqrt(len(residuals))
        return dict(zip(zip(first.tolist(), second.tolist(), strict=True), scores.tolist(), strict=True))
