"""Learns the scale, the noise and the lines from whatever true values there are."""

from dataclasses import replace

import numpy as np

from app.inference.common import Floats
from app.inference.readings.adaptive import constants as c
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
from app.inference.readings.adaptive.ways import CAREFUL, LINES, NEAR, Ways, same
from app.inference.readings.data import Quantity, Readings
from app.inference.readings.lines import choose_tolerance
from app.inference.readings.mixture import Scale, shares


def stand_ins(quantity: Quantity, readings: Readings, rng: np.random.Generator) -> Readings | None:
    """The readings with their events' consensus for verdicts, if that adds much to the real ones."""
    verdicts = int(np.count_nonzero(readings.verdict))
    if verdicts >= c.ENOUGH_VERDICTS:
        return None
    rows, first, size = voices(readings)
    beside = np.flatnonzero(first[1:] == first[:-1])
    if len(beside) < max(verdicts, 20):
        return None
    # A first idea of the noise comes from pairs of readings of one event.
    some = rng.permutation(np.flatnonzero(size > 1))[: c.PAIRS]
    mates = first[some] + (some - first[some] + rng.integers(1, size[some])) % size[some]
    one, other = readings.value[rows[some]], readings.value[rows[mates]]
    usable = (np.minimum(one, other) >= quantity.minimum) & (np.maximum(one, other) <= quantity.maximum)
    pairs = Pairs(one, other, np.ones(len(one)), np.arange(len(one)))[usable]
    tolerance = choose_tolerance(quantity, Readings.of(some[usable], pairs.value, true_value=pairs.true))
    ways = _plain(quantity, tolerance, pairs, in_range(quantity, readings.value))
    ways = replace(ways, noise=replace(ways.noise, sd=ways.noise.sd / np.sqrt(2), bias=0 * ways.noise.bias))
    return with_consensus(readings, ways)


def fit_ways(
    quantity: Quantity,
    readings: Readings,
    seeds: Floats,
    dry: float,
    by_consensus: bool,
    rng: np.random.Generator,
) -> tuple[Ways, tuple[float, float], list[dict[str, float]]]:
    """With the shares before any data. Also the tolerance, and the evidence for each number of lines.

    `dry` is how much likelier mistakes are taken to be where the true value is 0, until verdicts show.
    """
    values = rng.permutation(in_range(quantity, readings.value))[: c.RATE_ROWS]
    rows = rng.permutation(np.flatnonzero((readings.side == 0) & ~np.isnan(readings.true_value)))
    # Events are numbered from 0, and a reading of none is its own.
    event = np.where(readings.event[rows] < 0, -1 - np.arange(len(rows)), readings.event[rows])
    far = 1e4 * (abs(quantity.minimum) + abs(quantity.maximum) + 1)
    value, true = readings.value[rows].clip(-far, far), readings.true_value[rows].clip(-far, far)
    pairs = Pairs(value, true, _represents(readings)[rows], np.unique(event, return_inverse=True)[1])
    tolerance = choose_tolerance(quantity, readings[rows])
    ways = _plain(quantity, tolerance, pairs[: c.PAIRS], values)
    ways = replace(ways, odd_digits=c.ODD_DIGITS[len(rows) >= c.ENOUGH_VERDICTS])
    if len(rows) > len(values) / 2 and not by_consensus:  # mistakes have odd digits
        ways = replace(ways, written=digits.class_shares(true))
    if len(rows) and same(true, (true / ways.step).round() * ways.step).all():
        ways = replace(ways, true_step=ways.step)

    # The starter guessed the step to which readings are written, and a line is as sharp as that.
    lines = [
        Candidate(k, d, sd if k == 1 else 0.4 * ways.step * min(abs(k), 1), share)
        for k, d, sd, share in seeds
    ]
    telling = np.arange(len(rows))
    if ways.exact:  # an error sent again and again is one piece of evidence
        telling = np.flatnonzero(~same(value, true))
        triples = np.c_[readings.observer[rows], value, true][telling]
        telling = telling[np.sort(np.unique(triples, axis=0, return_index=True)[1])]
    ways, curve = discover(ways, pairs[telling[: c.PAIRS]], lines, len(rows), rng)
    ways = _without_echoes(ways) if by_consensus else ways

    share = np.r_[
        0, np.full(len(ways.slope[LINES]), c.SLIP_SHARE), [c.FAULT_SHARE] * 4, c.NEAR_SHARE, c.WILD_SHARE
    ]
    for slope, offset, _, seeded in seeds:
        share[LINES][(ways.slope[LINES] == slope) & (np.sign(ways.offset[LINES]) == np.sign(offset))] = seeded
    share[CAREFUL] = 1 - share.sum()
    some = pairs[: 10 * c.PAIRS]
    chances, zero = shares(ways.log_joint(some.value, some.true)) * some.weight[:, None], some.true == 0
    due = some.weight[zero].sum() * (chances[~zero].sum(0) + share) / (some.weight[~zero].sum() + 1)
    guess = np.full(len(ways), dry)
    if quantity.accumulates:
        guess[NEAR:] = min(dry, c.DRY_MISREAD)
    at_zero = np.append(1, ((chances[zero].sum(0) + guess) / (due + 1))[1:])
    return replace(ways, share=share, at_zero=at_zero), tolerance, curve


def _without_echoes(ways: Ways) -> Ways:
    """Where two readers make the same mistake, the consensus accuses the third of its opposite."""
    for k in reversed(range(len(ways))[LINES]):
        undoes = np.abs(ways.slope * ways.slope[k] - 1) < 0.05
        undoes &= np.abs(ways.slope * ways.offset[k] + ways.offset) <= 0.2 * np.abs(ways.offset)
        if (undoes & (ways.share > 4 * ways.share[k]))[LINES].any():
            ways = without_line(ways, k)
    return ways


def in_range(quantity: Quantity, values: Floats) -> Floats:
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
    exact = bool(not any(tolerance) or hits > max(2 * next_to, c.SELDOM_EXACT * pairs.weight.sum()))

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
