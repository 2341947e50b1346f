"""What an observer's record says of them as they are now."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, gammaln

from app.inference.common import Floats
from app.inference.readings.adaptive.records import (
    EXPECTED,
    IMPRECISE,
    RESIDUAL,
    SCATTERED,
    SQUARE,
    WINDOW,
    Profiles,
    summands,
)
from app.inference.readings.adaptive.ways import CAREFUL, NEAR
from app.inference.readings.data import Characteristics
from app.inference.readings.mixture import shares

Effects = dict[str, dict[str, list[float]]]  # characteristic, level: what it adds to each part of a leaning
_SHAPE = 0.7  # of the Gamma prior of an observer's error rate, in the search for a change
_OWN_HABIT = 0.002  # the chance that an observer errs in one way at a rate unlike anyone else's


@dataclass(frozen=True)
class Variety:
    """How observers differ, and how often they change."""

    hazard: float = 0.02  # the chance of a change of habits between one verdict and the next
    bias_variance: float = 0.1  # the share of the noise's variance that is observers' own bias
    steadiness: float = 15.0  # how many verdicts the usual scatter is worth, against an observer's own


@dataclass(frozen=True)
class Leanings:
    """What characteristics say of an observer: see leanings.py."""

    effects: Effects

    def of(self, characteristics: Characteristics, ways: int) -> Floats:
        result = np.ones((len(characteristics), ways + 2))
        result[:, -2] = 0
        if self.effects:
            for row, known in zip(result, characteristics, strict=True):
                for name, level in known.items():
                    row += self.effects.get(name, {}).get(level, 0)
            result[:, :-2], result[:, -1] = np.maximum(result[:, :-2], 0.2), np.maximum(result[:, -1], 0.2)
        return result


def excess(seen: Floats, due: Floats, prior: Floats | float, leaning: Floats | float = 1) -> Floats:
    """The log of a Poisson rate's posterior mean, under a Gamma prior with this shape and mean `leaning`."""
    return np.log((prior + np.maximum(seen, 0)) / (prior / leaning + np.maximum(due, 0)))


def by_way(sums: Floats) -> Floats:
    """Sums of verdicts as counts of each way."""
    ways = sums.shape[-1] - 6
    counts = sums[..., :ways].copy()
    counts[..., CAREFUL] += sums[..., ways]
    counts[..., NEAR] += sums[..., ways + 1]
    return counts


def changes(profiles: Profiles, verdicts: Floats, variety: Variety) -> Floats:
    """(observers, WINDOW + 1): the log odds that they changed just before each verdict, or, last, never.

    `verdicts` are the window's summands. On each side of a change, errors are Poisson at a Gamma rate,
    and residuals share a Gaussian bias.
    """
    pick = np.zeros((verdicts.shape[2], 4))
    pick[1 : EXPECTED + IMPRECISE, 0] = 1
    pick[[EXPECTED, SCATTERED, RESIDUAL], [1, 2, 3]] = 1
    since = (verdicts @ pick).cumsum(1)
    total = since[:, -1:] + np.maximum(profiles["older"] @ pick, [0, 0, 0, -np.inf])[:, None]
    since = np.concatenate([since, total], axis=1)
    errors, expected, count, residual = np.array([since, total - since]).transpose(3, 0, 1, 2)
    shape, pooling = _SHAPE + errors, 1 + count * variety.bias_variance
    fit = gammaln(shape) - shape * np.log(_SHAPE + expected)
    fit = (fit + (residual**2 * variety.bias_variance / pooling - np.log(pooling)) / 2).sum(0)
    odds = fit - fit[:, -1:]
    odds[:, :-1] += np.where(np.arange(WINDOW) < profiles["ordered"], np.log(variety.hazard), -np.inf)
    return odds


def settle(profiles: Profiles, mix: Floats, variety: Variety) -> None:
    """Work out the fields that follow from the record. `mix` is each way's share of all readings."""
    verdicts = summands(profiles, len(mix))
    # A verdict counts by the chance that the observer has not changed since.
    relevance = np.ones((len(profiles), WINDOW + 1))
    if variety.hazard and profiles["ordered"].any():
        relevance = shares(changes(profiles, verdicts, variety))[:, ::-1].cumsum(1)[:, ::-1]
    total = (relevance[:, None, :-1] @ verdicts)[:, 0] + relevance[:, -1:] * profiles["older"]
    profiles["relevance"], profiles["total"] = relevance[:, :-1], total
    profiles["noise"] = _noise(total, profiles["leaning"], variety)

    level, looks = np.maximum(profiles["level"], 0), np.maximum(profiles["looks"], 0)
    count = level[:, :1]
    # As if with a reading and a half from everyone's, whose places are spread evenly from 0 to 1.
    mean = (level[:, 1:2] + 0.75) / (count + 1.5)
    profiles["usual"] = np.hstack([mean, np.maximum((level[:, 2:] + 0.5) / (count + 1.5) - mean**2, 1e-4)])

    counts, expected, leaning = by_way(total), total[:, [EXPECTED]], profiles["leaning"][:, : len(mix)]
    right, wrong = counts[:, :1], counts[:, 1:].sum(1, keepdims=True)
    profiles["traits"] = np.hstack(
        [
            excess(wrong, expected, np.array([1, 5]), leaning[:, :1]),
            excess(right, right + wrong - expected, 2),
            expected / (2 + np.abs(expected)),  # how much is known of them
            excess(count - looks[:, :1], count * (1 - mix[0]), 1).clip(-3, 3),
            4 * (mean - 0.5),
            2 * count / (count + 30),
        ]
    )
    due = expected * (mix / mix[1:].sum())
    profiles["way_traits"] = np.hstack(
        [excess(counts, due, 0.2, leaning), excess(counts, due, 2, leaning), excess(looks, count * mix, 0.5)]
    )
    profiles["least_tilt"] = _least_tilt(counts, np.maximum(profiles["unverified"].sum(1), 0)[:, None], mix)


def _least_tilt(counts: Floats, unverified: Floats, mix: Floats) -> Floats:
    """(observers, ways): the least by which a habit of their own raises each way's log odds.

    The regression knows only how far the observers so far have differed. So weigh a second account:
    this one errs at any rate at all. Unverified readings count as right, as verdicts favour errors.
    """
    errors = np.maximum(counts[:, 1:], 0)
    readings = errors.sum(1, keepdims=True) + np.maximum(counts[:, :1], 0) + unverified
    due = np.maximum(readings * mix[1:], 1e-9)
    as_others = gammaln(_SHAPE + errors) - gammaln(_SHAPE) - gammaln(1 + errors)
    as_others -= _SHAPE * np.log1p(due / _SHAPE) + errors * np.log1p(_SHAPE / due)
    repeats = np.maximum(errors - 1, 0)  # one slip, however odd, is no habit
    rate = expit(np.log(_OWN_HABIT / (1 + readings)) - as_others) * repeats / (readings + 1)
    odds = rate / (1 - rate.sum(1, keepdims=True)) * (mix[0] / mix[1:])
    return np.log(np.hstack([np.ones_like(readings), odds + 1e-20]))


def _noise(total: Floats, leaning: Floats, variety: Variety) -> Floats:
    """(observers, 2): bias and spread, in sds of the noise."""
    count, summed, squares = np.maximum(total[:, SCATTERED], 0), total[:, RESIDUAL], total[:, SQUARE]
    usual, some = (1 - variety.bias_variance) * leaning[:, -1], np.maximum(count, 1)
    own = variety.steadiness * usual + np.maximum(squares - summed**2 / some, 0)
    own /= variety.steadiness + some - 1
    doubt = 1 / (1 / variety.bias_variance + count / own)
    bias = doubt * (leaning[:, -2] / variety.bias_variance + summed / own)
    return np.array([bias, np.sqrt(own + doubt)]).T
