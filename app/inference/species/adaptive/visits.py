"""What the other visits to a site say about a species there."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from app.inference.common import Bools, Floats, Ints, Verdict
from app.inference.species.data import Checklists

# A site suits a species more or less than its habitat says: a normal effect on the logit, summed over a grid.
SITE_SPREAD = 2.5
_GRID = np.linspace(-3, 4.2, 7)
_PRIOR = np.exp(-(_GRID**2) / 2) / np.exp(-(_GRID**2) / 2).sum()
_STRETCH = np.sqrt(1 + 0.346 * SITE_SPREAD**2)  # keeps the mean over sites near the habitat's chance
FEATURES = 11
UNTRAINED = np.array([0, 1, 0.7, 0.7, 0.7, 0, 0, 0, 0, 0, 0])  # the coefficients that a fit is drawn towards


@dataclass(frozen=True)
class Visits:
    """Columns of (cells, other visits), where a cell is one species on one list."""

    row: Ints
    listed: Bools
    confirmed: Bools  # by a reviewer
    reported: Bools  # and not yet reviewed
    missed: Bools
    count: Floats

    @classmethod
    def of(cls, lists: Checklists, row: Ints, species: Ints, verdicts: bool) -> "Visits":
        """`row` is the other visits of each cell's list, padded with -1."""
        species = np.broadcast_to(species[:, None], row.shape)
        record = np.where(row >= 0, lists.find(row, species), -1)
        listed = reported = record >= 0
        confirmed = np.zeros_like(listed)
        if verdicts:
            reported = listed & (lists.verdict[record] == Verdict.NONE)
            confirmed = (row >= 0) & lists.sighted(row, species) & ~reported
        missed = (row >= 0) & lists.searched(row, species) & ~reported & ~confirmed
        count = np.where(listed & (reported | confirmed), np.fmax(lists.count[record], 1), 0)
        return cls(row, listed, confirmed, reported, missed, count)

    def features(self, own: Floats, others: Floats, false: Floats) -> Floats:
        """(cells, FEATURES), from which a regression gives the chance of a real sighting.

        `own` and `others` are the habitat's logits, and `false` is each other visit's rate of false reports.
        """
        false = false / (1 + false)
        chance = expit(_STRETCH * others[..., None] + SITE_SPREAD * _GRID)
        if_seen = self.confirmed | self.reported | ~self.missed
        if_unseen = np.where(self.reported, false, ~self.confirmed)
        # Each visit's likelihood is linear in the chance of a sighting. One that says nothing gives 1.
        effect = _PRIOR * (if_unseen[..., None] + (if_seen - if_unseen)[..., None] * chance + 1e-12).prod(
            axis=1
        )
        here = expit(_STRETCH * own[:, None] + SITE_SPREAD * _GRID)
        given = logit(((effect * here).sum(axis=1) / effect.sum(axis=1)).clip(1e-9, 1 - 1e-9))
        shift = given - logit((here @ _PRIOR).clip(1e-9, 1 - 1e-9))
        seen, missed = (self.confirmed | self.reported).sum(axis=1), self.missed.sum(axis=1)
        visits = np.maximum(seen + missed, 1)
        bounded = own.clip(-8, 4)
        return np.column_stack(
            [
                np.ones(len(own)),
                own,
                np.maximum(shift, 0),
                np.minimum(shift, 0),
                self.confirmed.any(axis=1) * np.maximum(-given, 0),
                np.minimum(bounded + 3, 0),
                seen > 0,
                seen / visits,
                (seen + missed > 0) * bounded / 4,
                missed / visits,
                np.log1p((self.count.sum(axis=1) - seen).clip(0, 1000) / visits),
            ]
        )
