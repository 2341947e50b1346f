"""Learns how far to believe neighbours and outside estimates."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import minimize

from app.inference.common import Bools, Floats, Ints, Verdict
from app.inference.readings import neighbours
from app.inference.readings.context import NEAR, Trust, outside_factor
from app.inference.readings.data import Reach, Readings
from app.inference.readings.mixture import Mixture, Scale, log_sum
from app.inference.readings.neighbours import FLAT, SHIFTS, WIDTHS

_FEWEST = 100  # rows with neighbours, below which the defaults stand
_SAMPLE = 6000
_STIFFNESS = 2.0
_LATEST = 40_000  # rows searched for neighbours
_KILOMETRES = (2.0, 5.0, 15.0, 40.0, 100.0, 300.0)
_HOURS = (1.0, 6.0, 18.0, 72.0, 336.0)
_OUTSIDE: dict[str, Any] = {
    "outside_stretch": (0.5, 0.7, 1.0, 1.5, 2.0, 3.0, 5.0, 10.0, 30.0),
    "outside_shoulder": (0.02, 0.05, 0.15, 0.4),
    "outside_doubt": (0.02, 0.05, 0.15, 0.4, 0.9),
}


def fit_trust(readings: Readings, scale: Scale, prior: Mixture, random: np.random.Generator) -> Trust:
    """The trust under which context best predicts true values, starting from `prior`.

    Where no true value is known the reading stands in. A sample of all rows is free of the reviewers'
    selection, and its mistakes only make the trust more cautious.
    """
    trust, (place, usable) = (
        fit_outside(readings, scale, lambda _: prior, random),
        _stand_ins(readings, scale),
    )
    placed = np.flatnonzero(np.isfinite(readings.latitude + readings.longitude + readings.time))
    placed = placed[np.argsort(readings.time[placed], kind="stable")[-_LATEST:]]
    rows = random.permutation(np.flatnonzero(usable[placed]))[:_SAMPLE]
    if len(rows) < _FEWEST:
        return trust
    # Most neighbours are unverified when a reading is scored, so they are here too.
    pool = replace(readings[placed], true_value=np.full(len(placed), np.nan), verdict=np.zeros_like(placed))
    return _fit_neighbours(trust, pool, rows, place[placed], scale)


def _gain(factor: Mixture, place: Floats, prior: Mixture, scale: Scale) -> float:
    """The log of how much likelier the factor makes these true values than the prior alone does."""
    at_truth = factor.log_weight - 0.5 * (
        (place[:, None] - factor.mean) ** 2 / factor.variance + np.log(2 * np.pi * factor.variance)
    )
    expected = log_sum(factor.times(prior, scale).log_mass(scale)) - log_sum(prior.log_mass(scale))
    return float((log_sum(at_truth) - expected).sum())


def _stand_ins(readings: Readings, scale: Scale) -> tuple[Floats, Bools]:
    """The true values or else the readings, on the axis, and which of them will do."""
    truth = np.where(np.isnan(readings.true_value), readings.value, readings.true_value)
    usable = ~scale.outside(truth) & (readings.verdict != Verdict.REJECTED) & ~(readings.days > 1)
    return scale.forward(truth), usable & (readings.side == 0)


def fit_outside(
    readings: Readings, scale: Scale, priors: Callable[[Ints], Mixture], random: np.random.Generator
) -> Trust:
    """How far to believe outside estimates, by what they add to the priors of their rows.

    So one that only repeats what a prior knows is stretched until it does not count twice.
    """
    place, usable = _stand_ins(readings, scale)
    rows = random.permutation(np.flatnonzero(usable & np.isfinite(readings.prior_mean + readings.prior_sd)))
    if len(rows) < 30:
        return Trust()
    rows = rows[: _SAMPLE // 3]
    readings, place, prior = readings[rows], place[rows], priors(rows)

    def merit(trust: Trust) -> float:
        factor = outside_factor(readings.prior_mean, readings.prior_sd, trust, scale)
        return _gain(factor, place, prior, scale) - 2 * np.log(trust.outside_stretch) ** 2

    best = Trust()
    for name, choices in 2 * list(_OUTSIDE.items()):
        best = max((replace(best, **{name: choice}) for choice in choices), key=merit)
    return best


def _fit_neighbours(trust: Trust, pool: Readings, rows: Ints, place: Floats, scale: Scale) -> Trust:
    reach = _choose_reach(pool, rows[: _SAMPLE // 3], place, scale)
    nearby = neighbours.find(pool, rows, reach, scale)
    if nearby is None or len(nearby.rows) < _FEWEST:
        return trust
    truth = place[nearby.rows]
    data = *neighbours.clues(nearby, scale), nearby.voices, truth, histogram(truth), scale
    start = neighbours.CAUTIOUS.ravel()
    best = minimize(neighbour_loss, start, data, "L-BFGS-B", jac=True, options={"maxiter": 80, "ftol": 1e-6})
    return replace(trust, reach=reach, strength=tuple(best.x.round(4).tolist()))


def neighbour_loss(
    strength: Floats,
    features: Floats,
    places: Floats,
    voices: Floats,
    truth: Floats,
    usual: Floats,
    scale: Scale,
) -> tuple[float, Floats]:
    """Minus the log of the likelihood at each true value over its mean at the usual ones, and the gradient.

    A penalty holds the strengths near the cautious ones, and so chooses for us how far the data move them.
    """
    outputs = features @ strength.reshape(neighbours.CAUTIOUS.shape)
    centre, sd, height, flat = neighbours.shapes(outputs, places, voices, scale)
    loss, slopes = 0.0, np.zeros_like(outputs)
    for sign, (share, mean, variance) in (
        (-1, (1.0, truth[None, :, None], 0.0)),
        (1, usual[:, :, None, None]),
    ):
        narrowing = sd**2 / (sd**2 + variance)  # (values, rows, bumps), as is all below
        z = (mean - centre) / sd
        pull = z * narrowing
        part = share * height * np.sqrt(narrowing) * np.exp(-0.5 * np.minimum(z * pull, 200))
        by_bump = part.sum(0)
        total = (by_bump.sum(1) + flat)[:, None]
        loss += sign * np.log(total).sum()
        by_shift = (part * pull).sum(0)
        by_width = (part * (pull * pull + 1 - narrowing)).sum(0) + by_shift * outputs[:, SHIFTS]
        by_height = by_bump - height * by_bump.sum(1, keepdims=True)
        by_flat = np.exp(np.minimum(outputs[:, FLAT], 10)) * (outputs[:, FLAT] < 10)
        by_width *= (outputs[:, WIDTHS] > -9) & (outputs[:, WIDTHS] < 3)
        slopes += sign * np.column_stack([by_width, by_shift, by_height, by_flat]) / total
    moved = strength - neighbours.CAUTIOUS.ravel()
    return float(loss + _STIFFNESS * moved @ moved / 2) / len(truth), (
        (features.T @ slopes).ravel() + _STIFFNESS * moved
    ) / len(truth)


def histogram(truth: Floats) -> Floats:
    """(3, bins): the share, mean and variance of each bin of the true values. A common value has its own."""
    values, counts = np.unique(truth, return_counts=True)
    common = values[counts > 0.1 * len(truth)]
    levels = np.r_[np.arange(1, 8) / 8, 0.94, 0.98]
    rest = truth[~np.isin(truth, common)]
    which = np.searchsorted(np.quantile(rest, levels), rest) if len(rest) else rest
    # Bins overlap a little, so that together they make a smooth density.
    bins = [
        (np.sum(which == i), rest[which == i].mean(), 2 * rest[which == i].var()) for i in np.unique(which)
    ]
    bins += [(np.sum(truth == value), value, 0.0) for value in common]
    return np.array(bins).T / [[len(truth)], [1], [1]]


def _choose_reach(pool: Readings, rows: Ints, place: Floats, scale: Scale) -> Reach:
    """The reach whose neighbours best tell how a true value ranks among all: distance and time in turn."""
    ordered = np.sort(place[rows])

    def rank(values: Floats) -> Floats:
        return (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")) / 2

    def miss(reach: Reach) -> float:
        guess = np.full(len(pool), len(rows) / 2)
        if nearby := neighbours.find(pool, rows, reach, scale):
            guess[nearby.rows] = rank(nearby.bands[:, 0])
        # A wider reach costs time with every reading, so each doubling must gain 2%.
        return (
            float(((guess[rows] - rank(place[rows])) ** 2).mean())
            * (reach.kilometres * reach.seconds) ** 0.03
        )

    reach = NEAR
    for _ in range(2):
        reach = min([reach, *(replace(reach, kilometres=far) for far in _KILOMETRES)], key=miss)
        reach = min([reach, *(replace(reach, seconds=3600 * hours) for hours in _HOURS)], key=miss)
    return reach
