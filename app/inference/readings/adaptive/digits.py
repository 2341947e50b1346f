"""How round a number is."""

import numpy as np

from app.inference.common import Floats, Ints

PER_DECADE = 3
STEPS = np.array([digit * 10.0**power for power in range(3, -5, -1) for digit in (5, 2, 1)])  # roundest first
CLASSES = len(STEPS) + 1  # the last is for finer numbers
# How many numbers of each class lie in a unit of length.
NUMBERS = np.append(np.tile([0.5, 0.8, 0.4], len(STEPS) // PER_DECADE) / STEPS, 9 / STEPS[-1])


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
    return float(STEPS[min(int(np.quantile(written, 0.8)), len(STEPS) - 1)])


def class_shares(value: Floats) -> Floats:
    counts = np.bincount(roundness(value), minlength=CLASSES) + 0.3
    return counts / counts.sum()
