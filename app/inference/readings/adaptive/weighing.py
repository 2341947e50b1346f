"""Bayes' rule: each way's likelihood times the local prior."""

import math
from dataclasses import dataclass

import numpy as np

from app.inference.common import Bools, Floats, Ints
from app.inference.readings.adaptive import constants as c
from app.inference.readings.adaptive.faults import Faults
from app.inference.readings.adaptive.prior import Prior
from app.inference.readings.adaptive.ways import (
    CAREFUL,
    FALSE_ZERO,
    NEAR,
    SEVERAL_DAYS,
    STUCK,
    WILD,
    WRONG_DAY,
    Ways,
)
from app.inference.readings.mixture import NEVER, Mixture, Scale

_TINY = 1e-200
_BELL = 1.2  # in its sds: the one Gaussian that stands for the prior's bell
_FAR = 0.01  # of a wild reading's true value lies anywhere, so that an event can overrule the prior
_CUTS = np.array([-8, -3, -1.5, -0.5, 0.5, 1.5, 3, 8])  # in the prior's sds
_LADDER = np.array([0, 0.001, 0.01, 0.05, 0.2, 0.5, 1])  # of the way from a bound to the range's end


@dataclass(frozen=True)
class Weighed:
    posterior: Mixture  # its kinds are ways, and each way's mass is its density
    density: Floats  # (readings, ways): p(reading | way, context)


def weigh(
    ways: Ways, prior: Prior, value: Floats, likelihood: Mixture, faults: Faults | None, trace: Bools
) -> Weighed:
    scale, size = ways.scale, len(value)
    seeing, blind = np.flatnonzero(ways.slope), np.flatnonzero(ways.slope == 0)
    step = ways.written_step(value)
    mass, mean, variance = np.empty((3, size, len(ways)))
    mass[:, seeing], mean[:, seeing], variance[:, seeing] = _products(ways, prior, likelihood, seeing, step)

    # Every way's density of the reading if the true value were 0. A blind way has the same for any.
    spread = likelihood.variance + scale.speck**2
    gap = likelihood.mean - scale.forward(0.0)
    level = np.exp(likelihood.log_weight - np.minimum(gap * gap / spread, 400) / 2) / np.sqrt(
        2 * math.pi * spread
    )
    level[trace, FALSE_ZERO] = 0  # whoever reports a trace has looked
    if faults:
        level[:, FALSE_ZERO] *= faults.false_zero
        level[:, WILD] += c.COPIED / ways.share[WILD] * faults.copied
        level[:, STUCK], level[:, SEVERAL_DAYS], level[:, WRONG_DAY] = (
            faults.stuck,
            faults.several_days,
            faults.wrong_day,
        )
    mass[:, blind] = level[:, blind] * (1 - prior.zero[:, None])
    mean[:, blind], variance[:, blind] = (x[:, None] for x in bell(prior, scale))
    if faults:
        mass[:, NEAR:] *= faults.unexplained

    at_zero = level * prior.zero[:, None] * ways.at_zero
    at_zero[value == 0, int(not ways.exact) :] = 0  # no mistake led from 0 to 0
    if ways.exact:
        at_zero[:, CAREFUL] = 0
        right = np.where((value == 0) & (prior.zero > 0), prior.zero / step, mass[:, CAREFUL])
        right += ((value > 0) & (value < ways.step)) * c.NEARLY_ZERO * prior.zero / ways.step
        if trace.any():
            right[trace] = prior[trace].density(c.TRACE * step[trace], step[trace])
        mass[:, CAREFUL] = np.maximum(right, faults.repeat if faults else 0) * ~scale.outside(value)

    kinds = np.arange(len(ways))
    posterior = Mixture.of(0.0, mean, variance, kinds)
    inside = np.maximum(posterior.log_mass(scale), -30)
    posterior.log_weight[:] = np.where(mass > _TINY, np.log(mass + _TINY) - inside, NEVER)
    posterior.log_weight[:, WILD] += math.log1p(-_FAR)
    far = np.log(mass[:, WILD:] * (_FAR / scale.span) + _TINY)
    posterior = posterior.plus(Mixture.flat(scale, far, len(ways) + WILD))
    if (prior.zero > 0).any():
        log_weight = np.where(at_zero > _TINY, np.log(at_zero + _TINY), NEVER)
        posterior = posterior.plus(Mixture.of(log_weight, scale.forward(0.0), 0.0, kinds))
    return Weighed(posterior, mass + at_zero + _TINY)


def weigh_bounds(ways: Ways, prior: Prior, value: Floats, side: Ints, trusted: Bools) -> Weighed:
    """A right bound leaves the prior beyond it, here in slices. A false one is wild, and says nothing."""
    axis, scale, is_top = prior.axis, ways.scale, side[:, None] > 0
    place, end = axis.forward(value)[:, None], axis.forward(np.where(is_top, axis.maximum, axis.minimum))
    cuts = np.hstack([prior.mean[:, None] + prior.sd[:, None] * _CUTS, place + (end - place) * _LADDER])
    cuts = np.sort(cuts.clip(np.minimum(place, end), np.maximum(place, end)))
    below = prior.below(cuts)
    below[side < 0, 0], below[side > 0, -1] = 0, 1  # what the Gaussians put beyond the range is at its end
    mass = np.column_stack([np.diff(below) * (1 - prior.zero[:, None]), prior.zero * (side < 0)])
    mass = np.maximum(mass, _TINY)
    mass *= np.maximum(c.TAKEN_ON_TRUST * trusted[:, None] / mass.sum(1, keepdims=True), 1)
    edges, zero = scale.forward(axis.back(cuts)), np.zeros(len(value))
    middle = np.column_stack([(edges[:, 1:] + edges[:, :-1]) / 2, zero + scale.forward(0.0)])
    variance = np.column_stack([np.diff(edges) ** 2 / 16, zero])
    right = Mixture.of(np.log(mass / ways.step), middle, variance)
    wrong = as_mixture(prior, scale)
    wrong.log_weight += math.log(c.FALSE_BOUND / ways.step)
    wrong.kind[:] = len(ways) + WILD
    density = np.full((len(value), len(ways)), _TINY)
    density[:, CAREFUL], density[:, WILD] = mass.sum(1) / ways.step, c.FALSE_BOUND / ways.step
    return Weighed(right.plus(wrong), density)


def as_mixture(prior: Prior, scale: Scale) -> Mixture:
    """The prior on the answer's scale, with each Gaussian matched one sd on either side."""
    low, mean, high = (scale.forward(prior.axis.back(prior.means + sds * prior.sds)) for sds in (-1, 0, 1))
    mixture = Mixture.of(0.0, mean, ((high - low) / 2) ** 2 + (scale.grain / 4) ** 2)
    share = prior.weights * (1 - prior.zero[:, None])
    mixture.log_weight[:] = np.log(share + _TINY) - np.maximum(mixture.log_mass(scale), -30)
    zero = Mixture.of(np.log(prior.zero[:, None] + _TINY), scale.forward(0.0), 0.0)
    return mixture.plus(zero).plus(Mixture.flat(scale, math.log(prior.anywhere / scale.span)))


def bell(prior: Prior, scale: Scale) -> tuple[Floats, Floats]:
    """The mean and variance on the answer's scale of what the prior says, 0 aside."""
    low, high = (scale.forward(end) for end in prior.between(_BELL))
    return scale.forward(prior.axis.back(prior.mean)), ((high - low) / 2) ** 2 + (scale.grain / 4) ** 2


def _products(
    ways: Ways, prior: Prior, likelihood: Mixture, which: Ints, step: Floats
) -> tuple[Floats, Floats, Floats]:
    """Mass, mean and variance. Likelihoods go to the prior's axis and back by the delta method."""
    scale, axis = ways.scale, prior.axis
    own = likelihood[np.arange(len(likelihood))[:, None], which]

    def stretch(value: Floats, sd: Floats) -> Floats:
        """Of the axis against the scale. Half an sd up, since it may be infinite at 0."""
        per_step = 1 + value if scale.log else 1
        return axis.slope(value + sd * per_step / 2) * per_step

    value, sd = scale.back(scale.clip(own.mean)), np.sqrt(own.variance)
    place, slope = axis.forward(value), stretch(value, sd)
    variance = own.variance * slope**2
    if ways.exact:
        variance[:, CAREFUL] = (step * slope[:, CAREFUL]) ** 2 / 12
    mass, shift, narrowing = prior.given(place, variance)
    value, sd = axis.back(place + shift), sd * np.sqrt(narrowing)
    mean = np.where(sd > 0, scale.forward(value), own.mean)
    return mass * slope * np.exp(own.log_mass(scale)), mean, (sd * slope / stretch(value, sd)) ** 2
