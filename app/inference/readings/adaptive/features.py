"""What the regression sees of a reading and of its observer."""

from dataclasses import dataclass

import numpy as np

from app.inference.common import Floats
from app.inference.readings.adaptive import digits, records
from app.inference.readings.adaptive.population import Population, Weighed
from app.inference.readings.adaptive.records import EXPECTED, RESIDUAL, SCATTERED, SQUARE, Profiles

_BUMPS = np.linspace(0, 1, 11)
_ROUNDNESS = np.eye(digits.CLASSES)
_LIKE_WIDTH = 0.08  # in ranks: how near a value must be to count as like this one

# Features of the value, then of the observer, by group. A newcomer's are all 0 but for their characteristics.
_OF_VALUE = {"base": 1, "digits": digits.CLASSES, "size": len(_BUMPS), "special values": 2}
_OF_OBSERVER = {"record": 3, "repeats": 6, "unverified readings": 3}
_BY_TYPE = {"true values": 1, "habits": 6, "usual level": 2}
VALUE_WIDTH = sum(_OF_VALUE.values())
GROUPS = [
    name for part in (_OF_VALUE, _OF_OBSERVER, _BY_TYPE) for name, size in part.items() for _ in range(size)
]


@dataclass(frozen=True)
class Weights:
    plain: Floats  # (features, ways)
    typed: Floats  # (features,)

    @classmethod
    def usual(cls, ways: int) -> "Weights":
        """Before any data: values say what the prior has them say, and people repeat themselves."""
        plain = np.zeros((VALUE_WIDTH + sum(_OF_OBSERVER.values()), ways))
        plain[VALUE_WIDTH : VALUE_WIDTH + 3, 1:] = np.array([0.3, 0.2, -0.3])[:, None]
        return cls(plain, np.array([0, 0.3, 0.3, 0.1, 0.1, 0.1, 0.1, 0, 0]))

    def for_newcomers(self, weighed: Weighed, of_value: Floats) -> Floats:
        return weighed.log_odds + of_value @ self.plain[:VALUE_WIDTH] + _telling(weighed) * self.typed[0]


@dataclass(frozen=True)
class Design:
    plain: Floats  # (readings, features): the same for every way, which has its own weights
    typed: Floats  # (readings, ways, features): each way's own, with the same weights; 0 for the careful way
    offset: Floats  # (readings, ways)

    def logits(self, weights: Weights) -> Floats:
        return self.offset + self.plain @ weights.plain + self.typed @ weights.typed


@dataclass(frozen=True)
class Variety:
    """How observers differ, and how often they change."""

    hazard: float = 0.02  # the chance of a change of habits between one verdict and the next
    bias_variance: float = 0.1  # the share of the noise's variance that is observers' own bias
    steadiness: float = 15.0  # how many verdicts the usual scatter is worth, against an observer's own

    def noise(self, total: Floats, leaning: Floats) -> tuple[Floats, Floats]:
        """Columns of bias and spread, in sds of the noise, from the sum of each observer's verdicts."""
        count, summed, squares = total[:, SCATTERED], total[:, RESIDUAL], total[:, SQUARE]
        usual = (1 - self.bias_variance) * leaning[:, -1]
        some = np.maximum(count, 1)
        own = (self.steadiness * usual + np.maximum(squares - summed**2 / some, 0)) / (
            self.steadiness + some - 1
        )
        doubt = 1 / (1 / self.bias_variance + count / own)
        bias = doubt * (leaning[:, -2] / self.bias_variance + summed / own)
        return bias[:, None], np.sqrt(own + doubt)[:, None]


@dataclass(frozen=True)
class Recalled:
    """Observers' verdicts, weighed by how well each shows them as they are now."""

    profiles: Profiles
    verdicts: Floats  # (observers, window, summands)
    total: Floats  # (observers, summands)

    @classmethod
    def of(cls, profiles: Profiles, variety: Variety) -> "Recalled":
        ways = profiles["looks"].shape[1]
        verdicts = records.summands(profiles["code"], profiles["expected"], profiles["residual"], ways)
        weight = records.relevance(profiles, verdicts, variety.hazard, variety.bias_variance)
        verdicts *= weight[:, :-1, None]
        return cls(
            profiles, verdicts, np.ones(records.WINDOW) @ verdicts + weight[:, -1:] * profiles["older"]
        )


def of_value(population: Population, weighed: Weighed, value: Floats) -> Floats:
    result = np.empty((len(value), VALUE_WIDTH))
    at_point = (population.ways.scale.forward(value)[:, None] == population.points).any(1)
    result[:, 0], result[:, -2], result[:, -1] = 1, at_point, value < 0
    result[:, 1 : 1 + digits.CLASSES] = _ROUNDNESS[weighed.roundness]
    result[:, 1 + digits.CLASSES : -2] = np.exp(-50 * (weighed.place[:, None] - _BUMPS) ** 2)
    result[:, -2] *= 4  # a point's effect can be far larger than the others
    return result


def design(population: Population, weighed: Weighed, value: Floats, recalled: Recalled) -> Design:
    mix = population.ways.share
    profiles, ways = recalled.profiles, len(mix)
    gap = np.abs(profiles["place"] - weighed.place[:, None])
    likeness = np.empty((len(value), 3, records.WINDOW))
    likeness[:, 0] = gap < 1e-12
    likeness[:, 1] = np.exp(gap * (-1 / _LIKE_WIDTH))
    likeness[:, 2] = records.roundness_in(profiles) == weighed.roundness[:, None]
    # Sums over all verdicts, then those with the same value, a like value and like digits.
    sums = np.concatenate([recalled.total[:, None], likeness @ recalled.verdicts], axis=1)
    by_way = sums[:, :, :ways].copy()
    by_way[:, :, 0] += sums[:, :, ways]
    by_way[:, :, -2] += sums[:, :, ways + 1]
    right, wrong, expected = by_way[:, :, 0], by_way[:, :, 1:].sum(2), sums[:, :, EXPECTED]
    leaning = profiles["leaning"]

    plain = np.empty((len(value), VALUE_WIDTH + 12))
    plain[:, :VALUE_WIDTH] = of_value(population, weighed, value)
    own = plain[:, VALUE_WIDTH:]
    own[:, :2] = _excess(wrong[:, :1], expected[:, :1], np.array([1, 5]), leaning[:, :1])
    own[:, 2] = _excess(right[:, 0], np.maximum(right[:, 0] + wrong[:, 0] - expected[:, 0], 0), 2)
    own[:, 3:6] = _excess(wrong[:, 1:], expected[:, 1:] * np.exp(own[:, :1]), 1)
    own[:, 6], own[:, 7] = np.log1p(right[:, 1]), np.log1p(wrong[:, 1])
    own[:, 8] = 1 - 1 / (1 + expected[:, 0] / 2)  # how much is known of them
    level = profiles["level"]
    count = np.maximum(level[:, :1], 0)
    looks = np.maximum(profiles["looks"], 0)
    mean = (level[:, 1:2] + 0.75) / (count + 1.5)
    own[:, 9:10] = _excess(count - looks[:, :1], count * (1 - mix[0]), 1).clip(-3, 3)
    own[:, 10:11] = 4 * (mean - 0.5)
    own[:, 11:12] = 2 * count / (count + 30)

    typed = np.empty((len(value), ways, 9))
    typed[:, :, 0] = _telling(weighed)
    due = expected[:, :, None] * (mix / mix[1:].sum())
    typed[:, :, 1] = _excess(by_way[:, 0], due[:, 0], 0.2, leaning[:, :ways])
    typed[:, :, 2] = _excess(by_way[:, 0], due[:, 0], 2, leaning[:, :ways])
    typed[:, :, 3:6] = _excess(by_way[:, 1:], due[:, 1:], 0.5).transpose(0, 2, 1)
    typed[:, :, 6] = np.log1p(by_way[:, 1])
    typed[:, :, 7] = _excess(looks, count * mix, 0.5)
    # Does the value that each way implies suit this observer's usual values? Their site may be a low one.
    variance = np.maximum((level[:, 2:] + 0.5) / (count + 1.5) - mean**2, 1e-4)
    off = population.rank(weighed.posterior.mean[:, :ways])
    suits = np.exp(6 * (off - 0.5) ** 2 - (off - mean) ** 2 / (2 * variance)) / np.sqrt(12 * variance)
    suits = np.log(0.05 + 0.95 * suits) * (population.ways.slope != 0)
    typed[:, :, 8] = suits - suits[:, :1]
    typed[:, 0] = 0
    return Design(plain, typed, weighed.log_odds)


def _telling(weighed: Weighed) -> Floats:
    """The part of the prior's odds that the regression may play up or down."""
    telling = np.minimum(np.maximum(weighed.log_odds + 4, -4), 4)
    telling[:, 0] = 0
    return telling


def _excess(seen: Floats, due: Floats, prior: Floats | float, leaning: Floats | float = 1) -> Floats:
    """The log of a Poisson rate's posterior mean, under a Gamma prior with this shape and mean `leaning`."""
    return np.log((prior + np.maximum(seen, 0)) / (prior / leaning + np.maximum(due, 0)))
