"""Carelessness: a multiplier of the rates of mistakes for each observer, with a belief over a grid."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, softmax

from app.inference.common import Floats, Verdict
from app.inference.species.adaptive import constants as c
from app.inference.species.adaptive.batch import Batch
from app.inference.species.judging import LABEL

_FIRST_PRIOR = softmax(-(((np.log(c.CARELESSNESS) - c.PRIOR_CENTRE) / c.PRIOR_SPREAD) ** 2) / 2)


@dataclass(frozen=True)
class Observers:
    prior: Floats  # the share of them at each CARELESSNESS

    @classmethod
    def start(cls) -> Self:
        return cls(_FIRST_PRIOR)

    @classmethod
    def fit(cls, belief: Floats) -> Self:
        """The M-step, from (observers, CARELESSNESS)."""
        return cls(
            (belief.sum(axis=0) + c.PRIOR_OBSERVERS * _FIRST_PRIOR) / (len(belief) + c.PRIOR_OBSERVERS)
        )

    def log_prior(self, profiles: Floats) -> Floats:
        """(observers, CARELESSNESS), given their labels."""
        return np.log(self.prior) + c.LABELLED[profiles[:, LABEL].astype(int)]

    def expertise(self, log_belief: Floats) -> Floats:
        bar = c.EXPERT * self.prior @ c.CARELESSNESS
        return softmax(log_belief, axis=1) @ expit(-4 * np.log(c.CARELESSNESS / bar))


def record_evidence(batch: Batch, odds: Floats) -> Floats:
    """(records, CARELESSNESS): each one's log-likelihood, over that of a real sighting alone."""
    evidence = np.log1p(odds[:, None] * c.CARELESSNESS)
    if batch.lists.reviewed:
        wrong = batch.lists.wrong[batch.records]
        evidence[batch.lists.verdict[batch.records] != Verdict.NONE] = 0
        evidence[wrong] = np.log(odds[wrong, None] * c.CARELESSNESS)
    return evidence


def list_evidence(batch: Batch, odds: Floats, expected: Floats) -> Floats:
    """(lists, CARELESSNESS): its records', and that of making no further false ones."""
    by_record = record_evidence(batch, odds).T
    by_list = [np.bincount(batch.reported.row, each, len(expected)) for each in by_record]
    return np.transpose(by_list) - np.outer(expected, c.CARELESSNESS)
