"""What each reading around a reading says, and the features that decide how much it counts."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from app.inference.common import Bools, Floats, Ints
from app.inference.readings.adaptive import constants as c
from app.inference.readings.adaptive.pool import Pool, Runs
from app.inference.readings.adaptive.surroundings import Around

# The features of a log weight, with their coefficients before any data.
OF_OWN = {
    "base": 0.0,
    "log gap": -1.0,
    "same time": 0.0,
    "log turn": -0.5,  # how many of the site's readings lie between
    "isolation": -1.0,  # how far it is from every other clue, and from the usual
    "log others": 0.0,  # how many other sites have a say
}
OF_OTHERS = {
    "base": 2.0,
    "log distance": -1.0,
    "no distance": -2.0,
    "link": 1.0,
    "gap": -0.5,
    "isolation": -1.0,
    "dissent": -0.4,
    "log others": -0.3,
}
_SIDES = np.delete(np.arange(2 * c.OWN + 1), c.OWN)


@dataclass(frozen=True)
class Clues:
    """The clues lie along the last axis, the site's own first."""

    usual: Floats  # (rows,): m, on the axis
    spread: Floats  # (rows,): s
    site: Ints  # (rows,): its row of the sites' table
    residual: Floats  # u: each clue against its own site's usual value, in its spreads
    zero: Bools
    trust: Floats  # its chance of being right, judged alone; 0 where there is no clue
    burst: Floats  # (rows,): the highest residual that two other sites reached, trusted or not; at least 0
    step: Floats  # (rows,): the mean residual of the site's last two readings
    steady: Floats  # (rows,): how far those agree and are trusted, from 0 to 1
    season: Floats  # (rows, 2): the cosine and sine of the time of year, where there is a year to learn from
    of_own: Floats  # (rows, the site's own, features)
    of_others: Floats  # (rows, other sites', features)

    def __getitem__(self, rows: Ints) -> "Clues":
        return Clues(*(column[rows] for column in vars(self).values()))


def gather(pool: Pool, rows: Ints, around: Around, runs: Runs) -> Clues:
    readings, sites = pool.readings, pool.sites
    # Yesterday's rain says little of today's, and a run of mistakes would say too much.
    sides = _SIDES[:0] if sites.totals else _SIDES
    found, own, event = (
        np.hstack([around.own[:, sides], around.others]),
        len(sides),
        readings.event[rows, None],
    )
    present = (found >= 0) & ((readings.event[found] != event) | (event < 0)) & pool.usable[found]
    # A reading that was entered twice must not vouch for itself.
    twin = (readings.time[found] == readings.time[rows, None]) & (
        pool.value[found] == readings.value[rows, None]
    )
    present[:, :own] &= ~twin[:, :own] | pool.verified[found[:, :own]]
    trust = np.zeros(found.shape)
    if present.any():
        distinct, back = np.unique(found[present], return_inverse=True)
        trust[present] = pool.trust(distinct)[back]
    if own and runs.repeats.any():
        natural, stuck = sites.table.repeats[pool.site[rows], None] * runs.chance, c.FAULT_SHARE * c.STUCK_RUN
        trust[:, :own] *= (
            1 - (runs.repeats * stuck / (natural + stuck))[:, sides] * ~pool.verified[found[:, :own]]
        )

    left = pool.left(found)
    usual, spread, width = pool.usual[rows], pool.spread[rows], pool.wide[found]
    if sites.between and pool.is_new[rows].any():  # its own readings give its level
        doubt = pool.is_new[rows] / (1 / sites.between**2 + trust[:, :own].sum(1) / spread**2)
        level = doubt * (trust * left)[:, :own].sum(1) / spread**2
        usual, spread = usual + level, np.sqrt(spread**2 + doubt)
        left[:, :own] -= level[:, None]
    width[:, :own] = spread[:, None]
    residual, burst = np.where(trust > 0, left / width, 0), _burst((present * left / width)[:, own:])

    gap = np.where(present, np.abs(readings.time[found] - readings.time[rows, None]), 0)
    isolation = _isolation(residual, trust) * ~pool.verified[found]
    others = np.log1p(trust[:, own:].sum(1, keepdims=True))
    of_own, of_others = (
        np.empty((len(rows), own, len(OF_OWN))),
        np.empty((*around.others.shape, len(OF_OTHERS))),
    )
    step = steady = np.zeros(len(rows))
    if own:
        older, last = residual[:, c.OWN - 2], residual[:, c.OWN - 1]
        step = (older + last) / 2
        steady = trust[:, c.OWN - 2] * trust[:, c.OWN - 1] * np.exp(-(((older - last) / c.OUTLYING) ** 2) / 4)
        features = {
            "base": 1,
            "log gap": np.log1p(gap[:, :own] / sites.cadence),
            "same time": gap[:, :own] < sites.cadence / 20,
            "log turn": np.log(np.abs(sides - c.OWN)),
            "isolation": isolation[:, :own],
            "log others": others,
        }
        _fill(of_own, OF_OWN, features)
    if around.others.size:
        km = np.where(present[:, own:], pool.kilometres(rows, around.others), 0)
        features = {
            "base": 1,
            "log distance": np.log1p(np.fmax(km, 0) / c.CLOSE),
            "no distance": np.isnan(km),
            "link": -np.log1p(-(np.minimum(around.correlation, 0.99) ** 2)),
            "gap": np.sqrt(gap[:, own:] / sites.window),
            "isolation": isolation[:, own:],
            "dissent": _dissent(residual[:, own:], trust[:, own:]),
            "log others": others,
        }
        _fill(of_others, OF_OTHERS, features)
    angle = readings.time[rows, None] * (2 * np.pi / c.YEAR) - [0, np.pi / 2]
    season, zero = np.where(np.isnan(angle), 0, np.cos(angle)) * sites.seasonal, pool.value[found] == 0
    return Clues(
        usual, spread, pool.site[rows], residual, zero, trust, burst, step, steady, season, of_own, of_others
    )


def instead(pool: Pool, clues: Clues, others: Ints, value: Floats) -> Clues:
    """The clues of totals, had the other sites read these values, which are NaN where unknown."""
    trust, of_others = clues.trust * ~np.isnan(value), clues.of_others.copy()
    residual = np.where(
        trust > 0, (pool.sites.axis.forward(value) - pool.usual[others]) / pool.wide[others], 0
    )
    _fill(
        of_others, OF_OTHERS, {"isolation": _isolation(residual, trust), "dissent": _dissent(residual, trust)}
    )
    return replace(
        clues, residual=residual, zero=value == 0, trust=trust, burst=_burst(residual), of_others=of_others
    )


def _isolation(residual: Floats, trust: Floats) -> Floats:
    """One odd clue is probably a mistake. Two that agree are probably news."""
    apart = np.abs(residual[:, :, None] - np.where(trust > 0.5, residual, 0)[:, None])
    apart.reshape(len(apart), residual.shape[1] ** 2)[:, :: residual.shape[1] + 1] = np.abs(residual)
    return np.log1p(apart.min(2, initial=np.inf) ** 2)


def _burst(residual: Floats) -> Floats:
    return (
        np.maximum(np.sort(residual, axis=1)[:, -2], 0) if residual.shape[1] > 1 else np.zeros(len(residual))
    )


def _dissent(residual: Floats, trust: Floats) -> Floats:
    """How far each is from the rest's mean, against their own scatter, which few of them cannot show."""
    count = trust.sum(1, keepdims=True) - trust + 1e-3
    mean = (np.vecdot(trust, residual)[:, None] - trust * residual) / count
    variance = (np.vecdot(trust, residual**2)[:, None] - trust * residual**2) / count - mean**2
    return np.log1p((residual - mean) ** 2 / (np.maximum(variance, 0) + c.CALM + 1 / count**2))


def _fill(features: Floats, names: dict[str, float], columns: dict[str, Any]) -> None:
    for name, column in columns.items():
        features[..., list(names).index(name)] = column
