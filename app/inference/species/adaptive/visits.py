"""What the other visits to a site say about a species there."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from app.inference.common import Floats, Ints, Verdict
from app.inference.species.adaptive import constants as c
from app.inference.species.adaptive.batch import Batch, Cells
from app.inference.species.adaptive.sightings import Features
from app.inference.species.data import Checklists


@dataclass(frozen=True)
class Visits:
    """A row a cell: how many of its list's other visits…"""

    seen: Ints  # have the species, after the verdicts
    by_others: Ints  # have it, and are another observer's
    confirmed: Ints  # have it on a reviewer's word
    missed: Ints  # are complete, and lack it
    plenty: Floats  # the sum of their log counts
    effort: Floats  # their length together, in units of this list's

    @classmethod
    def of(cls, everything: Checklists, others: Ints, batch: Batch, cells: Cells) -> Self:
        """`others` has a row for each list of the batch: its other visits in `everything`, padded with -1."""
        lists, width = everything, batch.listed.shape[1]
        row, place = np.nonzero(others >= 0)
        visit = others[row, place]
        sizes = lists.starts[visit + 1] - lists.starts[visit]
        records, into = lists.records_of(visit), np.repeat(row, sizes)
        name = np.where(lists.wrong, lists.true_species, lists.species)[records]
        # A correction to a species that the visit has anyway is no second sighting.
        twice = lists.wrong[records] & (lists.find(lists.checklist[records], name) >= 0)
        stands = (name >= 0) & (batch.number[name] >= 0) & ~twice
        records, into = records[stands], into[stands]
        wanted, cell = np.unique(cells.row * width + cells.species, return_inverse=True)
        found = into * width + batch.number[name[stands]]
        index = np.searchsorted(wanted, found)
        index[np.append(wanted, -1)[index] != found] = len(wanted)

        def count(chosen: np.ndarray) -> Ints:
            return np.bincount(index[chosen], minlength=len(wanted) + 1)[cell]

        source = lists.checklist[records]
        complete = np.bincount(row[lists.complete[visit]], minlength=len(others))
        return cls(
            count(np.ones(len(records), bool)),
            count(lists.observer[source] != batch.lists.observer[into]),
            count(lists.verdict[records] != Verdict.NONE),
            np.maximum(complete[cells.row] - count(lists.complete[source]), 0),
            np.bincount(index, np.log(np.fmax(lists.count[records], 1)), len(wanted) + 1)[cell].astype(float),
            (np.bincount(row, sizes, len(others)) / (batch.length + 2))[cells.row],
        )

    def features(self, alone: Floats) -> tuple[Floats, Features]:
        """`alone` is the logit from the list itself."""
        visits, chance = self.seen + self.missed, expit(alone)
        expected = np.minimum(self.effort * chance, visits * (1 + chance) / 2)
        return alone + c.CONFIRMED * (self.confirmed > 0) * (1 - chance), {
            "intercept": np.ones(len(alone)),
            "logit": alone.clip(-12, 4) / 4,
            "visits": np.log1p(visits),
            "seen": np.log1p(self.seen),
            "seen by others": np.log1p(self.by_others),
            "share seen": self.seen / np.maximum(visits, 1),
            "seen over expected": np.log((self.seen + 0.1) / (expected + 0.1)),
            "missed over expected": np.log((self.missed + 0.3) / (visits - expected + 0.3)),
            "plenty": np.log1p(self.plenty),
            "confirmed": self.confirmed > 0,
        }
