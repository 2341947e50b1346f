"""Scores in the form that the API answers with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from app.inference.common import Floats
from app.inference.readings.corrections import correction, written_decimals
from app.inference.readings.data import Quantity, Readings
from app.inference.readings.lines import Lines
from app.inference.readings.posterior import Posterior
from app.inference.readings.reasons import Notes, reasons


@dataclass
class MixtureScores:
    """What every method's `score` returns. Words and quantiles are worked out only by `answers`."""

    readings: Readings  # the scored ones, and then their context
    posterior: Posterior
    quantity: Quantity
    lines: Lines
    communities: Sequence[str]
    membership: Floats  # (readings, communities)
    notes: Callable[[], Notes]
    size_power: float = 0.0  # priority is the chance of an error × its likely size to this power
    step: float | None = None  # to which the program's readings are written, if the model knows
    evidence: Callable[[int], list[str]] = lambda row: []

    def __post_init__(self) -> None:
        self.type_probabilities = self.posterior.type_probabilities(len(self.lines))
        self.error_probability = self.priority = (1 - self.type_probabilities[:, 0]).round(9)
        self.expected_error = self.posterior.expected_error(self.readings.value[: len(self.posterior)])
        if self.size_power:
            size = np.minimum(self.expected_error / (self.quantity.maximum - self.quantity.minimum), 1)
            self.priority = self.error_probability ** (1 - self.size_power) * size**self.size_power

    def answers(self) -> list[dict[str, Any]]:
        types, communities = self.lines.names, self.communities
        count, sizes = len(self.posterior), self.expected_error
        scored = self.readings if count == len(self.readings) else self.readings[:count]
        answers: list[dict[str, Any]] = [
            {
                "error_probability": chance,
                "error_types": dict(zip(types, by_type, strict=False)),
                "true_value": true_value | {"decimals": decimals},
                "expected_error": size,
                "community": dict(zip(communities, membership, strict=False)),
            }
            for chance, by_type, true_value, decimals, size, membership in zip(
                self.error_probability.tolist(),
                self.type_probabilities.tolist(),
                self.posterior.true_values(types),
                written_decimals(self.readings, count, self.quantity, self.step).tolist(),
                self.posterior.rounded(np.minimum(sizes, 1e290)).tolist(),
                self.membership.round(10).tolist(),
                strict=True,
            )
        ]
        bounds = (scored.side != 0).tolist()
        for answer, value, is_bound in zip(answers, scored.value.tolist(), bounds, strict=True):
            answer["correction"] = None if is_bound else correction(value, answer, self.quantity)
        labels = dict(zip(types[1:], self.lines.labels[1:], strict=True))
        said = reasons(scored, answers, labels, self.quantity, self.notes())
        for answer, why in zip(answers, said, strict=True):
            answer["reasons"] = why
        return answers
