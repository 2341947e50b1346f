"""What the regression sees of a reading and of its observer. With no verdicts, the observer's are all 0."""

from dataclasses import dataclass

import numpy as np

from app.inference.common import Floats, Ints
from app.inference.readings.adaptive import digits
from app.inference.readings.adaptive.constants import LIKE_WIDTH
from app.inference.readings.adaptive.habits import by_way
from app.inference.readings.adaptive.profiles import EXPECTED, Profiles, summands

_BUMPS = np.linspace(0, 1, 11)  # in ranks
_CLASS = np.eye(digits.CLASSES)
_DECADE = np.eye(digits.CLASSES // digits.PER_DECADE + 1)[np.arange(digits.CLASSES) // digits.PER_DECADE]

# Features of the value, and how many columns each has. They have no effect before any data.
OF_VALUE = {
    "base": 1,
    "zero or negative": 2,
    "size": len(_BUMPS),
    "last digit": digits.CLASSES,
    "digits": 2 * _DECADE.shape[1],
}
# Features of the observer, with their effects before any data: people repeat themselves.
OF_OBSERVER = {
    "errors": 0.3,
    "errors, steadier": 0.2,
    "right readings": -0.3,
    "known": 0.0,
    "errors on this value": 0.2,
    "errors on like values": 0.2,
    "errors with these digits": 0.2,
    "times right with this value": -0.1,
    "ever wrong with this value": 0.7,
}
# The same for features that each way has of its own, and whose effects all ways share.
BY_WAY = {
    "habit": 0.3,
    "habit, steadier": 0.3,
    "habit on this value": 0.2,
    "habit on like values": 0.1,
    "habit with these digits": 0.1,
    "ever so with this value": 0.2,
}
# The columns of a group share one penalty.
GROUPS = [name for name, width in OF_VALUE.items() for _ in range(width)]
GROUPS += ["record"] * len(OF_OBSERVER) + ["habits"] * len(BY_WAY)


@dataclass(frozen=True)
class Weights:
    plain: Floats  # (features, ways)
    typed: Floats  # (features,)

    @classmethod
    def usual(cls, ways: int) -> "Weights":
        plain = np.array([0] * sum(OF_VALUE.values()) + [*OF_OBSERVER.values()])
        return cls(np.outer(plain, np.arange(ways) > 0), np.array([*BY_WAY.values()]))


@dataclass(frozen=True)
class Design:
    plain: Floats  # (readings, features): the same for every way, which has its own weights
    typed: Floats  # (readings, ways, features): each way's own, with the same weights; 0 for the careful way

    def tilt(self, weights: Weights) -> Floats:
        """f of the model's page."""
        return self.plain @ weights.plain + self.typed @ weights.typed


def of_value(value: Floats, rank: Floats, roundness: Ints) -> Floats:
    decade = _DECADE[roundness]
    columns = {
        "base": np.ones((len(value), 1)),
        "zero or negative": np.array([4.0 * (value == 0), value < 0]).T,  # a dry day's effect can be large
        "size": np.exp(-50 * (rank[:, None] - _BUMPS) ** 2),
        "last digit": _CLASS[roundness],
        "digits": np.hstack([decade, decade * (2 * rank[:, None] - 1)]),
    }
    return np.hstack([columns[name] for name in OF_VALUE])


def design(value: Floats, rank: Floats, profiles: Profiles, mix: Floats) -> Design:
    """For readings and, row by row, their observers' profiles. `mix` is each way's share."""
    most = np.count_nonzero(profiles["outcome"].any(0))  # few observers fill their window
    recent = {
        name: profiles[name][:, :most]
        for name in ("rank", "roundness", "relevance", "outcome", "expected", "residual")
    }
    roundness, gap = digits.roundness(value), np.abs(recent["rank"] - rank[:, None].astype(np.float32))
    digits_alike = recent["roundness"] // digits.PER_DECADE == roundness[:, None] // digits.PER_DECADE
    likeness = np.stack([gap < 1e-7, np.exp(gap / -LIKE_WIDTH), digits_alike], axis=1)
    sums = (likeness * recent["relevance"][:, None]) @ summands(recent, len(mix))
    # Along the first axis: all their verdicts, those on this value, on like values, and with these digits.
    sums = np.concatenate([profiles["total"][None], sums.transpose(1, 0, 2)])
    counts, expected = by_way(sums), np.maximum(sums[:, :, EXPECTED], 0)
    right, wrong = counts[:, :, 0], counts[:, :, 1:].sum(2)
    overall = _excess(wrong[0], expected[0], 1)
    among = _excess(wrong, expected * np.exp(overall), 1)
    of_observer = {
        "errors": overall,
        "errors, steadier": _excess(wrong[0], expected[0], 5),
        "right readings": _excess(right[0], np.maximum(right[0] + wrong[0] - expected[0], 0), 2),
        "known": expected[0] / (2 + expected[0]),
        "errors on this value": among[1],
        "errors on like values": among[2],
        "errors with these digits": among[3],
        "times right with this value": np.log1p(right[1]),
        "ever wrong with this value": np.minimum(wrong[1], 1),
    }
    due = expected[:, :, None] * (mix / mix[1:].sum())
    habit = _excess(counts, due, 0.5)
    of_way = {
        "habit": _excess(counts[0], due[0], 0.2),
        "habit, steadier": _excess(counts[0], due[0], 2),
        "habit on this value": habit[1],
        "habit on like values": habit[2],
        "habit with these digits": habit[3],
        "ever so with this value": np.minimum(counts[1], 1),
    }
    typed = np.stack([of_way[name] for name in BY_WAY], axis=2)
    typed[:, 0] = 0
    observed = np.array([of_observer[name] for name in OF_OBSERVER]).T
    return Design(np.hstack([of_value(value, rank, roundness), observed]), typed)


def _excess(seen: Floats, due: Floats, shape: float) -> Floats:
    """The log of a Poisson rate's posterior mean, under a Gamma prior with this shape and mean 1."""
    return np.log((shape + seen) / (shape + due))
