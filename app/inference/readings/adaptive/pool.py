"""Readings as evidence of each other: what each says, and how far it can be trusted."""

from dataclasses import dataclass

import numpy as np

from app.inference.common import Bools, Floats, Ints, Verdict, positions
from app.inference.readings.adaptive import constants as c
from app.inference.readings.adaptive.sites import Sites
from app.inference.readings.adaptive.sites_fit import student
from app.inference.readings.adaptive.surroundings import Surroundings
from app.inference.readings.adaptive.ways import LINES, Ways
from app.inference.readings.data import Qualifier, Readings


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
        self.is_new = self.site == len(sites.table.key)
        self.wide = np.hypot(self.spread, sites.between * self.is_new)  # allows for a level that is not known
        self.verified = ~np.isnan(readings.true_value)
        self.value = best_values(readings, ways.step)
        self.side = sites.side(readings, self.value)
        self.usable = (self.verified | (readings.verdict != Verdict.REJECTED)) & ~ways.scale.outside(
            self.value
        )

    def left(self, rows: Ints) -> Floats:
        """On the axis: how far each lies from what its site usually reads."""
        wide = self.wide[rows]
        return wide * self.sites.residual(self.value[rows], self.side[rows], self.usual[rows], wide)

    def trust(self, rows: Ints) -> Floats:
        """The chance that no line explains each reading better, given only what its site usually reads."""
        axis, ways = self.sites.axis, self.ways
        lines = np.append(0, np.flatnonzero(ways.slope[LINES]) + 1)
        true = (ways.tamed(self.value[rows])[:, None] - ways.offset[lines]) / ways.slope[lines]
        z = (axis.forward(true) - self.usual[rows, None]) / self.wide[rows, None]
        density = student(z) * axis.slope(true) * (ways.share[lines] / np.abs(ways.slope[lines]))
        density[:, 1:] *= ~ways.scale.outside(true[:, 1:]) & (true[:, 1:] != true[:, :1])
        trust = np.maximum(density[:, 0] / (density.sum(1) + 1e-300) - c.LEAST_TRUST, 0) / (1 - c.LEAST_TRUST)
        return self.usable[rows] * np.where(self.verified[rows] | (self.side[rows] != 0), 1, trust)

    def runs(self, rows: Ints, own: Ints) -> Runs:
        value = np.where(own >= 0, self.value[own], np.nan)
        value[:, c.OWN] = self.readings.value[rows]
        event = self.readings.event[own]
        repeats = np.zeros(own.shape, bool)
        repeats[:, 1:] = (value[:, 1:] == value[:, :-1]) & (value[:, 1:] != 0)
        repeats[:, 1:] &= (event[:, 1:] != event[:, :-1]) | (event[:, 1:] < 0)
        # A bound or a trace repeats by nature.
        measured = (self.side[own] == 0) & (self.readings.qualifier[own] == Qualifier.NONE)
        repeats[:, 1:] &= measured[:, 1:] & measured[:, :-1]
        if not repeats.any():
            return Runs(repeats, np.ones(own.shape))
        run = (~repeats).cumsum(1) + np.arange(len(rows))[:, None] * 2 * len(own.T)
        # Replicates may well agree, so a run counts only if it goes on to another time.
        later = repeats[:, 1:] & (np.diff(self.readings.time[own]) != 0)
        repeats &= np.isin(run, run[:, 1:][later])
        length = np.bincount(run.ravel(), repeats.ravel()).astype(np.int64)[run]
        # Each repeat makes the next likelier, as in a Pólya urn.
        rate, so_far = self.sites.table.repeats[self.site[rows], None], np.arange(len(own.T))
        following = (rate + so_far * self.sites.runs) / (1 + so_far * self.sites.runs)
        following[:, 0] = 1
        return Runs(repeats, np.take_along_axis(following.cumprod(1), np.maximum(length - 1, 0), axis=1))

    def kilometres(self, rows: Ints, others: Ints) -> Floats:
        both = np.hstack([rows[:, None], others]).ravel()
        place = positions(self.readings.latitude[both], self.readings.longitude[both]).reshape(
            len(rows), others.shape[1] + 1, 3
        )
        return np.sqrt(((place[:, 1:] - place[:, :1]) ** 2).sum(2))
