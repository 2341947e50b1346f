"""The axis on which true values are predicted: the value, its root or its log."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.inference.common import Floats


@dataclass(frozen=True)
class Axis:
    """g(t) of the model's page. Values beyond the range count as its ends."""

    power: float
    shift: float  # added first, so that 0 has a log
    minimum: float
    maximum: float

    def forward(self, value: Floats) -> Floats:
        base = self._base(value)
        return base**self.power if self.power else np.log(base)

    def slope(self, value: Floats) -> Floats:
        return (self.power or 1) * self._base(value) ** (self.power - 1)

    def back(self, place: Floats) -> Floats:
        low, high = self._ends
        place = np.minimum(np.maximum(place, low), high)
        return (place ** (1 / self.power) if self.power else np.exp(place)) - self.shift

    @property
    def span(self) -> float:
        return self._ends[1] - self._ends[0]

    @cached_property
    def _ends(self) -> list[float]:
        return self.forward(np.array([self.minimum, self.maximum])).tolist()

    def _base(self, value: Floats) -> Floats:
        return np.minimum(np.maximum(value, self.minimum), self.maximum) + self.shift
