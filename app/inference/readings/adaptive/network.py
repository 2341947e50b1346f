"""The half of the model that needs no verdicts: the sites, the local prior, and the ways of erring."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.inference.common import Floats, Ints
from app.inference.readings.adaptive import weighing
from app.inference.readings.adaptive.clues import gather
from app.inference.readings.adaptive.constants import BLOCK, DAY, OWN
from app.inference.readings.adaptive.faults import Faults, faults
from app.inference.readings.adaptive.pool import Pool
from app.inference.readings.adaptive.prior import Predictor, Prior
from app.inference.readings.adaptive.sites import Sites
from app.inference.readings.adaptive.surroundings import Around
from app.inference.readings.adaptive.ways import Ways
from app.inference.readings.adaptive.weighing import Weighed
from app.inference.readings.data import Qualifier, Readings
from app.inference.readings.mixture import Mixture


def blocks(rows: Ints) -> list[Ints]:
    """At least one, so that no rows give empty results of the right shape."""
    return [rows[start : start + BLOCK] for start in range(0, max(len(rows), 1), BLOCK)]


@dataclass(frozen=True)
class Seen:
    """What their surroundings say of some rows of a pool."""

    rows: Ints
    around: Around
    usual: Floats
    spread: Floats
    own_share: Floats  # (rows,): how much the site's other readings counted
    share: Floats  # (rows, others): how much each other site did
    prior: Prior
    faults: Faults
    days: Floats  # since the site's last reading, if it has one


@dataclass(frozen=True)
class Network:
    sites: Sites
    predictor: Predictor
    ways: Ways

    def pool(self, readings: Readings) -> Pool:
        return Pool(readings, self.sites, self.ways)

    def see(self, pool: Pool, rows: Ints, around: Around | None = None) -> Seen:
        around = around or pool.surroundings.around(rows)
        runs = pool.runs(rows, around.own)
        clues = gather(pool, rows, around, runs)
        pooled = self.predictor.pooled(clues, self.sites)
        prior = self.predictor.prior(clues, self.sites, pooled)
        found = faults(pool, rows, around, runs, clues, prior, self.predictor)
        last, time = around.own[:, OWN - 1], pool.readings.time
        days = np.where(last >= 0, np.floor((time[rows] - time[last]) / DAY + 0.25), np.nan)
        days[days < 1.5 * self.sites.cadence / DAY] = 1  # no longer than usual
        own, others = pooled.share[:, : clues.of_own.shape[1]], pooled.share[:, clues.of_own.shape[1] :]
        return Seen(rows, around, clues.usual, clues.spread, own.sum(1), others, prior, found, days)

    def weigh(self, pool: Pool, seen: Seen, likelihood: Mixture | None = None) -> Weighed:
        """`likelihood` is by default that of an observer with the usual noise."""
        value, trace = pool.readings.value[seen.rows], pool.readings.qualifier[seen.rows] == Qualifier.TRACE
        trace &= value == 0
        likelihood = likelihood or self.ways.likelihood(value)
        weighed = weighing.weigh(self.ways, seen.prior, value, likelihood, seen.faults, trace)
        rows = np.flatnonzero(pool.readings.qualifier[seen.rows] >= Qualifier.AT_LEAST)
        if not len(rows):
            return weighed
        side = pool.readings[seen.rows[rows]].side
        trusted = (self.sites.totals & (side > 0)) | pool.is_new[seen.rows[rows]]
        trusted |= np.isnan(pool.readings.time[seen.rows[rows]])
        bounds = weighing.weigh_bounds(self.ways, seen.prior[rows], value[rows], side, trusted)
        weighed.density[rows] = bounds.density
        return Weighed(weighed.posterior.replacing(rows, bounds.posterior), weighed.density)

    def densities(self, pool: Pool, seen: Seen) -> Floats:
        """(rows, ways): p(reading | way, context), with what its digits say."""
        value = pool.readings.value[seen.rows]
        return self.weigh(pool, seen).density * np.exp(self.ways.log_shares(value)) / self.ways.share

    def anywhere(self, size: int) -> Prior:
        """The prior of readings with no site, time or context."""
        return self._anywhere[np.zeros(size, np.int64)]

    @cached_property
    def _anywhere(self) -> Prior:
        return self.see(self.pool(Readings.of([-1], [0])), np.zeros(1, np.int64)).prior

    def log_odds_alone(self, value: Floats) -> Floats:
        """(values, ways): log P(way, reading), from the value and nothing else."""
        likelihood, trace = self.ways.likelihood(value), np.zeros(len(value), bool)
        weighed = weighing.weigh(self.ways, self.anywhere(len(value)), value, likelihood, None, trace)
        return np.log(weighed.density) + self.ways.log_shares(value)
