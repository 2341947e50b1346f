"""Readings that only bound the true value: below a limit of detection, or beyond the top of a scale.

A side is -1 for "at most", 1 for "at least", and 0 for a measured value.
"""

import math

from scipy.special import erfcx

from app.inference.common import Floats, Ints


def moments(z: Floats, side: Ints) -> tuple[Floats, Floats]:
    """The mean and mean square of a standard normal that lies on this side of z, or at z."""
    mean, square, rows = z.copy(), z * z, side != 0
    if rows.any():
        mean[rows] = side[rows] * math.sqrt(2 / math.pi) / erfcx(side[rows] * z[rows] / math.sqrt(2))
        square[rows] = 1 + z[rows] * mean[rows]
    return mean, square
