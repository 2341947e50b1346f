"""Some lists as the default method reads them, in fitting and in scoring alike."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from app.inference.common import Bools, Floats, Ints
from app.inference.species.adaptive.bins import Bins
from app.inference.species.adaptive.kinship import Kinship
from app.inference.species.data import Checklists


class Cells(NamedTuple):
    """A row for one species on one list, reported or not."""

    row: Ints
    species: Ints


@dataclass(frozen=True)
class Batch:
    """Species are numbered as in the model, and new names after those. Vague entries are left out."""

    lists: Checklists
    number: Ints  # a row a name: its species, or -1
    new: int  # how many are new
    fold: Ints
    bins: dict[str, Ints]
    sources: Ints  # (species, width), as in `Kinship.table`
    shares: Floats

    @classmethod
    def of(cls, lists: Checklists, column: Ints, bins: Bins, kinship: Kinship) -> Self:
        """`column` is each name's place in the model's names, or -1."""
        size = len(kinship.names)
        number = np.where(column < size, column, -1)
        new = np.unique(lists.species[(number < 0)[lists.species] & ~lists.vague[lists.species]])
        number[new] = size + np.arange(len(new))
        return cls(
            lists,
            number,
            len(new),
            bins.fold(lists),
            bins.of(lists),
            *kinship.with_new([lists.names[name] for name in new]),
        )

    @cached_property
    def records(self) -> Ints:
        """Those of `lists` that name one species. Every array with a row a record has these rows."""
        return np.flatnonzero(self.number[self.lists.species] >= 0)

    @cached_property
    def reported(self) -> Cells:
        return Cells(self.lists.checklist[self.records], self.number[self.lists.species[self.records]])

    @cached_property
    def listed(self) -> Bools:
        """(lists, species + 1). The last column is empty, for the -1 that pads `sources`."""
        listed = np.zeros((len(self.lists), len(self.sources) + 1), bool)
        listed[self.reported] = True
        return listed

    @cached_property
    def length(self) -> Ints:
        return np.bincount(self.reported.row, minlength=len(self.lists))

    @cached_property
    def behind(self) -> tuple[Ints, Ints]:
        """The record and the column of `sources` of each species that a record may be a mistake for."""
        record, column = np.nonzero(self.sources[self.reported.species] >= 0)
        return record, column

    @cached_property
    def suspects(self) -> Cells:
        """Those species, each on its record's list."""
        record, column = self.behind
        return Cells(self.reported.row[record], self.sources[self.reported.species[record], column])

    @cached_property
    def both(self) -> Cells:
        """The records, and then their suspects."""
        return Cells(*np.hstack([self.reported, self.suspects]))

    def by_pair(self, values: Floats | Bools) -> Floats:
        """Sums over the suspects, shaped like `sources`."""
        record, column = self.behind
        pair = self.reported.species[record] * self.sources.shape[1] + column
        return np.bincount(pair, values, self.sources.size).reshape(self.sources.shape).astype(float)
