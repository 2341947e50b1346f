"""The bins that lists are tallied in: by fold, and by season, region, hotspot and each covariate."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from app.inference.common import Floats, Ints, positions
from app.inference.species.adaptive import constants as c
from app.inference.species.data import DAYS, Checklists, key_of


@dataclass(frozen=True)
class Bins:
    by_outing: bool  # whether lists of one day and place share a fold
    kilometres: float  # a region's side
    regions: Floats  # (regions, 3): the centres of cubes
    hotspots: Floats  # (hotspots, 3), likewise
    covariates: list[str]
    edges: Floats  # (covariates, COVARIATE_BINS - 1)

    @classmethod
    def fit(cls, lists: Checklists) -> Self:
        points = positions(lists.latitude, lists.longitude)
        points = points[~np.isnan(points).any(axis=1)]
        cubes, visits = np.unique(_cube(points, c.HOTSPOT_KILOMETRES), axis=0, return_counts=True)
        kilometres, most = c.REGION_KILOMETRES, np.clip(len(cubes) / c.PLACES_A_REGION, 8, c.MOST_REGIONS)
        while len(regions := np.unique(_cube(points, kilometres), axis=0)) > most:
            kilometres *= 2
        busiest = np.argsort(-visits, kind="stable")[: c.MOST_HOTSPOTS]
        hotspots = cubes[busiest[visits[busiest] >= c.HOTSPOT_LISTS]]

        given = {name: values[np.isfinite(values)] for name, values in lists.covariates.items()}
        varied = [name for name in given if len(np.unique(given[name])) > 1]
        covariates = sorted(varied, key=lambda name: (-len(given[name]), name))[: c.MOST_COVARIATES]
        shares = np.arange(1, c.COVARIATE_BINS) / c.COVARIATE_BINS
        edges = np.array([np.quantile(given[name], shares) for name in covariates])
        by_outing = bool(np.bincount(_outing_fold(lists)).max() < c.LARGEST_FOLD * len(lists))
        return cls(by_outing, kilometres, regions, hotspots, covariates, edges.reshape(-1, len(shares)))

    def fold(self, lists: Checklists) -> Ints:
        return _outing_fold(lists) if self.by_outing else lists.key % c.FOLDS

    def of(self, lists: Checklists) -> dict[str, Ints]:
        """Each list's bin in each view, or -1."""
        points = positions(lists.latitude, lists.longitude)
        bins = {
            "season": np.where(lists.day >= 0, lists.day * c.SEASON_BINS // DAYS, -1),
            "region": _nearest(points, self.regions, 2 * self.kilometres),
            "hotspot": _nearest(_cube(points, c.HOTSPOT_KILOMETRES), self.hotspots, 0),
        }
        for name, edges in zip(self.covariates, self.edges, strict=True):
            values = lists.covariates.get(name, np.full(len(lists), np.nan))
            bins[f"covariate {name}"] = np.where(np.isnan(values), -1, np.searchsorted(edges, values))
        return bins

    def kernels(self) -> dict[str, Floats]:
        """(bins, bins) for each view: how much the lists of one bin count in another."""
        weeks, steps = (
            np.abs(np.arange(n)[:, None] - np.arange(n)) for n in (c.SEASON_BINS, c.COVARIATE_BINS)
        )
        weeks = np.minimum(weeks, c.SEASON_BINS - weeks)
        return {
            "season": np.exp(-((weeks / c.SEASON_WIDTH) ** 2) / 2),
            # A long tail, so that a region with few lists borrows from far away.
            "region": (1 + (cdist(self.regions, self.regions) / self.kilometres) ** 2) ** -2.0,
            "hotspot": np.eye(len(self.hotspots)),
        } | {f"covariate {name}": np.exp(-((steps / c.COVARIATE_WIDTH) ** 2) / 2) for name in self.covariates}


def _outing_fold(lists: Checklists) -> Ints:
    """Lists of one day and place are often near copies, which would vouch for each other across folds."""
    outings = np.column_stack(
        [
            np.floor(lists.time / 86_400),
            _cube(positions(lists.latitude, lists.longitude), c.HOTSPOT_KILOMETRES),
        ]
    )
    keys = np.array([key_of(repr(outing)) for outing in outings.tolist()], np.int64)
    return np.where(np.isnan(outings).any(axis=1), lists.key, keys) % c.FOLDS


def _cube(points: Floats, kilometres: float) -> Floats:
    return (points / kilometres).round() * kilometres


def _nearest(points: Floats, centres: Floats, reach: float) -> Ints:
    if not len(centres):
        return np.full(len(points), -1)
    distance = cdist(points, centres)
    return np.where(distance.min(axis=1) <= reach, distance.argmin(axis=1), -1)
