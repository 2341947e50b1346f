"""The odds that a species is really seen on a list: a logistic regression on named features."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import logit

from app.inference.common import Floats
from app.inference.species.adaptive import constants as c
from app.inference.species.adaptive.batch import Batch, Cells
from app.inference.species.adaptive.tallies import Tallies
from app.inference.species.logistic import fit_logistic

Features = dict[str, Any]  # an array each, with a row a cell


@dataclass(frozen=True)
class Regression:
    """Adds to a first logit. Each coefficient is linear in that logit between KNOTS."""

    features: list[str]
    coefficients: Floats  # (features, KNOTS)

    @classmethod
    def fit(
        cls, first: Floats, features: Features, outcome: Floats, weight: Floats, start: Self | None = None
    ) -> Self:
        design = (np.column_stack(list(features.values()))[:, :, None] * _hats(first)[:, None]).reshape(
            len(first), -1
        )
        penalty = np.full(design.shape[1], c.PENALTY)
        fitted = fit_logistic(
            design, outcome, penalty, weight, first, start.coefficients.ravel() if start else None
        )
        return cls(list(features), fitted.reshape(-1, len(c.KNOTS)))

    def logit(self, first: Floats, features: Features) -> Floats:
        values = np.array([features[name] for name in self.features], float).T
        return (first + (values @ self.coefficients * _hats(first)).sum(axis=1)).clip(-20, 20)


def from_list(
    tallies: Tallies, batch: Batch, cells: Cells, swapped: Floats | float = 0
) -> tuple[Floats, Features]:
    """The logit of a species' share of lists, and what its own list says.

    `swapped` is 1 where a relative on the list is supposed to stand in its place.
    """
    lists, (row, species) = batch.lists, cells
    fold, column = batch.fold[row], tallies.column(species)
    # The rest of the list is without the species and its sources, so a mistake leaves it as it was.
    rarity = tallies.rarity[batch.fold[batch.reported.row], tallies.column(batch.reported.species)]
    itself = batch.listed[row, species]
    cell, place = np.nonzero(batch.listed[row[:, None], batch.sources[species]])
    relatives = np.bincount(cell, minlength=len(row))
    rest = batch.length[row] - itself - relatives
    of_relatives = tallies.rarity[fold[cell], batch.sources[species[cell], place]]
    of_rest = np.bincount(batch.reported.row, rarity, len(lists))[row] - itself * tallies.rarity[fold, column]
    of_rest -= np.bincount(cell, of_relatives, len(row))
    # Casual records make a list only if there is one, so an empty rest would give the answer away.
    tells = lists.complete[row] | (batch.length[row] - itself - swapped > 1)
    rest = np.where(tells, rest, 1)

    features: Features = tallies.lifts(batch, cells) | {
        "company": tells * tallies.company(batch, cells) / (rest + 2),
        "intercept": np.ones(len(row)),
        "length": np.log((rest + 1) / (tallies.mean_length + 1)),
        "duration": np.where(lists.minutes > 0, np.log(lists.minutes.clip(1) / 60), 0)[row],
        "untimed": np.isnan(lists.minutes)[row],
        "no hotspot": (batch.bins["hotspot"] < 0)[row],
        "incomplete": ~lists.complete[row],
        "rarity of the rest": tells * of_rest / (rest + 3),
        "relative listed": tells & (relatives > swapped),
    }
    return logit((tallies.share[fold, column] * tallies.mean_length).clip(1e-9, 0.97)), features


def _hats(first: Floats) -> Floats:
    """(cells, KNOTS): weights that sum to 1."""
    return np.column_stack([np.interp(first, c.KNOTS, hat) for hat in np.eye(len(c.KNOTS))])
