"""The published two-step filter: an unusual record is accepted from an expert and flagged from a novice."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit

from app.inference.common import CannotFit, Floats, Ints
from app.inference.species.data import Checklists
from app.inference.species.expertise import CLASSES, fit_expertise
from app.inference.species.frequency import UNUSUAL, Rates
from app.inference.species.judging import EVIDENCE, LABEL, LISTS, SPECIES, Judged
from app.inference.species.occupancy import Design
from app.inference.species.sites import group_sites, sample_sites

# The shares of unusual records that the study found invalid, and ours for the records that it lets pass.
FROM_NOVICE, FROM_EXPERT, OTHERWISE = 0.65, 0.05, 0.02
MOST_SPECIES = 24
MOST_LISTS = 4000
PARTS = [f"{name}_{part}" for name in CLASSES for part in ("detection", "false_positive")]


@dataclass(frozen=True)
class TwoStep:
    """With no species it knows nothing of expertise, and serves as the model before the first training."""

    species: Ints  # those that ODE was fitted to
    occupancy: Floats  # (species,)
    chances: Floats  # (PARTS, species) of a report
    record: Floats  # expertise's coefficients of 1, log checklists sent and log species reported

    @classmethod
    def untrained(cls) -> Self:
        return cls(np.empty(0, np.int64), np.empty(0), np.empty((len(PARTS), 0)), np.zeros(3))

    @classmethod
    def fit(cls, lists: Checklists, profiles: Floats) -> Self:
        """ODE, on species that are neither everywhere nor nowhere. `profiles` holds records and labels."""
        lists = sample_sites(lists[np.flatnonzero(lists.complete)], MOST_LISTS)
        detected = lists.detections()
        share = detected.sum(axis=0) / max(len(lists), 1)
        species = np.argsort(np.abs(share - 0.25), kind="stable")[:MOST_SPECIES]
        species = species[share[species] > 0]
        site, (observers, observer) = (
            group_sites(lists, split_named=True),
            np.unique(lists.observer, return_inverse=True),
        )
        columns = dict(zip(("checklists", "species"), _record(profiles[observers]).T[1:], strict=True))
        labels = np.choose(profiles[observers, LABEL].astype(int) + 1, [0, np.nan, 1])
        one, visits = Design.of(1), Design.of(len(lists))
        occupancy, record = Design.of(site.max(initial=-1) + 1), Design.of(len(observers), columns)
        try:
            fit = fit_expertise(
                site, observer, detected[:, species], occupancy, visits, visits, record, labels
            )
        except CannotFit:
            return cls.untrained()
        chances = np.array([fit.probability(part, one)[0] for part in PARTS])
        effects = np.array(list(fit.expertise_coefficients.values()))
        return cls(species, fit.probability("occupancy", one)[0], chances, effects)

    def read(self, lists: Checklists, column: Ints, others: Ints) -> "TwoStepReader":
        return TwoStepReader(self, lists, column, others)

    def expertise(self, profiles: Floats) -> Floats:
        learned = expit(_record(profiles) @ self.record + profiles[:, EVIDENCE.start])
        return np.where(profiles[:, LABEL] == 0, learned, profiles[:, LABEL] > 0)


@dataclass(frozen=True)
class TwoStepReader:
    model: TwoStep
    lists: Checklists
    column: Ints
    others: Ints

    def evidence(self, rows: Ints) -> Floats:
        """Each list's log-likelihood ratio of an expert to a novice, given the other visits."""
        lists, model = self.lists, self.model
        reported = np.zeros((len(lists), len(model.species)), bool)
        for index, species in enumerate(model.species):
            reported[lists.checklist[self.column[lists.species] == species], index] = True
        chances = model.chances.reshape(len(CLASSES), 2, 1, -1)  # class, state, list, species
        likelihood = np.where(reported, chances, 1 - chances)
        if_occupied, if_empty = np.log(likelihood.mean(axis=0)) * lists.complete[:, None]
        others = self.others[rows]
        odds = ((if_occupied - if_empty)[others] * (others >= 0)[..., None]).sum(axis=1)
        occupied = expit(np.log(model.occupancy / (1 - model.occupancy)) + odds)
        expert, novice = occupied * likelihood[:, 0, rows] + (1 - occupied) * likelihood[:, 1, rows]
        evidence = np.zeros((len(rows), EVIDENCE.stop - EVIDENCE.start))
        evidence[:, 0] = np.log(expert / novice).sum(axis=1) * lists.complete[rows]
        return evidence

    def guesses(self, profiles: Floats) -> Floats:
        return np.empty((0, 4))

    def judge(self, count: int, rates: Rates, profiles: Floats) -> Judged:
        observer = self.lists.observer[self.lists.checklist[: self.lists.starts[count]]]
        expert = self.model.expertise(profiles)[observer] > 0.5
        unusual = (rates.frequency < UNUSUAL) & ~self.lists.vague[self.lists.species[: len(observer)]]
        error = np.where(unusual, np.where(expert, FROM_EXPERT, FROM_NOVICE), OTHERWISE)
        return replace(Judged.plain(error), rare=unusual)


def _record(profiles: Floats) -> Floats:
    return np.column_stack([np.ones(len(profiles)), np.log1p(profiles[:, [LISTS, SPECIES]])])
