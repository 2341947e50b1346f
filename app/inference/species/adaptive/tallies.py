"""How much commoner each species is in each bin than in the whole program: its lift.

Each fold's lifts come from the other folds, so that no list vouches for itself.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from app.inference.common import Floats, Ints
from app.inference.species.adaptive import constants as c
from app.inference.species.adaptive.batch import Batch, Cells
from app.inference.species.adaptive.bins import Bins
from app.inference.species.adaptive.kinship import Kinship


@dataclass(frozen=True)
class Tallies:
    """The views' bins stand end to end. In the last view, `company`, a bin is the lists with one species."""

    bins: Bins
    kinship: Kinship
    reports: Floats  # (FOLDS, bins, species): the real records in each fold
    totals: Floats  # (FOLDS, species), in all bins or none
    lists: Ints  # (FOLDS,)

    @classmethod
    def fit(cls, bins: Bins, kinship: Kinship, batch: Batch, real: csr_array) -> Self:
        """`real` is (lists, species): the probability that each was really seen."""
        members = [_one_hot(batch.bins[view], len(kernel)) for view, kernel in bins.kernels().items()]
        members.append(_company(batch, min(real.shape[1], c.MOST_COMPANIONS)))
        folds = [np.flatnonzero(batch.fold == fold) for fold in range(c.FOLDS)]
        reports = [np.vstack([(of[rows].T @ real[rows]).toarray() for of in members]) for rows in folds]
        totals = np.array([real[rows].sum(axis=0) for rows in folds])
        # In sixteenths, the saved table compresses several times better.
        rounded = (np.array(reports, np.float32) * 16).round() / 16
        return cls(bins, kinship, rounded, totals, np.array([len(rows) for rows in folds]))

    @cached_property
    def share(self) -> Floats:
        """(FOLDS, species + 1): each species' share of all records. The last is any new species."""
        totals = np.pad(_others(self.totals), ((0, 0), (0, 1)))
        return (totals + c.UNSEEN_REPORTS) / (totals.sum(axis=1, keepdims=True) + 1)

    @cached_property
    def rarity(self) -> Floats:
        """(FOLDS, species + 1): minus the log of the share, above that of the average record."""
        return -np.log(self.share) + (self.share * np.log(self.share)).sum(axis=1, keepdims=True)

    @cached_property
    def mean_length(self) -> float:
        return float(self.totals.sum() / self.lists.sum())

    def column(self, species: Ints) -> Ints:
        return np.minimum(species, self.totals.shape[1])

    def lifts(self, batch: Batch, cells: Cells) -> dict[str, Floats]:
        """The log lift in each view of `Bins`."""
        fold, column = batch.fold[cells.row], self.column(cells.species)
        return {
            view: self._log_lifts[view][fold, bins[cells.row], column] for view, bins in batch.bins.items()
        }

    def company(self, batch: Batch, cells: Cells) -> Floats:
        """The sum of the log lifts beside each species on the list."""
        table = self._log_lifts["company"]
        row, species = (each[batch.reported.species < table.shape[1] - 1] for each in batch.reported)
        starts = np.searchsorted(row, np.arange(len(batch.lists) + 1))
        members = csr_array(
            (np.ones(len(row), np.float32), batch.fold[row] * table.shape[1] + species, starts),
            (len(batch.lists), c.FOLDS * table.shape[1]),
        )
        return (members @ table.reshape(-1, table.shape[2]))[cells.row, self.column(cells.species)]

    @cached_property
    def _log_lifts(self) -> dict[str, Floats]:
        """(FOLDS, bins + 1, species + 1) for each view. The last bin is for lists with none, and is 0."""
        tables, start = {}, 0
        share = self.share[:, None].astype(np.float32)
        for view, kernel in (self.bins.kernels() | {"company": None}).items():
            reports = _others(self.reports[:, start : None if kernel is None else start + len(kernel)])
            start += reports.shape[1]
            if view not in ("hotspot", "company"):
                reports = np.asarray(kernel, np.float32) @ reports
            observed = np.pad(reports, ((0, 0), (0, 1), (0, 1)))
            expected = observed.sum(axis=2, keepdims=True) * share
            tables[view] = np.log((observed + c.PRIOR_REPORTS) / (expected + c.PRIOR_REPORTS))
        # A species says nothing of itself, nor of those that it may be a mistake for.
        sources = self.kinship.table[0]
        companions = tables["company"].shape[1] - 1
        species = np.arange(len(sources))[:, None]
        tables["company"][:, np.hstack([species, sources]).clip(max=companions), species] = 0
        return tables


def _others(by_fold: Floats) -> Floats:
    return by_fold.sum(axis=0) - by_fold


def _one_hot(bins: Ints, size: int) -> csr_array:
    rows = np.flatnonzero(bins >= 0)
    return csr_array((np.ones(len(rows)), (rows, bins[rows])), (len(bins), size))


def _company(batch: Batch, size: int) -> csr_array:
    row, species = (each[batch.reported.species < size] for each in batch.reported)
    return csr_array((np.ones(len(row)), (row, species)), (len(batch.lists), size))
