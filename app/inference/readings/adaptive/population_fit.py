"""Learns the scale, the ways and the prior, from all readings and whatever verdicts there are."""

from dataclasses import replace

import numpy as np

from app.inference.common import Bools, Floats, Verdict
from app.inference.readings.adaptive import digits
from app.inference.readings.adaptive.consensus import voices, with_consensus
from app.inference.readings.adaptive.discovery import (
    Candidate,
    Pairs,
    discover,
    log_likelihood,
    plain_ways,
    refine,
    without_line,
)
from app.inference.readings.adaptive.population import Population
from app.inference.readings.adaptive.prior import fit_prior
from app.inference.readings.adaptive.ways import CAREFUL, LINES, NEAR, Ways, same
from app.inference.readings.data import Qualifier, Quantity, Readings
from app.inference.readings.lines import choose_tolerance
from app.inference.readings.mixture import Scale, shares

_MOST_PAIRS, _MOST_VALUES = 6000, 8000
_STARTER_WORTH = 30  # in verdicts
_ENOUGH_VERDICTS = 200  # to do without the consensus of events
_SELDOM_EXACT = 0.3


def stand_ins(quantity: Quantity, readings: Readings, rng: np.random.Generator) -> Readings | None:
    """The readings with their events' consensus for verdicts, if that adds much to the real ones."""
    verdicts = int(np.count_nonzero(readings.verdict))
    if verdicts >= _ENOUGH_VERDICTS:
        return None
    rows, first, size = voices(readings)
    beside = np.flatnonzero(first[1:] == first[:-1])
    if len(beside) < max(verdicts, 20):
        return None
    # A first idea of the noise comes from pairs of readings of one event.
    some = rng.permutation(np.flatnonzero(size > 1))[:_MOST_PAIRS]
    mates = first[some] + (some - first[some] + rng.integers(1, size[some])) % size[some]
    one, other = readings.value[rows[some]], readings.value[rows[mates]]
    usable = (np.minimum(one, other) >= quantity.minimum) & (np.maximum(one, other) <= quantity.maximum)
    pairs = Pairs(one, other, np.ones(len(one)), np.arange(len(one)))[usable]
    tolerance = choose_tolerance(quantity, Readings.of(some[usable], pairs.value, true_value=pairs.true))
    ways = _plain(quantity, tolerance, pairs, _in_range(quantity, readings.value))
    ways = replace(ways, noise=replace(ways.noise, sd=ways.noise.sd / np.sqrt(2), bias=0 * ways.noise.bias))
    return with_consensus(readings, ways)


def fit_population(
    quantity: Quantity,
    readings: Readings,
    seeds: Floats,
    at_points: float,
    by_consensus: bool,
    rng: np.random.Generator,
) -> tuple[Population, tuple[float, float], list[dict[str, float]]]:
    """Also the tolerance, and the evidence for each number of error types that was tried.

    `at_points` is how much likelier mistakes are taken to be at the prior's points, until verdicts show.
    """
    values = _in_range(quantity, readings.value[rng.permutation(len(readings))[:_MOST_VALUES]])
    values = values if len(values) else _in_range(quantity, readings.value)
    usable = readings.qualifier != Qualifier.AT_LEAST
    weight = _represents(readings)
    rows = rng.permutation(np.flatnonzero(usable & ~np.isnan(readings.true_value)))
    # Events are numbered from 0, and a reading of none is its own.
    event = np.where(readings.event[rows] < 0, -1 - np.arange(len(rows)), readings.event[rows])
    far = 1e4 * (abs(quantity.minimum) + abs(quantity.maximum) + 1)
    value, true = readings.value[rows].clip(-far, far), readings.true_value[rows].clip(-far, far)
    pairs = Pairs(value, true, weight[rows], np.unique(event, return_inverse=True)[1])
    tolerance = choose_tolerance(quantity, readings[rows])
    ways = _plain(quantity, tolerance, pairs[:_MOST_PAIRS], values)
    if len(rows) and same(true, (true / ways.step).round() * ways.step).all():
        ways = replace(ways, true_step=ways.step)

    telling = np.arange(len(rows))
    if ways.exact:  # an error sent again and again is one piece of evidence
        telling = np.flatnonzero(~same(value, true))
        triples = np.c_[readings.observer[rows], value, true][telling]
        telling = telling[np.sort(np.unique(triples, axis=0, return_index=True)[1])]
    ways, curve = discover(ways, pairs[telling[:_MOST_PAIRS]], [Candidate(*s) for s in seeds], len(rows), rng)

    ways = _without_echoes(ways) if by_consensus else ways

    chances = np.zeros((len(readings), len(ways)), np.float32)
    chances[rows] = shares(ways.log_joint(value, true))
    ways = replace(ways, share=_shares(ways, seeds, readings, chances, usable))

    population = _with_prior(ways, readings, values, rng)
    at_point = np.isin(ways.scale.forward(true), population.points)
    seen, due = pairs.weight[at_point] @ chances[rows[at_point]], pairs.weight[at_point].sum() * ways.share
    usual = np.where(np.arange(len(ways)) == CAREFUL, 1, at_points)
    return replace(population, at_points=np.log((seen + usual) / (due + 1))), tolerance, curve


def _without_echoes(ways: Ways) -> Ways:
    """Where two readers make the same mistake, the consensus accuses the third of its opposite."""
    for k in reversed(range(len(ways))[LINES]):
        undoes = np.abs(ways.slope * ways.slope[k] - 1) < 0.05
        undoes &= np.abs(ways.slope * ways.offset[k] + ways.offset) <= 0.2 * np.abs(ways.offset)
        if (undoes & (ways.share > 4 * ways.share[k]))[LINES].any():
            ways = without_line(ways, k)
    return ways


def _in_range(quantity: Quantity, values: Floats) -> Floats:
    return values[(values >= quantity.minimum) & (values <= quantity.maximum)]


def _represents(readings: Readings) -> Floats:
    """How many readings each verified one stands for, capped so that a few audits do not decide a fit."""
    weight = np.ones(len(readings))
    unflagged = readings.selection < 1
    weight[unflagged] = min(unflagged.sum() / (np.count_nonzero(readings.verdict[unflagged]) + 1) + 0.5, 5)
    weight[readings.selection == 1] = 0.5
    verified = readings.verdict > 0
    return weight / (weight[verified].mean() if verified.any() else 1)


def _plain(quantity: Quantity, tolerance: tuple[float, float], pairs: Pairs, values: Floats) -> Ways:
    """The ways without lines: exact or noisy, and on the scale that explains the readings best."""
    step = min(digits.resolution(values), (quantity.maximum - quantity.minimum) / 2)
    values = values if len(values) else np.array([quantity.minimum])
    wrong = ~same(pairs.value, pairs.true)
    # Where the noise is about a step, many readings are exact by luck. It takes some verdicts to see that.
    hits = pairs.weight @ ~wrong + 5
    next_to = pairs.weight @ (wrong & (np.abs(pairs.value - pairs.true) < 1.5 * step))
    exact = bool(not any(tolerance) or hits > max(2 * next_to, _SELDOM_EXACT * pairs.weight.sum()))

    def on(scale: Scale) -> Ways:
        misses = np.abs(scale.forward(pairs.value) - scale.forward(pairs.true))[wrong]
        usual = np.append(misses, [scale.grain + np.std(scale.forward(values)) / 3] * 3)
        ways = plain_ways(scale, exact, step, float(np.median(usual)) * 1.5, values)
        return ways if exact else refine(ways, pairs, 8)

    linear = on(Scale(quantity.minimum, quantity.maximum, False, step))
    small, large = linear.noise.sd_at(np.quantile(values, [0.1, 0.9]))
    if quantity.minimum < 0 or large < 1.5 * small:
        return linear
    logarithmic = on(replace(linear.scale, log=True, grain=step / (1 + float(np.median(values)))))
    return logarithmic if log_likelihood(logarithmic, pairs) > log_likelihood(linear, pairs) - 3 else linear


def _shares(ways: Ways, seeds: Floats, readings: Readings, chances: np.ndarray, usable: Bools) -> Floats:
    """Each way's share of all readings, though reviewers saw more of the flagged than of the rest."""
    share = np.r_[0, np.full(len(ways) - 3, 0.002), 0.02, 0.005]
    for slope, offset, _, seeded in seeds:
        share[LINES][(ways.slope[LINES] == slope) & (np.sign(ways.offset[LINES]) == np.sign(offset))] = seeded
    share[CAREFUL] = 1 - share.sum()
    rejected = usable & (readings.verdict == Verdict.REJECTED)
    errors = chances.sum(0, dtype=float)[1:] + _STARTER_WORTH * share[1:]
    chances[rejected, 1:] = errors / errors.sum()

    def updated(rows: Bools, belief: Floats, worth: float) -> Floats:
        counts = chances[rows].sum(0, dtype=float) + worth * belief
        return counts / counts.sum()

    history = np.isnan(readings.selection)
    share = updated(history, share, _STARTER_WORTH)
    total = share * (np.count_nonzero(readings.verdict[history]) + 1)
    for stratum in (readings.selection == 1, readings.selection < 1):
        total += stratum.sum() * updated(stratum, share, _STARTER_WORTH)
    return total / total.sum()


def _with_prior(ways: Ways, readings: Readings, values: Floats, rng: np.random.Generator) -> Population:
    """Fit the prior to one value an event. An unverified reading gives a draw of what it may stand for."""
    scale = ways.scale
    known = ~np.isnan(readings.true_value)
    usable = np.where(known, ~scale.outside(readings.true_value), readings.verdict == Verdict.NONE)
    rows = rng.permutation(np.flatnonzero(usable & ~(readings.days > 1)))
    by_event = rows[np.argsort(~known[rows], kind="stable")]
    speaks = np.zeros(len(readings), bool)
    speaks[by_event[np.unique(readings.event[by_event], return_index=True)[1]]] = True
    rows = rows[speaks[rows] | (readings.event[rows] < 0)]
    verified, rows = rows[known[rows]][:_MOST_VALUES], rows[:_MOST_VALUES]
    true = np.where(known, readings.true_value, readings.value)[rows]
    written = true[~scale.outside(true)]

    def population(sample: Floats) -> Population:
        prior = fit_prior(sample[~scale.outside(sample)], scale, rng)
        return Population.of(ways, prior, np.zeros(len(ways)), values, written)

    unverified = ~known[rows]
    if not unverified.any():
        return population(true)
    # Verified values are free of mistakes, so they make the better first guess unless they were all flagged.
    fair = verified[~(readings.selection[verified] == 1)]
    weighed = population(readings.true_value[fair] if len(fair) >= 200 else true).weigh(true[unverified])
    way = (weighed.log_odds + rng.gumbel(size=weighed.log_odds.shape)).argmax(1)
    implied = scale.back(weighed.likelihood.mean[np.arange(len(way)), way].clip(scale.low, scale.high))
    kept = (way == CAREFUL) | (way == len(ways) + NEAR)
    if not ways.exact:
        kept &= np.abs(implied - true[unverified]) < ways.step
    true[unverified] = np.where(kept, true[unverified], np.where(ways.slope[way] == 0, np.inf, implied))
    return population(true)
