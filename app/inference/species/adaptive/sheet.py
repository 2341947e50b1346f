"""Some lists as the default method reads them, in scoring and in fitting alike."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from app.inference.common import Floats, Ints
from app.inference.species.adaptive.habitat import Habitat, Setting, fold_of
from app.inference.species.adaptive.visits import Visits
from app.inference.species.data import Checklists
from app.inference.species.sites import other_visits


@dataclass(frozen=True)
class Sources:
    """(lists, species): what could have been mistaken for something else, and where a mistake could show."""

    listed: Floats
    unlisted: Floats  # the chance that a species was about, though it is not on the list
    open: Floats


@dataclass(frozen=True)
class Cells:
    """A row for one species on one list, reported or not."""

    row: Ints
    name: Ints
    own: Floats  # the habitat's logit
    others: Floats  # (cells, other visits), the same
    submitted: Visits
    reviewed: Visits


@dataclass(frozen=True)
class Sheet:
    lists: Checklists
    column: Ints  # each name's species in the habitat model, or -1
    setting: Setting
    others: Ints

    @classmethod
    def of(cls, habitat: Habitat, lists: Checklists, column: Ints) -> "Sheet":
        column = np.where(column < len(habitat.loadings) - 1, column, -1)
        return cls(lists, column, habitat.setting(lists, column), other_visits(lists))

    @cached_property
    def fold(self) -> Ints:
        return fold_of(self.lists)

    def cells(self, habitat: Habitat, row: Ints, name: Ints) -> Cells:
        lists, species, fold, others = self.lists, self.column[name], self.fold[row], self.others[row]
        submitted = Visits.of(lists, others, name, verdicts=False)
        reviewed = Visits.of(lists, others, name, verdicts=True) if lists.reviewed else submitted
        own = habitat.logit(self.setting, row, species, lists.find(row, name) >= 0, fold)
        # The other visits are read with this list's fold too, or its records would vouch for themselves.
        cell, visit = np.nonzero(others >= 0)
        there = np.zeros(others.shape)
        there[cell, visit] = habitat.logit(
            self.setting, others[cell, visit], species[cell], submitted.listed[cell, visit], fold[cell]
        )
        return Cells(row, name, own, there, submitted, reviewed)

    def sources(self, habitat: Habitat, rows: Ints) -> Sources:
        expected = expit(habitat.unlisted_logits(self.setting, rows, self.fold[rows]))
        listed = np.minimum(self._tally(np.arange(len(rows)), rows, expected.shape), 1)
        others = self.others[rows]
        index, visit = np.nonzero(others >= 0)
        seen = self._tally(index, others[index, visit], expected.shape)
        about = (expected + seen) / (1 + (others >= 0).sum(axis=1, keepdims=True))
        # An incomplete list had only as many chances to go wrong as it has records.
        share = np.minimum(self.setting.length[rows] / (expected.sum(axis=1) + 1e-9), 1)
        share[self.setting.whole[rows]] = 1
        return Sources(listed, about * (1 - listed), share[:, None] * (1 - listed))

    def _tally(self, into: Ints, rows: Ints, shape: tuple[int, ...]) -> Floats:
        """How many of `rows` report each species, added up by `into`."""
        starts = self.lists.starts
        species = self.column[self.lists.species[self.lists.records_of(rows)]]
        cell = np.repeat(into, starts[rows + 1] - starts[rows]) * shape[1] + species
        return np.bincount(cell[species >= 0], minlength=shape[0] * shape[1]).reshape(shape).astype(float)
