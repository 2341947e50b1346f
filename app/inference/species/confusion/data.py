"""What goes into the model of confusions, and what comes out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from app.inference.common import Bools, Floats, Ints

Pair = tuple[int, int]  # (present, reported)
FEWEST_REPORTS = 20  # for a z-score to be about normal


@dataclass(frozen=True)
class Surveys:
    """Complete lists, one a visit. Covariates have no intercept column and may be on any scale."""

    site: Ints  # (visits,) rows of `site_covariates`
    reported: Bools  # (visits, species)
    site_covariates: Floats  # (sites, p)
    visit_covariates: Floats  # (visits, q)
    searched: Bools | None = None  # (visits, species) False where silence is no absence
    names: Sequence[str] = ()  # if given, pairs of relatives are looked at first
    time: Floats | None = None  # (visits,) seconds since 1970, NaN where unknown

    @property
    def n_sites(self) -> int:
        return len(self.site_covariates)

    @property
    def n_species(self) -> int:
        return self.reported.shape[1]

    @cached_property
    def visits(self) -> Ints:
        """(sites,) how often each site was visited."""
        return np.bincount(self.site, minlength=self.n_sites)

    @cached_property
    def reports(self) -> Floats:
        """(sites, species) on how many visits each species was reported."""
        return summing(self.site, self.n_sites) @ self.reported.astype(np.float64)

    def commonest(self, most: int) -> Ints:
        """Of the species with FEWEST_REPORTS."""
        reports = self.reported.sum(axis=0)
        return np.argsort(-reports, kind="stable")[: min(most, (reports >= FEWEST_REPORTS).sum())]

    def of_visits(self, keep: Bools) -> "Surveys":
        """These visits alone, without the sites that this leaves unvisited."""
        sites, site = np.unique(self.site[keep], return_inverse=True)
        searched = None if self.searched is None else self.searched[keep]
        return Surveys(
            site,
            self.reported[keep],
            self.site_covariates[sites],
            self.visit_covariates[keep],
            searched,
            self.names,
            None if self.time is None else self.time[keep],
        )

    def first_visits(self, group: Ints, most: int) -> "Surveys":
        """The earliest visits of each group."""
        order = np.lexsort((np.zeros(len(group)) if self.time is None else self.time, group))
        nth = np.arange(len(order)) - np.searchsorted(group[order], group[order])
        return self.of_visits(nth[np.argsort(order)] < most)


@dataclass(frozen=True)
class Confusion:
    """Where `present` lives, it is sometimes reported as `reported`."""

    present: int
    reported: int
    strength: float  # the mean probability, on a visit, that it causes the report
    probability: float  # that the pair is real
    selected: bool
    unclear: bool = False  # something speaks for it, but shared habitat could give the same reports
    takes_turns: bool = False  # on the visits to one site, which habitat cannot explain

    @property
    def credible_strength(self) -> float:
        """A doubtful pair's strength counts as far as it is probable, so that one number ranks all."""
        return self.strength if self.selected else self.strength * self.probability


def summing(site: Ints, n_sites: int) -> csr_array:
    """The (sites, visits) matrix that adds up each site's visits."""
    return csr_array((np.ones(len(site)), (site, np.arange(len(site)))), shape=(n_sites, len(site)))


def standardized(columns: Floats, like: Floats | None = None) -> Floats:
    """Columns centred and scaled as `like` must be for mean 0 and variance 1. A constant one becomes 0."""
    like = columns if like is None else like
    varies = np.ptp(like, axis=0) > 1e-9 * np.abs(like).max(axis=0)
    return (columns - like.mean(axis=0)) / np.where(varies, like.std(axis=0), np.inf)
