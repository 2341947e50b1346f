"""What the models of readings and of species have in common."""

from collections.abc import Callable
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

EARTH_KILOMETRES = 6371.0
SECOND_LOOK = 0.5  # what an observer's own correction is worth, in verdicts; a confirmation is worth less

# Told the share of the work that is done, from 0 to 1, and the step in a few words.
Progress = Callable[[float, str], None]


def no_progress(done: float, step: str) -> None:
    """For callers that show none."""


class CannotFit(ValueError):
    """The data cannot support this fit. The message says why, in words for the user."""


class Verdict(IntEnum):
    """`cannot_tell` trains nothing, so it reaches a model as NONE."""

    NONE = 0
    CORRECT = 1
    CORRECTED = 2
    REJECTED = 3


# From a verdict as it is stored to its number in a model's arrays.
VERDICT_CODES = {None: 0, "cannot_tell": 0} | {verdict.name.lower(): verdict.value for verdict in Verdict}


def positions(latitude: Floats, longitude: Floats) -> Floats:
    """(points, 3) in kilometres, so that straight distances hold at the poles and across the date line."""
    north, east = np.radians(latitude), np.radians(longitude)
    ring = np.cos(north)
    return EARTH_KILOMETRES * np.column_stack([ring * np.cos(east), ring * np.sin(east), np.sin(north)])
