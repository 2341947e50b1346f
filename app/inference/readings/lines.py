"""Error types as lines: reading = slope × true value + offset + Gaussian noise."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from app.inference.common import Bools, Floats
from app.inference.readings.data import Quantity, Readings
from app.inference.readings.mixture import Mixture


@dataclass(frozen=True)
class Line:
    """Slope, offset and sd are on the axis of the model's scale. An sd of 0 is exact."""

    name: str
    label: str  # ends the sentence "The reading is …", such as "10 times too small"
    advice: str  # a sentence to send to someone with this habit
    slope: float
    offset: float
    sd: float


class Lines:
    """A model's error types. The first is `none`, and one is `unknown`."""

    def __init__(self, lines: Iterable[Line]) -> None:
        self.lines = tuple(lines)
        self.names = [line.name for line in self.lines]
        self.labels = [line.label for line in self.lines]
        self.unknown = self.names.index("unknown")
        self.slope, self.offset, self.sd = np.array([(x.slope, x.offset, x.sd) for x in self.lines]).T
        # A level line says nothing of the true value. One that is nearly level says as little, and inverts.
        self._slope = np.where(np.abs(self.slope) < 1e-3, 1e-3, self.slope)
        self._log_slope, self._variance = np.log(np.abs(self._slope)), (self.sd / self._slope) ** 2

    def __len__(self) -> int:
        return len(self.lines)

    def likelihood(self, place: Floats, log_rates: Floats) -> Mixture:
        """Rate × p(reading | true value, type) as a function of the true value, one component a type."""
        mean = (place[:, None] - self.offset) / self._slope
        return Mixture.of(log_rates - self._log_slope, mean, self._variance, np.arange(len(self)))

    def log_density(self, place: Floats, truth: Floats, least_sd: float) -> Floats:
        """(readings, types): log p(reading | true value, type)."""
        sd = np.maximum(self.sd, least_sd)
        z = (place[:, None] - self.slope * truth[:, None] - self.offset) / sd
        return -0.5 * z * z - np.log(sd * math.sqrt(2 * math.pi))

    def describe(self, shares: Floats) -> list[dict[str, Any]]:
        """The API's `error_types`. JSON has no infinity, so an exact line's precision is 10¹²."""
        return [
            asdict(line) | {"precision": 1 / (line.sd**2 or 1e-12), "share": share}
            for line, share in zip(self.lines, shares.tolist(), strict=True)
        ]

    def save(self) -> list[dict[str, Any]]:
        return [asdict(line) for line in self.lines]

    @classmethod
    def load(cls, saved: list[dict[str, Any]]) -> "Lines":
        return cls(Line(**line) for line in saved)


def is_right(value: Any, truth: Any, tolerance: tuple[float, float], magnitude: Any = np.abs) -> Any:
    """Within either tolerance, give or take floating point. With SQL's `abs`, it works on columns too."""
    # The sum keeps tiny truths from a product that rounds to zero, which PostgreSQL refuses.
    miss, size = magnitude(value - truth), magnitude(truth) + 1e-3
    return (miss <= tolerance[0] + 1e-9 * size) | (miss <= tolerance[1] * (size - 1e-3) + 1e-9 * size)


def was_right(judged: Readings, tolerance: tuple[float, float]) -> Bools:
    """By their true values. A bound is right if the true value was on its side."""
    beyond = judged.side * np.sign(judged.true_value - judged.value) > 0
    return is_right(judged.value, judged.true_value, tolerance) | beyond


def choose_tolerance(quantity: Quantity, readings: Readings) -> tuple[float, float]:
    """The program's own; else exact; or, where verified readings are seldom exact, four times the usual miss.

    That takes in about 99 in 100 careful readings. It is relative too if misses grow with the true value.
    """
    if quantity.tolerance is not None or quantity.relative_tolerance is not None:
        return quantity.tolerance or 0.0, quantity.relative_tolerance or 0.0
    known = ~np.isnan(readings.true_value) & (readings.side == 0)
    fair = known & (readings.selection != 1)
    # Flagged readings are seldom exact in any program, so it takes far more of them to show anything.
    rows, fewest, seldom = (fair, 20, 0.25) if fair.sum() >= 20 else (known, 200, 0.05)
    value, truth = readings.value[rows], readings.true_value[rows]
    if len(value) < fewest or is_right(value, truth, (0, 0)).mean() >= seldom:
        return 0.0, 0.0
    miss, size = np.abs(value - truth), np.abs(truth)
    large = size > np.median(size)
    if quantity.minimum >= 0 and large.any() and np.median(miss[large]) > 1.5 * np.median(miss[~large]):
        usual = np.median(miss[size <= np.quantile(size, 0.1)]), np.median(miss[size > 0] / size[size > 0])
    else:
        usual = np.median(miss), np.float64(0)
    return float(f"{4 * usual[0]:.2g}"), float(f"{4 * usual[1]:.2g}")
