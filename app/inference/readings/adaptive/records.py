"""An observer's profile: their latest verdicts one by one, and sums over the rest of their readings."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from app.inference.common import Bools, Floats, Ints
from app.inference.readings.mixture import shares

Profiles = NDArray[Any]  # with the fields of `layout`

WINDOW = 52
# A verdict's outcome is its way, or one of two more that the tolerance makes.
IMPRECISE, EXCUSED = -2, -1  # careful but beyond the tolerance; a near miss within it
# Verdicts are summed as: a count of each outcome, then these.
EXPECTED, SCATTERED, RESIDUAL, SQUARE = -4, -3, -2, -1
_CODES = 16  # more than there are outcomes
_SHAPE = 0.7  # of the Gamma prior of an observer's error rate, in the search for a change


@cache
def layout(ways: int, communities: int) -> np.dtype[Any]:
    sizes = {
        "place": WINDOW,  # newest first
        "code": WINDOW,  # roundness × _CODES + outcome + 1, and 0 for no verdict
        "expected": WINDOW,  # the chance that a newcomer's such reading is an error
        "residual": WINDOW,
        "ordered": 1,  # how many of the window are known to be in order of time
        "older": ways + 6,  # the sum of the verdicts that are not in the window
        "level": 3,  # over all readings: their number, and the sums of their places and squared places
        "looks": ways,  # over all readings: the sum of each way's chance, from the value alone
        "unverified": ways,  # the same, over those with no verdict
        "leaning": ways + 2,  # what characteristics say: see leanings.py
        "community": communities,
    }
    return np.dtype([(name, float, (size,)) for name, size in sizes.items()])


@dataclass(frozen=True)
class Entries:
    """Readings as a profile keeps them. For one with no verdict, `outcome` is -1."""

    place: Floats
    roundness: Ints
    chances: Floats  # (readings, ways), for a newcomer
    outcome: Ints
    residual: Floats  # in sds of the noise, where the way is the scattered one; else 0
    true_place: Floats  # the reading's own where it is unknown

    @property
    def code(self) -> Ints:
        return self.roundness * _CODES + self.outcome + 1

    @property
    def expected(self) -> Floats:
        return 1 - self.chances[:, 0]

    @property
    def level(self) -> Floats:
        return self.true_place[:, None] ** np.arange(3)


def summands(code: Floats | Ints, expected: Floats, residual: Floats, ways: int) -> Floats:
    """Verdicts, with one more axis along which they can be summed."""
    result = np.eye(_CODES, ways + 6, -1).take(code.astype(int) % _CODES, axis=0)
    result[..., EXPECTED], result[..., SCATTERED] = expected, residual != 0
    result[..., RESIDUAL], result[..., SQUARE] = residual, residual**2
    return result


def roundness_in(profiles: Profiles) -> Floats:
    return profiles["code"] // _CODES


def enter(profiles: Profiles, observer: Ints, entries: Entries, ordered: Bools) -> None:
    """Fill blank profiles from readings, oldest first."""
    ways, verified = entries.chances.shape[1], entries.outcome >= 0
    np.add.at(profiles["level"], observer, entries.level)
    np.add.at(profiles["looks"], observer, entries.chances)
    np.add.at(profiles["unverified"], observer[~verified], entries.chances[~verified])

    rows = np.flatnonzero(verified)
    code, expected = entries.code[rows], entries.expected[rows]
    # A right reading that was bound to be right, such as a dry day's, is the first to lose its place.
    dull = (entries.outcome[rows] == 0) & (expected < 0.005) & ~ordered[rows]
    order = np.lexsort((-rows, dull, ~ordered[rows], observer[rows]))
    rows, code, expected = rows[order], code[order], expected[order]
    who, residual = observer[rows], entries.residual[rows]
    age = np.arange(len(rows)) - np.searchsorted(who, who)
    kept = age < WINDOW
    window = {"place": entries.place[rows], "code": code, "expected": expected, "residual": residual}
    for name, column in window.items():
        profiles[name][who[kept], age[kept]] = column[kept]
    profiles["ordered"][:, 0] = np.bincount(who[kept & ordered[rows]], minlength=len(profiles))
    np.add.at(profiles["older"], who[~kept], summands(code[~kept], expected[~kept], residual[~kept], ways))


def strike(profiles: Profiles, rows: Ints, entries: Entries) -> None:
    """Take each of `entries` out of the profile in that one of `rows`."""
    ways = entries.chances.shape[1]
    mine = profiles[rows]
    match = (np.abs(mine["place"] - entries.place[:, None]) < 1e-12) & (mine["code"] == entries.code[:, None])
    match &= np.abs(mine["residual"] - entries.residual[:, None]) < 1e-9
    beyond = ~match.any(1)
    forget(mine, match)
    own = summands(entries.code, entries.expected, entries.residual, ways)
    beyond &= mine["older"][np.arange(len(rows)), entries.outcome] > 0.5
    mine["older"][beyond] -= own[beyond]
    held = match.any(1) | beyond
    mine["level"][held] -= entries.level[held]
    mine["looks"][held] -= entries.chances[held]
    profiles[rows] = mine


def forget(profiles: Profiles, match: Bools) -> None:
    """Drop the newest matching verdict of each window, and close the gap."""
    at = np.where(match.any(1), match.argmax(1), WINDOW)[:, None]
    for name in ("place", "code", "expected", "residual"):
        moved = np.zeros_like(profiles[name])
        moved[:, :-1] = profiles[name][:, 1:]
        profiles[name] = np.where(np.arange(WINDOW) < at, profiles[name], moved)
    profiles["ordered"] -= at < profiles["ordered"]


def changes(profiles: Profiles, verdicts: Floats, hazard: float, bias_variance: float) -> Floats:
    """(observers, WINDOW + 1): the log odds that they changed just before each verdict, or, last, never.

    `verdicts` are the window's summands. On each side of a change, errors are Poisson at a Gamma rate,
    and residuals share a Gaussian bias.
    """
    pick = np.zeros((verdicts.shape[2], 4))
    pick[1 : IMPRECISE - 4, 0] = 1
    pick[[EXPECTED, SCATTERED, RESIDUAL], [1, 2, 3]] = 1
    since = (verdicts @ pick).cumsum(1)
    total = since[:, -1:] + (profiles["older"] @ pick)[:, None]
    since = np.concatenate([since, total], axis=1)
    errors, expected, count, residual = np.array([since, total - since]).transpose(3, 0, 1, 2)
    shape, pooling = _SHAPE + errors, 1 + count * bias_variance
    fit = (
        gammaln(shape)
        - shape * np.log(_SHAPE + expected)
        + (residual**2 * bias_variance / pooling - np.log(pooling)) / 2
    )
    fit = fit[0] + fit[1]
    odds = fit - fit[:, -1:]
    odds[:, :-1] += np.where(np.arange(WINDOW) < profiles["ordered"], np.log(hazard), -np.inf)
    return odds


def relevance(profiles: Profiles, verdicts: Floats, hazard: float, bias_variance: float) -> Floats:
    """(observers, WINDOW + 1): the chance that each verdict, and the older ones, still hold."""
    if not hazard or not profiles["ordered"].any():
        return np.ones((len(profiles), WINDOW + 1))
    return shares(changes(profiles, verdicts, hazard, bias_variance))[:, ::-1].cumsum(1)[:, ::-1]
