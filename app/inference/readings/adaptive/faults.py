"""The mistakes that only a site's series shows: a stuck value, several days in one, and a wrong day."""

from dataclasses import dataclass

import numpy as np

from app.inference.common import Floats, Ints
from app.inference.readings.adaptive import constants as c
from app.inference.readings.adaptive.clues import Clues, Pool, Runs
from app.inference.readings.adaptive.prior import Predictor, Prior
from app.inference.readings.adaptive.sites import Sites
from app.inference.readings.adaptive.surroundings import Around
from app.inference.readings.adaptive.ways import FALSE_ZERO

_DAYS = np.arange(-c.OWN, 2)  # from a week ago to tomorrow
_TODAY = c.OWN


@dataclass(frozen=True)
class Faults:
    """For each reading, its density under each."""

    repeat: Floats  # the least density of a right reading, where it equals the one before
    matters: Floats  # the factor on a false zero's
    stuck: Floats
    several_days: Floats
    wrong_day: Floats


def faults(
    pool: Pool,
    rows: Ints,
    around: Around,
    runs: Runs,
    clues: Clues,
    prior: Prior,
    predictor: Predictor,
) -> Faults:
    step, repeats = pool.ways.written_step(pool.readings.value[rows]), runs.repeats[:, c.OWN]
    totals = pool.sites.totals
    repeat = repeats * pool.trust(around.own[:, c.OWN - 1]) * c.NATURAL_REPEAT * pool.sites.table.repeats[clues.site] / step
    stuck = repeats * c.STUCK_RUN / (runs.chance[:, c.OWN] * step)
    several_days, wrong_day = np.zeros((2, len(rows)))
    if totals and (around.others >= 0).any():
        several_days, wrong_day = _of_days(pool, rows, around, clues, prior, predictor)
    return Faults(
        repeat,
        matters(pool.sites, prior.axis.back(prior.mean)) if totals else np.ones(len(rows)),
        stuck,
        several_days,
        wrong_day,
    )


def matters(sites: Sites, amount: Floats) -> Floats:
    """A fault that moves less than a usual day's amount is seldom one: rain falls while gauges are read."""
    usual = sites.axis.back(np.array(sites.level + sites.table.spread[-1] / 2))
    return amount**2 / (amount**2 + usual**2 + 1e-99)


def _of_days(
    pool: Pool, rows: Ints, around: Around, clues: Clues, today: Prior, predictor: Predictor
) -> tuple[Floats, Floats]:
    """Each account is judged by the same prior, with the other sites' values of other days put in."""
    readings, sites, ways = pool.readings, pool.sites, pool.ways
    time, value = readings.time[rows], readings.value[rows]
    found = pool.surroundings.at(
        np.where(around.others >= 0, readings.site[around.others], -1)[:, :, None],
        time[:, None, None] + sites.cadence * _DAYS,
    )
    theirs = np.where((found >= 0) & pool.usable[found], pool.value[found], np.nan)  # (rows, others, days)
    day = np.where(
        around.own >= 0, np.rint((readings.time[around.own] - time[:, None]) / sites.cadence), np.nan
    )
    on_day = day[:, :, None] == _DAYS
    read = on_day.any(1)
    own = (on_day * np.where(pool.usable[around.own], pool.value[around.own], 0)[:, :, None]).sum(
        1
    )  # (rows, days)

    def prior(values: Floats) -> tuple[Prior, Floats]:
        other = pool.instead(clues, around.others, values)
        return predictor.prior(other, sites), np.sign(other.trust.sum(1))

    def density(of: Prior, reading: Floats) -> Floats:
        return of.density(reading, ways.written_step(reading))

    def however(of: Prior, reading: Floats) -> Floats:
        """Its density, whether it is right or wrong."""
        false_zero = (reading == 0) * ways.share[FALSE_ZERO] / ways.written_step(reading)
        return density(of, reading) + false_zero + (1 - ways.share[0]) * ways.wild_density(reading)

    # The silent days are those since the site's last reading above 0.
    silent = np.logical_and.accumulate(own[:, _TODAY - 1 :: -1] == 0, axis=1)[:, ::-1]
    silent &= (around.own[:, [c.OWN - 1]] >= 0) & (value[:, None] > 0)
    missed, earlier = ~read[:, _TODAY - 1], theirs[:, :, :_TODAY]
    earlier = np.where(np.isnan(earlier[:, :, -1]), np.nan, (np.nan_to_num(earlier) * silent[:, None]).sum(2))
    (before, told), (total, _) = prior(earlier), prior(earlier + theirs[:, :, _TODAY])
    silence = np.where(missed, sites.gaps, however(before, 0 * value) * ways.written_step(0 * value))
    several_days = (
        silent[:, -1]
        * told
        * (1 - before.zero)
        * matters(pool.sites, sites.axis.back(before.mean))
        * density(total, value)
        / (2 * silence)
    )

    wrong_day = np.zeros(len(rows))
    for beside in (_TODAY - 1, _TODAY + 1):
        (then, told), other = prior(theirs[:, :, beside]), own[:, beside]
        swapped = density(today, other) / however(then, other) + c.LONE_WRONG_DAY
        swapped = np.where(read[:, beside], swapped * (other != value), c.LONE_WRONG_DAY)
        wrong_day += (
            told
            * density(then, value)
            * swapped
            * matters(pool.sites, np.where(read[:, beside], other, sites.axis.back(today.mean)) - value)
            / 2
        )
    return several_days, wrong_day * (readings.qualifier[rows] == 0)
