"""How likely a species is on a list, from its place, date, effort, covariates and other species.

There is one regression a species and fold. A list is always judged by the fold's fit that left it out.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from app.inference.common import Bools, Floats, Ints, positions
from app.inference.species.data import DAYS, Checklists
from app.inference.species.logistic import fit_logistic

FOLDS = 8
SEASONS = 12
MOST_COVARIATES = 8
MOST_CENTRES = 24
AXES = 10  # of the company that a species keeps
MOST_ROWS = 2000  # of reports, and of silences, in one species' fit
PENALTY = {"intercept": 0.05, "effort": 4.0, "covariate": 3.0, "season": 1.0, "place": 0.7, "company": 3.0}


def fold_of(lists: Checklists) -> Ints:
    return lists.key % FOLDS


@dataclass(frozen=True)
class Setting:
    """What the regressions read of some lists."""

    fixed: Floats  # (lists, features) that do not depend on the species on the list
    company: Floats  # (lists, AXES): the sum of its species' loadings
    length: Floats
    whole: Bools  # its length says something


@dataclass(frozen=True)
class Habitat:
    """The last species is any that was never reported."""

    covariates: list[str]
    means: Floats  # of log minutes, then of the covariates
    spreads: Floats
    centres: Floats  # (centres, 3), rounded so that none is an exact place
    reach: float
    loadings: Floats  # (species + 1, axes)
    typical_company: Floats
    typical_length: float
    shares_only: bool  # there were too few complete lists, so it models which species a list's records are
    coefficients: Floats  # (FOLDS, species + 1, features)

    @classmethod
    def prepare(cls, lists: Checklists, reported: Floats, shares_only: bool) -> Self:
        """The features, not yet fitted. `reported` is (lists, species)."""
        from scipy.cluster.vq import kmeans2

        known = {name: np.isfinite(values).sum() for name, values in lists.covariates.items()}
        covariates = sorted((name for name in known if known[name] >= 10), key=lambda name: -known[name])
        covariates = covariates[:MOST_COVARIATES]
        numbers = np.ma.masked_invalid(_numbers(lists, covariates))
        points = np.unique(positions(lists.latitude, lists.longitude).round(), axis=0)
        points = points[~np.isnan(points).any(axis=1)]
        centres, reach = np.empty((0, 3)), 1.0
        if (size := min(MOST_CENTRES, len(points) // 8)) > 1:
            centres = kmeans2(points, size, minit="++", rng=0)[0].round(-1)
            reach = max(float(np.median(np.sort(cdist(centres, centres), axis=1)[:, 1])), 10.0)

        length = reported.sum(axis=1)
        shares = reported / (length[:, None] + 2)
        typical = reported.sum(axis=0) / max(length.sum(), 1)
        shares -= np.outer(length / (length + 2), typical)
        sizes, directions = np.linalg.eigh(shares.T @ shares / len(shares))
        top = np.argsort(-sizes)[: min(AXES, len(sizes) // 4)]
        # The minor axes stay smaller than the major ones, and so are penalized more.
        loadings = directions[:, top] / (np.maximum(sizes[top], 1e-9) * max(sizes.max(), 1e-9)) ** 0.25 * 2
        return cls(
            covariates,
            numbers.mean(axis=0).filled(0),
            np.maximum(numbers.std(axis=0).filled(1), 1e-9),
            centres,
            reach,
            np.vstack([loadings, np.zeros(len(top))]),
            typical @ loadings,
            float(np.log1p(length[lists.complete | shares_only]).mean()),
            shares_only,
            np.empty(0),
        )

    def fit(self, setting: Setting, fold: Ints, reported: Bools, truth: Floats, searched: Bools) -> Self:
        """All but `fold` are (lists, species). `truth` is the chance that a report is a real sighting."""
        penalty = self._penalty()
        coefficients = np.zeros((FOLDS, len(self.loadings), len(penalty)))
        random = np.random.default_rng(0)
        for species in range(len(self.loadings) - 1):
            samples = [
                _sample(np.flatnonzero(searched[:, species] & (reported[:, species] == side)), random)
                for side in (True, False)
            ]
            rows, weight = np.concatenate(samples, axis=1)
            rows = rows.astype(np.int64)
            design = self.features(setting, rows, np.full(len(rows), species), reported[rows, species])
            outcome = truth[rows, species]
            start = self.coefficients[0, species] if self.coefficients.size else None
            for each in range(FOLDS):
                kept = weight * (fold[rows] != each)
                start = coefficients[each, species] = fit_logistic(
                    design, outcome, penalty, kept, start=start
                )
        coefficients[:, -1, 0] = -np.log(2 * len(fold) + 10)
        return replace(self, coefficients=coefficients.astype(np.float32))

    def setting(self, lists: Checklists, column: Ints) -> Setting:
        """`column` is each name's species here."""
        numbers = np.nan_to_num((_numbers(lists, self.covariates) - self.means) / self.spreads).clip(-3, 3)
        angle = 2 * np.pi * (lists.day[:, None] / DAYS - np.arange(SEASONS) / SEASONS)
        season = np.exp(6 * (np.cos(angle) - 1)) * (lists.day >= 0)[:, None]
        distance = cdist(positions(lists.latitude, lists.longitude), self.centres)
        place = np.nan_to_num(np.exp(-((distance / self.reach) ** 2) / 2))
        fixed = np.hstack([np.ones((len(lists), 1)), numbers, (numbers[:, 1:] ** 2 - 1) / 1.5, season, place])
        company = np.zeros((len(lists), self.loadings.shape[1]))
        np.add.at(company, lists.checklist, self.loadings[column[lists.species]])
        return Setting(fixed, company, np.diff(lists.starts).astype(float), lists.complete | self.shares_only)

    def features(self, setting: Setting, rows: Ints, species: Ints, listed: Bools) -> Floats:
        """A row a list and species. Where the species is `listed`, it is first taken off the list."""
        length = (setting.length[rows] - listed)[:, None]
        company = setting.company[rows] - listed[:, None] * self.loadings[species]
        company = (company - length * self.typical_company) / (length + 2)
        size = (np.log1p(length) - self.typical_length) * setting.whole[rows, None]
        return np.hstack([setting.fixed[rows], 3 * size, company])

    def logit(self, setting: Setting, rows: Ints, species: Ints, listed: Bools, fold: Ints) -> Floats:
        logits = np.empty(len(rows))
        for start in range(0, len(rows), 4096):
            part = slice(start, start + 4096)
            features = self.features(setting, rows[part], species[part], listed[part])
            logits[part] = np.einsum("ij,ij->i", features, self.coefficients[fold[part], species[part]])
        return logits

    def unlisted_logits(self, setting: Setting, rows: Ints, fold: Ints) -> Floats:
        """(rows, species), right for the species that are not on each list."""
        features = self.features(setting, rows, np.zeros(len(rows), np.int64), np.zeros(len(rows), bool))
        return by_fold(features, self.coefficients[:, :-1].transpose(0, 2, 1), fold)

    def _penalty(self) -> Floats:
        sizes = {
            "intercept": 1,
            "effort": 1,
            "covariate": 2 * len(self.covariates),
            "season": SEASONS,
            "place": len(self.centres),
            "company": 1 + self.loadings.shape[1],
        }
        return np.repeat([PENALTY[block] for block in sizes], list(sizes.values()))


def by_fold(rows: Floats, matrices: Floats, fold: Ints) -> Floats:
    """Each row times its fold's matrix."""
    product = np.empty((len(rows), matrices.shape[2]))
    for each in np.unique(fold):
        product[fold == each] = rows[fold == each] @ matrices[each]
    return product


def _numbers(lists: Checklists, covariates: list[str]) -> Floats:
    unknown = np.full(len(lists), np.nan)
    return np.column_stack(
        [np.log1p(lists.minutes), *(lists.covariates.get(name, unknown) for name in covariates)]
    )


def _sample(rows: Ints, random: np.random.Generator) -> Floats:
    """At most MOST_ROWS of them, above the weight that makes up for the rest."""
    kept = rows if len(rows) <= MOST_ROWS else random.choice(rows, MOST_ROWS, replace=False)
    return np.array([kept, np.full(len(kept), len(rows) / max(len(kept), 1))])
