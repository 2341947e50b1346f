"""A mixture of straight lines through the wrong readings, by variational Bayes."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import digamma, entr, gammaln

from app.inference.common import Floats, Ints
from app.inference.readings.community_fit import Levels, evidence, expected_log
from app.inference.readings.mixture import shares

# A line's prior is a row: the slope's mean and variance, the offset's, and the precision's shape and rate.
UNKNOWN = (0.9, 50, 4.2, 50, 0.5, 0.01)
UNIT = (0.1, 0.5, 0.02, 0.5, 0.75, 0.25)
MENISCUS = (1.002, 2, 2.3, 0.2, 1.5, 0.05)
SLOPE_OUTLIER = (7, 70, 3, 30, 15, 10)
VAGUE = (1, 100, 0, 100, 0.5, 0.01)


@dataclass
class Pairs:
    """Verified readings. The wrong ones with a true value are listed, and the rest are counted."""

    observer: Ints
    value: Floats
    truth: Floats
    # The variance of rounding. No line is sharper, or whole-number misses of 4 and of 5 would each make one.
    rounding: Floats
    right: Floats  # by observer
    rejected: Floats  # by observer
    log_wild: float  # the log density of an unknown error that follows no line


@dataclass
class Regression:
    """The posterior of the error types other than `none`. The first line is `unknown`."""

    prior: Floats  # (lines, 6)
    mean: Floats  # (lines, 2): slope and offset
    covariance: Floats  # (lines, 2, 2)
    shape: Floats
    rate: Floats
    counts: Floats  # (observers, 1 + lines): readings of each type, `none` first
    bound: float = -math.inf

    @classmethod
    def empty(cls, pairs: Pairs) -> "Regression":
        nothing = np.empty(0)
        return cls(
            np.empty((0, 6)), np.empty((0, 2)), np.empty((0, 2, 2)), nothing, nothing, pairs.right[:, None]
        )

    def distinct(self, truths: Floats) -> bool:
        """Whether no two lines in use, `unknown` aside, run within each other's noise at all these values."""
        used = 1 + np.flatnonzero(self.counts[:, 2:].sum(0) > 1)
        height, sd = self.mean[used] @ [truths, np.ones_like(truths)], np.sqrt(self.rate / self.shape)[used]
        apart = np.abs(height[:, None] - height).max(2) > 2.5 * (sd[:, None] + sd)
        return bool((apart | np.eye(len(used), dtype=bool)).all())

    def extended(self, prior: Floats, slope: float, offset: float, sd: float) -> "Regression":
        """With one more line, which starts here."""
        return Regression(
            np.vstack([self.prior, prior]),
            np.vstack([self.mean, (slope, offset)]),
            np.concatenate([self.covariance, np.zeros((1, 2, 2))]),
            np.append(self.shape, 10.0),
            np.append(self.rate, 10.0 * sd * sd),
            np.column_stack([self.counts, 0.02 * self.counts.sum(1)]),
        )


def refine(fit: Regression, pairs: Pairs, membership: Floats, levels: Levels, steps: int = 60) -> Regression:
    """Update types and lines in turn until the bound stops rising. Communities stay as given."""
    for _ in range(steps):
        before, fit = fit.bound, update(fit, pairs, membership, levels)
        if abs(fit.bound - before) < 0.01:
            break
    return fit


def update(fit: Regression, pairs: Pairs, membership: Floats, levels: Levels) -> Regression:
    log_rates = (membership @ expected_log(1 + membership.T @ fit.counts))[pairs.observer, 1:]
    squares = _expected_squares(fit.mean, fit.covariance, pairs)
    on_lines = log_rates + _expected_log_density(fit.shape, fit.rate, squares)
    both = shares(np.column_stack([on_lines, log_rates[:, 0] + pairs.log_wild]))
    weight, wild = both[:, :-1], both[:, -1]

    mean, covariance = _fit_lines(fit.prior, weight * (fit.shape / fit.rate), pairs)
    squares = _expected_squares(mean, covariance, pairs)
    shape = fit.prior[:, 4] + weight.sum(0) / 2
    rate = fit.prior[:, 5] + np.maximum((weight * squares).sum(0), pairs.rounding @ weight) / 2

    observers = len(pairs.right)
    by_type = [np.bincount(pairs.observer, column, observers) for column in weight.T]
    by_type[0] = by_type[0] + np.bincount(pairs.observer, wild, observers) + pairs.rejected
    counts = np.column_stack([pairs.right, *by_type])
    result = Regression(fit.prior, mean, covariance, shape, rate, counts)
    fitted = (weight * _expected_log_density(shape, rate, squares)).sum() + wild.sum() * pairs.log_wild
    result.bound = float(
        fitted + entr(both).sum() - _divergence(result) + evidence(membership, counts, levels)
    )
    return result


def _fit_lines(prior: Floats, precision: Floats, pairs: Pairs) -> tuple[Floats, Floats]:
    """Weighted least squares with a Gaussian prior, for every line at once."""
    t, x = pairs.truth, pairs.value
    tt, t1, ones, xt, x1 = np.array([t * t, t, np.ones_like(t), x * t, x]) @ precision
    information = np.array([[tt + 1 / prior[:, 1], t1], [t1, ones + 1 / prior[:, 3]]]).transpose(2, 0, 1)
    pull = np.column_stack([xt + prior[:, 0] / prior[:, 1], x1 + prior[:, 2] / prior[:, 3]])
    covariance = np.linalg.inv(information)
    return (covariance @ pull[:, :, None])[:, :, 0], covariance


def _expected_squares(mean: Floats, covariance: Floats, pairs: Pairs) -> Floats:
    t = pairs.truth[:, None]
    doubt = (covariance[:, 0, 0] * t + 2 * covariance[:, 0, 1]) * t + covariance[:, 1, 1]
    return (pairs.value[:, None] - mean[:, 0] * t - mean[:, 1]) ** 2 + doubt


def _expected_log_density(shape: Floats, rate: Floats, squares: Floats) -> Floats:
    return 0.5 * (digamma(shape) - np.log(2 * math.pi * rate)) - (0.5 * shape / rate) * squares


def _divergence(fit: Regression) -> float:
    """Kullback-Leibler, from the posterior of the lines and precisions to their prior."""
    centre, variance, shape, rate = (
        fit.prior[:, [0, 2]],
        fit.prior[:, [1, 3]],
        fit.prior[:, 4],
        fit.prior[:, 5],
    )
    spread = np.diagonal(fit.covariance, axis1=1, axis2=2) + (fit.mean - centre) ** 2
    gaussian = (spread / variance + np.log(variance) - 1).sum() - np.linalg.slogdet(fit.covariance)[1].sum()
    gamma = (fit.shape - shape) * digamma(fit.shape) - gammaln(fit.shape) + gammaln(shape)
    gamma += shape * np.log(fit.rate / rate) + fit.shape * (rate / fit.rate - 1)
    return float(gaussian / 2 + gamma.sum())
