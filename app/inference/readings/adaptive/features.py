"""What the regression sees of a reading and of its observer."""

from dataclasses import dataclass

import numpy as np

from app.inference.common import Floats
from app.inference.readings.adaptive import digits, records
from app.inference.readings.adaptive.habits import by_way, excess
from app.inference.readings.adaptive.population import VALUE_GROUPS, Population, Weighed
from app.inference.readings.adaptive.records import EXPECTED, Profiles

_LIKE_WIDTH = 0.08  # in ranks: how near a value must be to count as like this one

# Each feature's group, which shares one penalty, and its weight before any data: people repeat themselves.
_OF_OBSERVER = [
    *(("record", usual) for usual in (0.3, 0.2, -0.3, 0)),
    *[("unverified readings", 0)] * 3,
    *(("like readings", usual) for usual in (0.2, 0.2, 0.2)),
    *(("repeats", usual) for usual in (-0.1, 0, 0.7)),
    ("own digits", -0.2),
]
_BY_WAY = [
    ("true values", 0),
    *(("habits", usual) for usual in (0.3, 0.3, 0, 0.2, 0.1, 0.1, 0.2)),
    ("usual level", 0),
]
GROUPS = [*VALUE_GROUPS, *(group for group, _ in _OF_OBSERVER + _BY_WAY)]


@dataclass(frozen=True)
class Weights:
    plain: Floats  # (features, ways)
    typed: Floats  # (features,)

    @classmethod
    def usual(cls, ways: int) -> "Weights":
        plain = np.array([0] * len(VALUE_GROUPS) + [usual for _, usual in _OF_OBSERVER])
        return cls(np.outer(plain, np.arange(ways) > 0), np.array([usual for _, usual in _BY_WAY]))

    def for_newcomers(self, weighed: Weighed) -> Floats:
        """Log odds for someone of whom nothing is known, whose own features are all 0."""
        of_value = weighed.features @ self.plain[: len(VALUE_GROUPS)]
        return weighed.log_odds + of_value + weighed.telling * self.typed[0]


@dataclass(frozen=True)
class Design:
    plain: Floats  # (readings, features): the same for every way, which has its own weights
    typed: Floats  # (readings, ways, features): each way's own, with the same weights; 0 for the careful way
    offset: Floats  # (readings, ways): the log odds before the regression

    def tilt(self, weights: Weights) -> Floats:
        return self.plain @ weights.plain + self.typed @ weights.typed


def design(population: Population, weighed: Weighed, profiles: Profiles) -> Design:
    """For readings and, row by row, their observers' profiles."""
    mix, size = population.ways.share, len(profiles)
    ways, rows = len(mix), np.arange(size)
    gap = np.abs(profiles["place"] - weighed.place[:, None].astype(np.float32))
    likeness = np.empty((size, 3, records.WINDOW))
    likeness[:, 0] = gap < 1e-7
    likeness[:, 1] = np.exp(gap * (-1 / _LIKE_WIDTH))
    decade = weighed.roundness[:, None] // digits.PER_DECADE
    likeness[:, 2] = profiles["code"] // (records.CODES * digits.PER_DECADE) == decade
    likeness *= profiles["relevance"][:, None]
    # Sums over the verdicts on the same value, on a like value, and on one with as many digits.
    sums = likeness @ records.summands(profiles, ways)
    counts, expected = by_way(sums), sums[:, :, EXPECTED]
    right, wrong = counts[:, 0, 0], counts[:, :, 1:].sum(2)
    traits, written = profiles["traits"], profiles["written"]

    plain = np.empty((size, len(VALUE_GROUPS) + len(_OF_OBSERVER)))
    plain[:, : len(VALUE_GROUPS)] = weighed.features
    own = plain[:, len(VALUE_GROUPS) :]
    own[:, :7] = traits
    own[:, 7:10] = excess(wrong, expected * np.exp(traits[:, :1]), 1)
    own[:, 10], own[:, 11], own[:, 12] = np.log1p(right), np.log1p(wrong[:, 0]), np.minimum(wrong[:, 0], 1)
    share = population.written[weighed.roundness]
    own[:, 13] = excess(written[rows, weighed.roundness], written.sum(1) * share, 0.3 + 5 * share)

    typed = np.empty((size, len(_BY_WAY), ways))
    typed[:, 0] = weighed.telling
    typed[:, 1:4] = profiles["way_traits"].reshape(size, records.WAY_TRAITS, ways)
    typed[:, 4:7] = excess(counts, expected[:, :, None] * (mix / (1 - mix[0])), 0.5)
    typed[:, 7] = np.minimum(counts[:, 0], 1)
    # Does the value that each way implies suit this observer's usual ones? Their site may be a low one.
    mean, variance, implied = profiles["usual"][:, :1], profiles["usual"][:, 1:], weighed.implied
    suits = np.exp(6 * (implied - 0.5) ** 2 - (implied - mean) ** 2 / (2 * variance)) / np.sqrt(12 * variance)
    suits = np.log(0.05 + 0.95 * suits) * (population.ways.slope != 0)
    typed[:, 8] = suits - suits[:, :1]
    typed[:, :, 0] = 0
    return Design(plain, typed.transpose(0, 2, 1), weighed.log_odds)
