"""What the models of readings and of species have in common."""

from collections.abc import Callable
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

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
