"""The mistakes that only a site's series shows: a stuck value, several days in one, and a wrong day."""

from dataclasses import dataclass

import numpy as np

from app.inference.common import Bools, Floats, Ints
from app.inference.readings.adaptive import constants as c
from app.inference.readings.adaptive.clues import Clues, instead
from app.inference.readings.adaptive.pool import Pool, Runs
from app.inference.readings.adaptive.prior import Predictor, Prior
from app.inference.readings.adaptive.sites import Sites
from app.inference.readings.adaptive.surroundings import Around
from app.inference.readings.adaptive.ways import FALSE_ZERO, NEAR, Ways

_DAYS = np.arange(-c.OWN, 2)  # from a week ago to tomorrow
_TODAY = c.OWN
_BESIDE = [_TODAY - 1, _TODAY + 1]


@dataclass(frozen=True)
class Faults:
    """For each reading, its density under each."""

    repeat: Floats  # the least density of a right reading, where it equals the one before or a limit
    false_zero: Floats  # a factor on it
    stuck: Floats
    several_days: Floats
    wrong_day: Floats
    unexplained: Floats  # (readings, 2): factors on the near and wild ways, where the true value is not 0
    copied: Floats  # from another site's line of the same sheet, which is one way to be wild


def faults(
    pool: Pool, rows: Ints, around: Around, runs: Runs, clues: Clues, prior: Prior, predictor: Predictor
) -> Faults:
    sites, repeats = pool.sites, runs.repeats[:, c.OWN]
    repeat, stuck, several_days, wrong_day = np.zeros((4, len(rows)))
    if repeats.any():
        step, trust = pool.ways.written_step(pool.readings.value[rows]), pool.trust(around.own[:, c.OWN - 1])
        repeat = repeats * trust * c.NATURAL_REPEAT * sites.table.repeats[clues.site] / step
        stuck = repeats * c.STUCK_RUN / (runs.chance[:, c.OWN] * step)
    value = pool.readings.value[rows]
    piled = sites.piled(value)
    if piled.any():  # all that lies beyond is written as the limit
        repeat = np.where(piled, prior.beyond(value, piled) / pool.ways.step, repeat)
    if sites.compares_days and around.others.size:
        # The axis ends with the range, so an impossible value would pass for the greatest possible one.
        possible = ~pool.ways.scale.outside(value)
        several_days, wrong_day = (
            x * possible for x in _of_days(pool, rows, around, clues, prior, predictor)
        )
    false_zero = matters(sites, prior.axis.back(prior.mean)) if sites.totals else np.ones(len(rows))
    unexplained = misread(pool.ways, false_zero)
    copied = np.zeros(len(rows)) if sites.totals else _copied(pool, rows, around, clues)
    return Faults(repeat, false_zero, stuck, several_days, wrong_day, unexplained, copied)


def _copied(pool: Pool, rows: Ints, around: Around, clues: Clues) -> Floats:
    value, others = pool.readings.value[rows], around.others
    trust = clues.trust[:, clues.of_own.shape[1] :] * (pool.side[others] == 0)
    trust *= np.abs(pool.readings.time[others] - pool.readings.time[rows, None]) < c.DAY / 2
    same = np.vecdot(trust, pool.value[others] == value[:, None])
    return same / (trust.sum(1) + 1) / pool.ways.written_step(value)


def matters(sites: Sites, amount: Floats) -> Floats:
    """A fault that moves less than a wet day's amount is seldom one: rain falls while gauges are read."""
    usual = sites.axis.back(np.array(sites.level + c.WET_DAY * sites.table.spread[-1]))
    return amount**2 / (amount**2 + usual**2 + 1e-99)


def misread(ways: Ways, full: Floats) -> Floats:
    """The near and wild ways go from their rates at 0 to their whole rates, as `full` goes from 0 to 1."""
    return 1 + (1 - full[:, None]) * (ways.at_zero[NEAR:] - 1)


def _of_days(
    pool: Pool, rows: Ints, around: Around, clues: Clues, today: Prior, predictor: Predictor
) -> tuple[Floats, Floats]:
    """Each account is judged by the same prior, with the other sites' values of other days put in."""
    readings, sites, ways, size = pool.readings, pool.sites, pool.ways, len(rows)
    value, (own, read, theirs) = readings.value[rows], _calendars(pool, rows, around)
    # The silent days are those since the site's last reading above 0.
    silent = np.logical_and.accumulate(own[:, _TODAY - 1 :: -1] == 0, axis=1)[:, ::-1]
    may_be_total = silent[:, -1] & (around.own[:, c.OWN - 1] >= 0) & (value > 0)
    earlier = (np.fmax(theirs[:, :, :_TODAY], 0) * silent[:, None]).sum(2) + 0 * theirs[:, :, _TODAY - 1]
    beside, is_read = own[:, _BESIDE].T, read[:, _BESIDE].T
    may_be_swapped = ~(is_read & (beside == value)) & (readings.qualifier[rows] == 0)

    # Four accounts: of the silent days, of those and today, of the day before, and of the day after.
    values = np.array([earlier, earlier + theirs[:, :, _TODAY], *theirs[:, :, _BESIDE].transpose(2, 0, 1)])
    wanted = np.array([may_be_total, may_be_total, *may_be_swapped]) & ~np.isnan(values).all(2)
    account, row = wanted.nonzero()
    if not len(row):
        return np.zeros(size), np.zeros(size)
    other = instead(pool, clues[row], around.others[row], values[account, row])
    then = predictor.prior(other, sites)
    # What the site itself says of those days: nothing on the silent ones, and its reading on the day beside.
    said = np.vstack([np.zeros((2, size)), beside])[account, row]
    step = ways.written_step(said)
    anyhow = then.density(said, step) + (said == 0) * ways.share[FALSE_ZERO] / step
    anyhow += (1 - ways.share[0]) * ways.wild_density(said)

    silence = np.where(read[row, _TODAY - 1], anyhow * step, sites.gaps)
    unreported = (1 - then.zero) * matters(sites, sites.axis.back(then.mean)) / (2 * silence)
    known = np.vstack([np.zeros((2, size), bool), is_read])[account, row]
    swapped = c.LONE_WRONG_DAY + known * today[row].density(said, step) / anyhow
    moved = matters(sites, np.where(known, said, sites.axis.back(today.mean[row])) - value[row])
    fits = then.density(value[row], ways.written_step(value[row]))
    terms = np.zeros((4, size))
    terms[account, row] = other.trust.any(1) * np.choose(
        account, [unreported, fits, *[fits * swapped * moved / 2] * 2]
    )
    return terms[0] * terms[1], terms[2] + terms[3]


def _calendars(pool: Pool, rows: Ints, around: Around) -> tuple[Floats, Bools, Floats]:
    """By day: the site's totals, whether it reported, and (rows, others, days) the other sites' totals."""
    readings, cadence, time = pool.readings, pool.sites.cadence, pool.readings.time[rows]
    others = np.where(around.others >= 0, readings.site[around.others], -1)
    found = pool.surroundings.at(others[:, :, None], time[:, None, None] + cadence * _DAYS)
    theirs = np.where((found >= 0) & pool.usable[found], pool.value[found], np.nan)
    day = np.rint((readings.time[around.own] - time[:, None]) / cadence)
    on_day = (day[:, :, None] == _DAYS) & ((around.own >= 0) & pool.usable[around.own])[:, :, None]
    own = np.where(on_day, pool.value[around.own][:, :, None], 0).sum(1)
    return own, on_day.any(1), theirs
