"""How round a number is."""

import numpy as np

from app.inference.common import Floats, Ints

# Roundest first. Two places along is a power of ten.
STEPS = np.array([digit * 10.0**power for power in range(3, -5, -1) for digit in (5, 1)])
CLASSES = len(STEPS) + 1  # the last is for finer numbers


def roundness(value: Floats) -> Ints:
    """The place in STEPS of the largest step that divides each value."""
    multiple = value[:, None] / STEPS
    divides = np.ones((len(value), CLASSES), bool)
    divides[:, :-1] = np.abs(multiple - multiple.round()) <= 1e-11 * np.abs(multiple)
    return divides.argmax(1)


def resolution(value: Floats) -> float:
    """The step to which most of these values are written."""
    written = roundness(value[value != 0])
    if not len(written):
        return 1.0
    place = min(int(np.quantile(written, 0.7)), len(STEPS) - 1)
    return float(STEPS[place])


def log_popularity(value: Floats) -> Floats:
    """For each class, the chance of one number of that class, where values have a density of 1."""
    share = np.bincount(roundness(value[value != 0]), minlength=CLASSES) + 0.5
    steps = np.append(STEPS, STEPS[-1] / 10)
    numbers = np.diff(1 / steps, prepend=0)  # in a unit of length
    return np.log(share / share.sum() / numbers)
