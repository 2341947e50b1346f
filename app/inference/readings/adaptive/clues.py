"""What each reading around a reading says, and the features that decide how much it counts."""

from dataclasses import dataclass, replace

import numpy as np

from app.inference.common import Bools, Floats, Ints, Verdict, positions
from app.inference.readings.adaptive import constants as c
from app.inference.readings.adaptive.sites import Sites
from app.inference.readings.adaptive.sites_fit import student
from app.inference.readings.adaptive.surroundings import Around, Surroundings
from app.inference.readings.adaptive.ways import LINES, Ways
from app.inference.readings.data import Qualifier, Readings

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
_LOG_TURN = np.log(np.abs(_SIDES - c.OWN))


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
    season: Floats  # (rows, 2): the cosine and sine of the time of year, where there is a year to learn from
    of_own: Floats  # (rows, 2 OWN, features)
    of_others: Floats  # (rows, OTHERS, features)

    def __getitem__(self, rows: Ints) -> "Clues":
        return Clues(*(column[rows] for column in vars(self).values()))


@dataclass(frozen=True)
class Runs:
    """Of equal values, along each reading's `Around.own`."""

    repeats: Bools  # whether each equals the one before
    chance: Floats  # that a right reading would be followed by so long a run, given its first repeat


def best_values(readings: Readings, step: float) -> Floats:
    """The true value where it is known, and else the reading. A trace is more than nothing."""
    value = np.where(np.isnan(readings.true_value), readings.value, readings.true_value)
    return np.where((value == 0) & (readings.qualifier == Qualifier.TRACE), c.TRACE * step, value)


class Pool:
    """Readings as evidence of each other."""

    def __init__(self, readings: Readings, sites: Sites, ways: Ways) -> None:
        self.readings, self.sites, self.ways = readings, sites, ways
        self.surroundings = Surroundings(readings, sites)
        self.site = sites.table.rows(readings.site)
        self.usual, self.spread = sites.usual(self.site, readings.time)
        verified = ~np.isnan(readings.true_value)
        self.value = best_values(readings, ways.step)
        doubtful = (readings.verdict == Verdict.REJECTED) | (readings.qualifier == Qualifier.AT_LEAST)
        self.usable = (verified | ~doubtful) & ~ways.scale.outside(self.value)
        self._verified = verified

    def trust(self, rows: Ints) -> Floats:
        """The chance that no line explains each reading better, given only what its site usually reads."""
        axis, ways = self.sites.axis, self.ways
        lines = np.append(0, np.flatnonzero(ways.slope[LINES]) + 1)
        true = (ways.tamed(self.value[rows])[:, None] - ways.offset[lines]) / ways.slope[lines]
        z = (axis.forward(true) - self.usual[rows, None]) / self._wide(rows)[:, None]
        density = student(z) * axis.slope(true) * (ways.share[lines] / np.abs(ways.slope[lines]))
        density[:, 1:] *= ~ways.scale.outside(true[:, 1:])
        trust = np.maximum(density[:, 0] / (density.sum(1) + 1e-300) - c.LEAST_TRUST, 0) / (1 - c.LEAST_TRUST)
        return self.usable[rows] * np.where(self._verified[rows], 1, trust)

    def _wide(self, rows: Ints) -> Floats:
        """A spread that allows for a new site's unknown level."""
        return np.hypot(
            self.spread[rows], self.sites.between * (self.site[rows] == len(self.sites.table.key))
        )

    def runs(self, rows: Ints, own: Ints) -> Runs:
        value = np.where(own >= 0, self.value[own], np.nan)
        value[:, c.OWN] = self.readings.value[rows]
        event = self.readings.event[own]
        repeats = np.zeros(own.shape, bool)
        repeats[:, 1:] = (
            (value[:, 1:] == value[:, :-1]) & (value[:, 1:] != 0) & (value[:, 1:] != c.TRACE * self.ways.step)
        )
        repeats[:, 1:] &= (event[:, 1:] != event[:, :-1]) | (event[:, 1:] < 0)
        if not repeats.any():
            return Runs(repeats, np.ones(own.shape))
        run = (~repeats).cumsum(1) + np.arange(len(rows))[:, None] * 2 * len(own.T)
        length = np.bincount(run.ravel())[run] - 1
        # Each repeat makes the next likelier, as in a Pólya urn.
        rate, so_far = self.sites.table.repeats[self.site[rows], None], np.arange(len(own.T))
        following = (rate + so_far * self.sites.runs) / (1 + so_far * self.sites.runs)
        following[:, 0] = 1
        return Runs(repeats, np.take_along_axis(following.cumprod(1), np.maximum(length - 1, 0), axis=1))

    def clues(self, rows: Ints, around: Around, runs: Runs) -> Clues:
        readings, sites, own = self.readings, self.sites, len(_SIDES)
        found = np.hstack([around.own[:, _SIDES], around.others])
        event = readings.event[rows, None]
        present = (found >= 0) & ((readings.event[found] != event) | (event < 0))
        distinct, back = np.unique(found, return_inverse=True)
        trust = present * self.trust(distinct)[back]
        natural = sites.table.repeats[self.site[rows], None] * runs.chance
        stuck = runs.repeats * (c.FAULT_SHARE * c.STUCK_RUN / (natural + c.FAULT_SHARE * c.STUCK_RUN))
        trust[:, :own] *= 1 - stuck[:, _SIDES] * ~self._verified[found[:, :own]]

        trust[:, :own] *= not sites.totals  # yesterday's rain says little, and a run of mistakes too much

        left = sites.axis.forward(self.value[found]) - self.usual[found]
        usual, spread, width = self.usual[rows], self.spread[rows], self._wide(found)
        new = self.site[rows] == len(sites.table.key)
        if sites.between and new.any():  # its own readings give its level
            doubt = new / (1 / sites.between**2 + trust[:, :own].sum(1) / spread**2)
            level = doubt * (trust * left)[:, :own].sum(1) / spread**2
            usual, spread = usual + level, np.sqrt(spread**2 + doubt)
            left[:, :own] -= level[:, None]
        width[:, :own] = spread[:, None]
        residual = np.where(trust > 0, left / width, 0)

        burst = _burst(np.where(present & self.usable[found], left / width, 0)[:, own:])
        gap = np.where(present, np.abs(readings.time[found] - readings.time[rows, None]), 0)
        isolation = self._isolation(residual, trust) * ~self._verified[found]
        others = np.log1p(trust[:, own:].sum(1, keepdims=True))
        km = np.where(present[:, own:], self.kilometres(rows, around.others), 0)
        of_own = {
            "base": 1,
            "log gap": np.log1p(gap[:, :own] / sites.cadence),
            "same time": gap[:, :own] < sites.cadence / 20,
            "log turn": _LOG_TURN,
            "isolation": isolation[:, :own],
            "log others": others,
        }
        of_others = {
            "base": 1,
            "log distance": np.log1p(np.fmax(km, 0) / 3),
            "no distance": np.isnan(km),
            "link": -np.log1p(-(np.minimum(around.correlation, 0.99) ** 2)),
            "gap": np.sqrt(gap[:, own:] / sites.window),
            "isolation": isolation[:, own:],
            "dissent": _dissent(residual[:, own:], trust[:, own:]),
            "log others": others,
        }
        features = _stacked(of_own, OF_OWN, (len(rows), own)), _stacked(of_others, OF_OTHERS, km.shape)
        angle = readings.time[rows, None] * (2 * np.pi / c.YEAR) - [0, np.pi / 2]
        season = np.where(np.isnan(angle), 0, np.cos(angle)) * sites.seasonal
        return Clues(
            usual, spread, self.site[rows], residual, self.value[found] == 0, trust, burst, season, *features
        )

    def kilometres(self, rows: Ints, others: Ints) -> Floats:
        both = np.hstack([rows[:, None], others]).ravel()
        place = positions(self.readings.latitude[both], self.readings.longitude[both]).reshape(
            len(rows), others.shape[1] + 1, 3
        )
        return np.sqrt(((place[:, 1:] - place[:, :1]) ** 2).sum(2))

    def instead(self, clues: Clues, others: Ints, value: Floats) -> Clues:
        """The clues if the other sites had read these values, NaN where unknown. A total has no others."""
        own, trust, residual = len(_SIDES), clues.trust.copy(), np.zeros(clues.residual.shape)
        trust[:, :own] = 0
        trust[:, own:] *= ~np.isnan(value)
        left = self.sites.axis.forward(value) - self.usual[others]
        residual[:, own:] = np.where(trust[:, own:] > 0, left / self._wide(others), 0)
        of_others = clues.of_others.copy()
        of_others[:, :, list(OF_OTHERS).index("isolation")] = self._isolation(
            residual[:, own:], trust[:, own:]
        )
        of_others[:, :, list(OF_OTHERS).index("dissent")] = _dissent(residual[:, own:], trust[:, own:])
        zero = np.hstack([clues.zero[:, :own], value == 0])
        return replace(
            clues, residual=residual, zero=zero, trust=trust, burst=_burst(residual), of_others=of_others
        )

    @staticmethod
    def _isolation(residual: Floats, trust: Floats) -> Floats:
        """One odd clue is probably a mistake. Two that agree are probably news."""
        witness = np.where(trust > 0.5, residual, 0)
        apart = np.abs(residual[:, :, None] - witness[:, None])
        apart.reshape(len(apart), residual.shape[1] ** 2)[:, :: residual.shape[1] + 1] = np.abs(residual)
        return np.log1p(apart.min(2) ** 2)


def _burst(residual: Floats) -> Floats:
    return np.maximum(np.sort(residual, axis=1)[:, -2], 0)


def _dissent(residual: Floats, trust: Floats) -> Floats:
    """How far each is from the rest's mean, against their own scatter, which few of them cannot show."""
    count = trust.sum(1, keepdims=True) - trust + 1e-3
    mean = (np.vecdot(trust, residual)[:, None] - trust * residual) / count
    variance = (np.vecdot(trust, residual**2)[:, None] - trust * residual**2) / count - mean**2
    return np.log1p((residual - mean) ** 2 / (np.maximum(variance, 0) + c.CALM + 1 / count**2))


def _stacked(columns: dict, names: dict[str, float], shape: tuple[int, ...]) -> Floats:
    result = np.empty((*shape, len(names)))
    for index, name in enumerate(names):
        result[..., index] = columns[name]
    return result
