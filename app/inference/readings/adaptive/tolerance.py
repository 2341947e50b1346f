"""Divides a posterior into what is within the tolerance and what is beyond it."""

import numpy as np
from scipy.special import ndtr

from app.inference.common import Ints
from app.inference.readings.adaptive.ways import Ways
from app.inference.readings.data import Readings
from app.inference.readings.mixture import Mixture


def divided(
    mixture: Mixture, readings: Readings, tolerance: tuple[float, float], ways: Ways, beyond: Ints
) -> Mixture:
    """Each component twice: as `none`, with its mass within the tolerance, and as the type `beyond[way]`.

    The two keep the component's shape, so the mixture as a whole is unchanged.
    """
    scale, value = ways.scale, readings.value[:, None]
    outside = scale.outside(value)
    value = np.where(outside, 0, value)
    absolute, relative = tolerance
    nearer, further = value / (1 + relative), value / max(1 - relative, 1e-9)
    slack = absolute + 1e-9 * np.abs(value)
    ends = (
        np.minimum(value - slack, np.minimum(nearer, further)),
        np.maximum(value + slack, np.maximum(nearer, further)),
    )
    if step := ways.true_step:  # each possible true value stands for half a step on either side
        ends = (np.ceil(ends[0] / step - 1e-6) - 0.5) * step, (np.floor(ends[1] / step + 1e-6) + 0.5) * step
    low = np.maximum(scale.forward(ends[0]) - 10 * scale.speck, scale.edges[0])
    high = np.minimum(scale.forward(ends[1]) + 10 * scale.speck, scale.edges[1])
    sd = np.sqrt(mixture.variance) + scale.speck
    start, to_low, to_high, end = (
        ndtr((x - mixture.mean) / sd) for x in (scale.edges[0], low, high, scale.edges[1])
    )
    within = np.minimum(np.maximum(to_high - to_low, 0) / (end - start + 1e-300), 1)
    # A bound is right however far beyond it the true value lies.
    within = np.where(readings.side[:, None] != 0, mixture.kind == 0, within)
    within = np.where(outside, 0, within)
    right = Mixture.of(mixture.log_weight + np.log(within + 1e-300), mixture.mean, mixture.variance)
    wrong = mixture.log_weight + np.log(1 - within + 1e-300)
    return right.plus(Mixture(wrong, mixture.mean, mixture.variance, beyond[mixture.kind]))
