"""Scores in the form that the API answers with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from app.inference.common import Floats
from app.inference.readings.data import Quantity, Readings
from app.inference.readings.lines import Lines
from app.inference.readings.posterior import Posterior
from app.inference.readings.reasons import Notes, reasons


@dataclass
class MixtureScores:
    """What every method's `score` returns. Words and quantiles are worked out only by `answers`."""

    readings: Readings
    posterior: Posterior
    quantity: Quantity
    lines: Lines
    communities: Sequence[str]
    membership: Floats  # (readings, communities)
    notes: Callable[[], Notes]
    size_power: float = 0.0  # priority is the chance of an error × its likely size to this power
    evidence: Callable[[int], list[str]] = lambda row: []  # quotes others' readings, so it is for reviewers alone

    def __post_init__(self) -> None:
        self.type_probabilities = self.posterior.type_probabilities(len(self.lines))
        self.error_probability = self.priority = (1 - self.type_probabilities[:, 0]).round(9)
        self.expected_error = self.posterior.expected_error(self.readings.value)
        if self.size_power:
            size = np.minimum(self.expected_error / (self.quantity.maximum - self.quantity.minimum), 1)
            self.priority = self.error_probability ** (1 - self.size_power) * size**self.size_power

    def answers(self) -> list[dict[str, Any]]:
        types, communities = self.lines.names, self.communities
        labels, chances = self.lines.labels, self.error_probability
        sizes = self.expected_error
        return [
            {
                "error_probability": chance,
                "error_types": dict(zip(types, by_type, strict=False)),
                "true_value": true_value,
                "expected_error": size,
                "community": dict(zip(communities, membership, strict=False)),
                "reasons": why,
            }
            for chance, by_type, true_value, size, membership, why in zip(
                chances.tolist(),
                self.type_probabilities.tolist(),
                self.posterior.true_values(types),
                self.posterior.rounded(np.minimum(sizes, 1e290)).tolist(),
                self.membership.round(10).tolist(),
                reasons(self.readings, self.posterior, chances, labels, self.quantity, self.notes()),
                strict=True,
            )
        ]
