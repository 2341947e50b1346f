"""What to tell an observer."""

import numpy as np

from app.inference.common import Floats
from app.inference.readings.adaptive.ways import Ways
from app.inference.readings.communities import TOO_EARLY, advise
from app.inference.readings.lines import Line, Lines
from app.inference.readings.reasons import amount

IMPRECISE = Line(
    "imprecise",
    "further from the true value than the tolerance allows",
    "Please take a little more time over each reading: yours are often further off than we can use.",
    1.0,
    0.0,
    0.0,
)
_NO_HABIT = "Thank you for your readings. Those checked so far show no habit to change."
_CLEAR_BIAS = 0.7  # in sds of the noise


def lesson(lines: Lines, rates: Floats, shown: Floats, bias: str) -> tuple[list[str], str]:
    """The habits to fix, worst first, and a message. `shown` counts each type among their recent verdicts.

    Nobody is told of a habit that their own checked readings do not show more than once.
    """
    proven = np.where(shown >= 1.2, rates, 0)
    proven[0] = 1 - proven[1:].sum()
    habits, message = advise(lines, proven)
    if bias and (not habits or habits[0] == IMPRECISE.name):
        return ["bias", *habits], f"Your readings tend to be {bias}. Please allow for that."
    if not habits and shown.sum() < 4.5:
        return [], TOO_EARLY
    return habits, message if habits or rates[0] >= 0.85 else _NO_HABIT


def bias_in_words(ways: Ways, bias: float, unit: str) -> str:
    """An observer's bias at a middling value, everyone's included; nothing unless it is clear."""
    middle = len(ways.noise.knots) // 2
    place, sd = ways.noise.knots[middle], ways.noise.sd[middle]
    shift = ways.noise.bias[middle] + bias * sd
    if ways.exact or abs(shift) < _CLEAR_BIAS * sd:
        return ""
    size = f"{abs(np.expm1(shift)):.0%}" if ways.scale.log and place > 1 else ""
    true, read = ways.scale.back(np.array([place, place + shift]))
    size = size or amount(float(f"{abs(read - true):.2g}"), unit)
    return f"about {size} too {'high' if shift > 0 else 'low'}"
