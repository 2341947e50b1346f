"""What an observer's verdicts say of them as they are now."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, gammaln

from app.inference.common import Floats
from app.inference.readings.adaptive import constants as c
from app.inference.readings.adaptive.profiles import (
    EXPECTED,
    IMPRECISE,
    RESIDUAL,
    SCATTERED,
    SQUARE,
    Profiles,
    summands,
)
from app.inference.readings.adaptive.ways import CAREFUL, NEAR
from app.inference.readings.mixture import log_sum, shares


@dataclass(frozen=True)
class Variety:
    """How observers differ, and how often they change."""

    hazard: float = 0.02  # the chance of a change of habits between one verdict and the next
    bias_variance: float = 0.1  # the share of the noise's variance that is observers' own bias
    steadiness: float = 15.0  # how many verdicts the usual scatter is worth, against an observer's own


def by_way(sums: Floats) -> Floats:
    """Sums of verdicts as counts of each way."""
    ways = sums.shape[-1] - 6
    counts = sums[..., :ways].copy()
    counts[..., CAREFUL] += sums[..., ways]
    counts[..., NEAR] += sums[..., ways + 1]
    return np.maximum(counts, 0)


def settle(profiles: Profiles, mix: Floats, variety: Variety) -> None:
    """Work out the fields that follow from the record. `mix` is each way's share of all readings."""
    verdicts = summands(profiles, len(mix))
    # A verdict counts by the chance that the observer has not changed since.
    relevance = np.ones((len(profiles), c.RECENT_VERDICTS + 1))
    if variety.hazard and profiles["ordered"].any():
        relevance = shares(_changes(profiles, verdicts, variety))[:, ::-1].cumsum(1)[:, ::-1]
    total = (relevance[:, None, :-1] @ verdicts)[:, 0] + relevance[:, -1:] * profiles["older"]
    profiles["relevance"], profiles["total"], profiles["noise"] = (
        relevance[:, :-1],
        total,
        _noise(total, variety),
    )
    profiles["least_tilt"] = _least_tilt(by_way(total), profiles["unverified"].sum(1, keepdims=True), mix)


def fit_variety(profiles: Profiles, ways: int) -> Variety:
    """By moments and evidence, with the usual figures counted as three more observers."""
    usual, total = Variety(), profiles["total"]
    count, summed, squares = total[total[:, SCATTERED] > 2][:, [SCATTERED, RESIDUAL, SQUARE]].T
    own, weight = (squares - summed**2 / count) / (count - 1), count / (count + 5)
    between = (weight @ ((summed / count) ** 2 - own / count) + 3 * usual.bias_variance) / (weight.sum() + 3)
    relative = own / (np.mean(own) + 1e-9) if len(own) else own
    unevenness = weight @ (relative**2 * (count - 1) / (count + 1) - 1) + 3 * 2 / usual.steadiness
    steadiness = 2 + 2 / np.clip(unevenness / (weight.sum() + 3), 0.02, 1)
    between = float(np.clip(between, 0.005, 0.9))
    timed = profiles[profiles["ordered"][:, 0] > 1][: c.MOST_OBSERVERS]
    verdicts = summands(timed, ways)

    def evidence(hazard: float) -> float:
        odds = log_sum(_changes(timed, verdicts, Variety(hazard, between)))
        return float(
            np.sum(odds - np.log1p(hazard * timed["ordered"][:, 0])) - np.log(hazard / usual.hazard) ** 2
        )

    return Variety(max(c.HAZARDS, key=evidence), between, float(steadiness))


def _changes(profiles: Profiles, verdicts: Floats, variety: Variety) -> Floats:
    """(observers, recent + 1): the log odds that they changed just before each verdict, or, last, never.

    On each side of a change, errors are Poisson at a Gamma rate, and residuals share a Gaussian bias.
    """
    pick = np.zeros((verdicts.shape[2], 4))
    pick[1 : EXPECTED + IMPRECISE, 0] = 1
    pick[[EXPECTED, SCATTERED, RESIDUAL], [1, 2, 3]] = 1
    since = (verdicts @ pick).cumsum(1)
    total = since[:, -1:] + np.maximum(profiles["older"] @ pick, [0, 0, 0, -np.inf])[:, None]
    since = np.concatenate([since, total], axis=1)
    errors, expected, count, residual = np.array([since, total - since]).transpose(3, 0, 1, 2)
    shape, pooling = c.RATE_SHAPE + errors, 1 + count * variety.bias_variance
    fit = gammaln(shape) - shape * np.log(c.RATE_SHAPE + expected)
    fit = (fit + (residual**2 * variety.bias_variance / pooling - np.log(pooling)) / 2).sum(0)
    odds = fit - fit[:, -1:]
    odds[:, :-1] += np.where(
        np.arange(c.RECENT_VERDICTS) < profiles["ordered"], np.log(variety.hazard), -np.inf
    )
    return odds


def _least_tilt(counts: Floats, unverified: Floats, mix: Floats) -> Floats:
    """(observers, ways): the least by which a habit of their own raises each way's log odds.

    The regression knows only how far the observers so far have differed. So weigh a second account:
    this one errs at any rate at all. Unverified readings count as right, as verdicts favour errors.
    """
    errors, readings = counts[:, 1:], counts.sum(1, keepdims=True) + unverified
    due, shape = np.maximum(readings * mix[1:], 1e-9), c.RATE_SHAPE
    as_others = gammaln(shape + errors) - gammaln(shape) - gammaln(1 + errors)
    as_others -= shape * np.log1p(due / shape) + errors * np.log1p(shape / due)
    repeats = np.maximum(errors - 1, 0)  # one slip, however odd, is no habit
    rate = expit(np.log(c.OWN_HABIT / (1 + readings)) - as_others) * repeats / (readings + 1)
    odds = rate / (1 - rate.sum(1, keepdims=True)) * (mix[0] / mix[1:])
    return np.log(np.hstack([np.ones_like(readings), odds + 1e-20]))


def _noise(total: Floats, variety: Variety) -> Floats:
    """(observers, 2): bias and spread, in sds of the noise."""
    count, summed, squares = np.maximum(total[:, SCATTERED], 0), total[:, RESIDUAL], total[:, SQUARE]
    some = np.maximum(count, 1)
    own = variety.steadiness * (1 - variety.bias_variance) + np.maximum(squares - summed**2 / some, 0)
    own /= variety.steadiness + some - 1
    doubt = 1 / (1 / variety.bias_variance + count / own)
    return np.array([doubt * summed / own, np.sqrt(own + doubt)]).T
