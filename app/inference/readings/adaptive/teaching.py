"""What to tell an observer."""

from typing import Any

import numpy as np

from app.inference.common import Floats, Ints
from app.inference.readings.adaptive.records import EXPECTED, Profiles
from app.inference.readings.adaptive.ways import CAREFUL, Ways
from app.inference.readings.communities import TOO_EARLY, Communities, advise, named
from app.inference.readings.lines import Line, Lines
from app.inference.readings.reasons import amount

IMPRECISE = Line(
    "imprecise",
    "further from the true value than the tolerance allows",
    "Please take a little more time over each reading: some of yours were further off than we can use.",
    1.0,
    0.0,
    0.0,
)
_NO_HABIT = "Thank you for your readings. Those checked so far show no habit to change."
_COMMUNITY_WORTH = 5.0  # in verdicts, against an observer's own
_CLEAR_BIAS = 0.7  # in sds of the noise


def tally(profiles: Profiles, mix: Floats, type_of_outcome: Ints) -> Floats:
    """(observers, error types): their verdicts, in the proportions of all their readings.

    Reviewers mostly see flagged readings, so the verdicts alone would make everyone look careless.
    """
    total, unverified, ways = np.maximum(profiles["total"], 0), profiles["unverified"].astype(float), len(mix)
    due = total[:, [EXPECTED]] * mix / (1 - mix[CAREFUL])
    guessed = np.zeros((len(profiles), ways + 2))
    guessed[:, :ways] = unverified * (1 + total[:, :ways]) / (1 + due)
    # Whether a careful reading is within the tolerance is much the same, verified or not.
    guessed[:, ways] = unverified[:, CAREFUL] * total[:, ways] / (total[:, ways] + total[:, CAREFUL] + 1)
    guessed[:, CAREFUL] = unverified[:, CAREFUL] - guessed[:, ways]
    guessed *= unverified.sum(1, keepdims=True) / (guessed.sum(1, keepdims=True) + 1e-300)
    shown = total[:, :EXPECTED].astype(float)
    both = shown + guessed
    return _by_type(both, type_of_outcome) * (shown.sum(1) / (both.sum(1) + 1e-300))[:, None]


def _by_type(outcomes: Floats, type_of_outcome: Ints) -> Floats:
    return outcomes @ np.eye(type_of_outcome.max() + 1)[type_of_outcome]


def lessons(
    profiles: Profiles, ways: Ways, lines: Lines, communities: Communities, type_of_outcome: Ints, unit: str
) -> list[dict[str, Any]]:
    """The API's description of each observer."""
    shown = _by_type(profiles["total"][:, :EXPECTED], type_of_outcome)
    rates = tally(profiles, ways.share, type_of_outcome)
    rates += _COMMUNITY_WORTH * profiles["community"] @ communities.rates
    rates /= rates.sum(1, keepdims=True)
    result = []
    for membership, own, seen, noise in zip(
        profiles["community"], rates, shown, profiles["noise"], strict=True
    ):
        bias = _bias_in_words(ways, float(noise[0]), unit) if seen.sum() > 4.5 else ""
        habits, message = _lesson(lines, own, seen, bias)
        community, types = named(communities.names, membership), named(lines.names, own)
        result.append({"community": community, "error_types": types, "habits": habits, "message": message})
    return result


def _lesson(lines: Lines, rates: Floats, shown: Floats, bias: str) -> tuple[list[str], str]:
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


def _bias_in_words(ways: Ways, bias: float, unit: str) -> str:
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
