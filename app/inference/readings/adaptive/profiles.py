"""An observer's profile: their recent verdicts one by one, and sums over the rest."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.inference.common import Bools, Floats, Ints
from app.inference.readings.adaptive.constants import RECENT_VERDICTS

Profiles = NDArray[Any]  # with the fields of `layout`

# A verdict's outcome is its way, or one of two more that the tolerance makes.
IMPRECISE, EXCUSED = -2, -1  # careful but beyond the tolerance; a near miss within it
# Verdicts are summed as: a count of each outcome, then these.
EXPECTED, SCATTERED, RESIDUAL, SQUARE = -4, -3, -2, -1
_OF_VERDICT = {"rank": "<f4", "expected": "<f4", "residual": "<f4", "outcome": "<i1", "roundness": "<i1"}


@cache
def layout(ways: int, communities: int) -> np.dtype[Any]:
    """Outside this package a profile is a row of doubles. None of these fields can make one a NaN."""
    doubles = {
        "older": ways + 6,  # the sum of the verdicts that are not kept one by one
        "ordered": 1,  # how many of the recent ones are known to be in order of time
        "unverified": ways,  # each way's chance from the value alone, summed over readings with no verdict
        "background": communities,  # the log odds of each community, from characteristics
        # Worked out from the rest, once and not at each score: see habits.py.
        "total": ways + 6,
        "noise": 2,
        "least_tilt": ways,
    }
    fields = [(name, "<f8", (size,)) for name, size in doubles.items()]
    # Newest first. An outcome is stored plus 1, so that 0 is no verdict.
    fields += [(name, kind, (RECENT_VERDICTS,)) for name, kind in {"relevance": "<f4", **_OF_VERDICT}.items()]
    return np.dtype(fields, align=True)


@dataclass(frozen=True)
class Entries:
    """Readings as a profile keeps them. For one with no verdict, `outcome` is -1."""

    rank: Floats  # of the value among the program's, from 0 to 1
    roundness: Ints
    chances: Floats  # (readings, ways), from the value alone
    outcome: Ints
    residual: Floats  # in sds of the noise, where the way is the scattered one; else 0

    def stored(self) -> dict[str, Any]:
        columns = self.rank, 1 - self.chances[:, 0], self.residual, self.outcome + 1, self.roundness
        return {name: x.astype(kind) for (name, kind), x in zip(_OF_VERDICT.items(), columns, strict=True)}


def summands(verdicts: Profiles | dict[str, Any], ways: int) -> Floats:
    """Verdicts, with one more axis along which they can be summed."""
    result = np.eye(ways + 3, ways + 6, -1).take(verdicts["outcome"], axis=0)
    residual = verdicts["residual"]
    result[..., EXPECTED], result[..., SCATTERED] = verdicts["expected"], residual != 0
    result[..., RESIDUAL], result[..., SQUARE] = residual, residual**2
    return result


def enter(profiles: Profiles, observer: Ints, entries: Entries, ordered: Bools) -> None:
    """Fill blank profiles from readings, oldest first."""
    verified, stored = entries.outcome >= 0, entries.stored()

    def summed(who: Ints, columns: Floats) -> Floats:
        return np.array([np.bincount(who, column, len(profiles)) for column in columns.T], float).T

    profiles["unverified"] = summed(observer[~verified], entries.chances[~verified])
    # A right reading that was bound to be right, such as a dry day's, is the first to lose its place.
    rows, dull = np.flatnonzero(verified), (entries.outcome == 0) & (stored["expected"] < 0.005) & ~ordered
    rows = rows[np.lexsort((-rows, dull[rows], ~ordered[rows], observer[rows]))]
    who = observer[rows]
    age = np.arange(len(rows)) - np.searchsorted(who, who)
    kept = age < RECENT_VERDICTS
    for name, column in stored.items():
        profiles[name][who[kept], age[kept]] = column[rows[kept]]
    profiles["ordered"][:, 0] = np.bincount(who[kept & ordered[rows]], minlength=len(profiles))
    older = {name: column[rows[~kept]] for name, column in stored.items()}
    profiles["older"] = summed(who[~kept], summands(older, entries.chances.shape[1]))


def strike(profiles: Profiles, entries: Entries) -> None:
    """Take each of `entries` out of its profile. One with no verdict goes if a stand-in for it is there."""
    stored, verified = entries.stored(), entries.outcome >= 0
    match = (np.abs(profiles["rank"] - stored["rank"][:, None]) < 1e-6) & (profiles["outcome"] > 0)
    alike = np.abs(profiles["residual"] - stored["residual"][:, None]) < 1e-6
    match &= alike & (profiles["outcome"] == stored["outcome"][:, None]) | ~verified[:, None]
    at = np.where(match.any(1), match.argmax(1), RECENT_VERDICTS)[:, None]
    for name in _OF_VERDICT:
        moved = np.zeros_like(profiles[name])
        moved[:, :-1] = profiles[name][:, 1:]
        profiles[name] = np.where(np.arange(RECENT_VERDICTS) < at, profiles[name], moved)
    profiles["ordered"] -= at < profiles["ordered"]
    older = ~match.any(1) & verified & (profiles["older"][np.arange(len(profiles)), entries.outcome] > 0.5)
    profiles["older"][older] -= summands(stored, entries.chances.shape[1])[older]
