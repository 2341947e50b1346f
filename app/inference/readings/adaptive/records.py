"""An observer's profile: their latest verdicts one by one, and sums over the rest of their readings."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.inference.common import Bools, Floats, Ints
from app.inference.readings.adaptive import digits

Profiles = NDArray[Any]  # with the fields of `layout`

WINDOW = 64
# A verdict's outcome is its way, or one of two more that the tolerance makes.
IMPRECISE, EXCUSED = -2, -1  # careful but beyond the tolerance; a near miss within it
# Verdicts are summed as: a count of each outcome, then these.
EXPECTED, SCATTERED, RESIDUAL, SQUARE = -4, -3, -2, -1
CODES = 16  # more than there are outcomes
TRAITS, WAY_TRAITS = 7, 3
_OF_WINDOW = ("place", "code", "expected", "residual")


@cache
def layout(ways: int, communities: int) -> np.dtype[Any]:
    """Outside this package a profile is a row of doubles. None of these fields can make one a NaN."""
    doubles = {
        "older": ways + 6,  # the sum of the verdicts that are not in the window
        "level": 3,  # over all readings: their number, and the sums of their places and squared places
        "leaning": ways + 2,  # what characteristics say: see leanings.py
        "background": communities,  # the log odds of each community, from characteristics
        "community": communities,
    }
    singles = {
        "place": WINDOW,  # newest first
        "expected": WINDOW,  # the chance that a newcomer's such reading is an error
        "residual": WINDOW,
        "ordered": 1,  # how many of the window are known to be in order of time
        "looks": ways,  # over all readings: the sum of each way's chance, from the value alone
        "unverified": ways,  # the same, over those with no verdict
        "written": digits.CLASSES,  # how many of their true values are of each class of roundness
        # Worked out from the above, once and not at each score: see habits.py.
        "relevance": WINDOW,
        "total": ways + 6,
        "noise": 2,
        "usual": 2,
        "traits": TRAITS,
        "way_traits": WAY_TRAITS * ways,
        "least_tilt": ways,
    }
    fields = [(name, "<f8", (size,)) for name, size in doubles.items()]
    fields += [(name, "<f4", (size,)) for name, size in singles.items()]
    # A code is roundness × CODES + outcome + 1, and 0 for no verdict.
    return np.dtype([*fields, ("code", "<i2", (WINDOW,))], align=True)


@dataclass(frozen=True)
class Entries:
    """Readings as a profile keeps them. For one with no verdict, `outcome` is -1."""

    place: Floats
    roundness: Ints
    chances: Floats  # (readings, ways), for a newcomer
    outcome: Ints
    residual: Floats  # in sds of the noise, where the way is the scattered one; else 0
    true_place: Floats  # this and the next are the reading's own where the true value is unknown
    true_roundness: Ints

    def window(self) -> dict[str, Any]:
        code = self.roundness * CODES + self.outcome + 1
        columns = self.place, code, 1 - self.chances[:, 0], self.residual
        return {name: column.astype(np.float32) for name, column in zip(_OF_WINDOW, columns, strict=True)}

    def level(self) -> Floats:
        return self.true_place[:, None] ** np.arange(3)


def summands(verdicts: Profiles | dict[str, Any], ways: int) -> Floats:
    """Verdicts, with one more axis along which they can be summed."""
    result = np.eye(CODES, ways + 6, -1).take(verdicts["code"].astype(int) % CODES, axis=0)
    residual = verdicts["residual"]
    result[..., EXPECTED], result[..., SCATTERED] = verdicts["expected"], residual != 0
    result[..., RESIDUAL], result[..., SQUARE] = residual, residual**2
    return result


def enter(profiles: Profiles, observer: Ints, entries: Entries, ordered: Bools) -> None:
    """Fill blank profiles from readings, oldest first."""
    ways, verified = entries.chances.shape[1], entries.outcome >= 0

    def summed(who: Ints, columns: Floats) -> Floats:
        return np.array([np.bincount(who, column, len(profiles)) for column in columns.T], float).T

    def written(rows: Bools) -> Ints:
        cell = observer[rows] * digits.CLASSES + entries.true_roundness[rows]
        return np.bincount(cell, minlength=profiles["written"].size).reshape(-1, digits.CLASSES)

    profiles["level"], profiles["looks"] = (
        summed(observer, entries.level()),
        summed(observer, entries.chances),
    )
    profiles["unverified"] = summed(observer[~verified], entries.chances[~verified])
    # One unverified reading may be the very one that is being scored, so it takes two to show a habit.
    profiles["written"] = written(verified) + np.maximum(written(~verified) - 1, 0)

    rows, window = np.flatnonzero(verified), entries.window()
    # A right reading that was bound to be right, such as a dry day's, is the first to lose its place.
    dull = (entries.outcome == 0) & (window["expected"] < 0.005) & ~ordered
    rows = rows[np.lexsort((-rows, dull[rows], ~ordered[rows], observer[rows]))]
    who = observer[rows]
    age = np.arange(len(rows)) - np.searchsorted(who, who)
    kept = age < WINDOW
    for name, column in window.items():
        profiles[name][who[kept], age[kept]] = column[rows[kept]]
    profiles["ordered"][:, 0] = np.bincount(who[kept & ordered[rows]], minlength=len(profiles))
    older = {name: column[rows[~kept]] for name, column in window.items()}
    profiles["older"] = summed(who[~kept], summands(older, ways))


def strike(profiles: Profiles, entries: Entries) -> None:
    """Take each of `entries` out of its profile. One too old to be in it changes little or nothing."""
    window, rows = entries.window(), np.arange(len(profiles))
    match = profiles["code"] == window["code"][:, None]
    for name in ("place", "residual"):
        match &= np.abs(profiles[name] - window[name][:, None]) < 1e-6
    forget(profiles, match)
    beyond = ~match.any(1) & (profiles["older"][rows, entries.outcome] > 0.5) & (entries.outcome >= 0)
    profiles["older"][beyond] -= summands(window, entries.chances.shape[1])[beyond]
    held = match.any(1) | beyond
    profiles["level"][held] -= entries.level()[held]
    profiles["looks"][held] -= entries.chances[held]
    profiles["written"][rows[held], entries.true_roundness[held]] -= 1


def forget(profiles: Profiles, match: Bools) -> None:
    """Drop the newest matching verdict of each window, and close the gap."""
    at = np.where(match.any(1), match.argmax(1), WINDOW)[:, None]
    for name in _OF_WINDOW:
        moved = np.zeros_like(profiles[name])
        moved[:, :-1] = profiles[name][:, 1:]
        profiles[name] = np.where(np.arange(WINDOW) < at, profiles[name], moved)
    profiles["ordered"] -= at < profiles["ordered"]
