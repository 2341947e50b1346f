"""The bias and scatter of a reading with no particular mistake, as curves in the true value."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import legvander

from app.inference.common import Floats, Ints

KNOTS = 15


@dataclass(frozen=True)
class Noise:
    """On the model's scale. The curves are straight between the knots and level beyond them."""

    knots: Floats
    bias: Floats
    sd: Floats
    stretch: Floats  # how fast the expected reading rises with the true value
    shared: float  # the share of the variance that all the readers of an event have in common

    @classmethod
    def level(cls, sd: float) -> "Noise":
        return cls(np.zeros(1), np.zeros(1), np.array([sd]), np.ones(1), 0.0)

    def unbiased(self, reading: Floats) -> Floats:
        """The true value at which this reading is the expected one."""
        return reading - np.interp(reading, self.knots + self.bias, self.bias)

    def sd_at(self, true: Floats) -> Floats:
        return np.interp(true, self.knots, self.sd)


def fit_noise(
    reading: Floats, true: Floats, weight: Floats, event: Ints, last: Noise, least: Floats, biased: bool
) -> Noise:
    """One step from `last` towards the best curves. No sd is below `least`, which is for each row.

    The log of the sd is a cubic, and the bias a quadratic number of sds, each shrunk towards a constant.
    """
    knots = np.unique(np.quantile(true, np.linspace(0, 1, KNOTS)))
    if len(knots) < 3:
        knots = np.array([true.min() - least.max(), true.max() + least.max()])
    # Half by rank and half by size, so that the curves can bend where the values are, and in their tail.
    place = np.linspace(0, 1, len(knots)) + (knots - knots[0]) / (knots[-1] - knots[0]) - 1
    at_knots, basis = legvander(place, 3), legvander(np.interp(true, knots, place), 3)

    sd = last.sd_at(true)
    off = (reading - true - np.interp(true, last.knots, last.bias)) / sd
    size = np.bincount(event, weight) + 1e-9
    pairs = np.bincount(event, weight * off) ** 2 - np.bincount(event, (weight * off) ** 2)
    shared = float(np.clip(pairs.sum() / (np.sum(size**2) - np.sum(weight**2) + 20), 0, 0.5))

    squares = off**2 + (least / sd) ** 2 / 2
    usual = np.log(sd) + np.minimum(squares - 1, 4) / 2  # Fisher scoring's working response
    centre = (weight @ usual + np.log(last.sd).mean()) / (weight.sum() + 1)
    log_sd = centre + at_knots @ _ridge(basis, usual - centre, 2 * weight, np.array([1, 4, 16, 32]))
    sds = np.maximum(np.exp(log_sd), least.min())

    independent = weight / (1 + shared * np.maximum(size[event] - 1, 0))
    in_sds = (reading - true) / np.interp(true, knots, sds)
    bias = (biased * sds) * (
        at_knots[:, :3] @ _ridge(basis[:, :3], in_sds, independent, np.array([4, 8, 16]))
    )
    # A larger true value must give a larger reading, or the reading could not be turned back.
    rises = np.maximum(np.diff(knots + bias), 0.3 * np.diff(knots))
    bias = bias[0] + np.append(0, np.cumsum(rises - np.diff(knots)))
    return Noise(knots, bias, sds, 1 + np.gradient(bias, knots), shared)


def _ridge(basis: Floats, response: Floats, weight: Floats, penalty: Floats) -> Floats:
    weighted = basis.T * weight
    return np.linalg.solve(weighted @ basis + np.diag(penalty), weighted @ response).astype(float)
