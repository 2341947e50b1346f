"""Observers' own corrections and confirmations, each as part of a verdict."""

from dataclasses import replace

import numpy as np

from app.inference.common import SECOND_LOOK, Floats, Verdict
from app.inference.readings.data import Readings


def corrections(readings: Readings) -> Readings:
    """What was first said of those that their observers corrected, as if a reviewer had corrected it."""
    some = readings[~np.isnan(readings.first_value) & (readings.verdict != Verdict.REJECTED)]
    truth = np.where(np.isnan(some.true_value), some.value, some.true_value)
    return replace(
        some, value=some.first_value, true_value=truth, verdict=np.full(len(some), Verdict.CORRECTED)
    )


def as_verdicts(readings: Readings) -> list[tuple[Readings, Floats]]:
    """The corrections, and the confirmations that no verdict has replaced, with what each is worth."""
    mended, sure = (
        corrections(readings),
        readings[(readings.confirmed > 0) & (readings.verdict == Verdict.NONE)],
    )
    sure = replace(sure, true_value=sure.value, verdict=np.full(len(sure), Verdict.CORRECT))
    both = [(mended, np.full(len(mended), SECOND_LOOK)), (sure, SECOND_LOOK * sure.confirmed)]
    return [(some, worth) for some, worth in both if len(some)]
