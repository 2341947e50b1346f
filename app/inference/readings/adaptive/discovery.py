"""Finds the error types in verified readings: add the line that explains most, while the evidence rises."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from app.inference.common import Floats, Ints
from app.inference.readings.adaptive import constants as c
from app.inference.readings.adaptive import digits
from app.inference.readings.adaptive.noise import Noise, fit_noise
from app.inference.readings.adaptive.ways import CAREFUL, FALSE_ZERO, LINES, NEAR, WILD, Ways
from app.inference.readings.mixture import Scale, log_sum, shares

_NEWEST = FALSE_ZERO - 1  # the line that was added last

# Powers of ten, inches, feet, miles, knots, pounds, metres a second, halves, a dropped sign; °F; kelvin.
_FACTORS = [10, 100, 1000, 25.4, 2.54, 30.48, 3.28084, 1.609344, 1.852, 2.20462, 3.6, 2]
FAMILIAR = [(float(f), 0.0) for factor in _FACTORS for f in (factor, 1 / factor)]
FAMILIAR += [(-1.0, 0.0), (1.8, 32.0), (1 / 1.8, -32 / 1.8), (1.0, 273.15), (1.0, -273.15)]


class Candidate(NamedTuple):
    slope: float
    offset: float
    sd: float
    share: float


@dataclass(frozen=True)
class Pairs:
    value: Floats
    true: Floats
    weight: Floats
    event: Ints  # from 0; a reading of no event has a number of its own

    def __getitem__(self, rows: np.ndarray | slice) -> "Pairs":
        return Pairs(self.value[rows], self.true[rows], self.weight[rows], self.event[rows])


def plain_ways(scale: Scale, exact: bool, step: float, sd: float, values: Floats) -> Ways:
    """With no lines yet. `sd` is the noise's, and the wild way spreads over `values`."""
    centre, width = np.median(values), np.std(values) + step
    share = np.array([0, *[c.FAULT_SHARE] * 4, c.NEAR_SHARE, c.WILD_SHARE])
    share[CAREFUL] = 1 - share.sum()
    slope, offset, sds = np.array([[1, 0, 0], *[[0, 0, step]] * 4, [1, 0, 0], [0, centre, width]], float).T
    written, at_zero = digits.class_shares(values), np.ones(len(share))
    return Ways(
        scale, exact, step, written, Noise.level(sd), slope, offset, sds, share, at_zero, 1 if exact else 10
    )


def with_line(ways: Ways, line: Candidate) -> Ways:
    columns = ways.slope, ways.offset, ways.sd, ways.share * (1 - line.share), ways.at_zero
    return _of_columns(ways, np.insert(columns, FALSE_ZERO, [*line, 1], axis=1))


def without_line(ways: Ways, index: int) -> Ways:
    return _of_columns(
        ways, np.delete([ways.slope, ways.offset, ways.sd, ways.share, ways.at_zero], index, axis=1)
    )


def _of_columns(ways: Ways, columns: Floats) -> Ways:
    slope, offset, sd, share, at_zero = columns
    return replace(ways, slope=slope, offset=offset, sd=sd, share=share / share.sum(), at_zero=at_zero)


def log_likelihood(ways: Ways, pairs: Pairs) -> float:
    joint = ways.log_joint(pairs.value, pairs.true)
    return float(pairs.weight @ log_sum(joint))


def refine(ways: Ways, pairs: Pairs, rounds: int) -> Ways:
    """Expectation-maximization."""
    for _ in range(rounds if len(pairs.value) else 0):
        mass = shares(ways.log_joint(pairs.value, pairs.true)) * pairs.weight[:, None]
        counts = mass.sum(0) + 0.3
        counts[CAREFUL] += 0 if ways.exact else 10
        reading, true = ways.scale.forward(pairs.value), ways.scale.forward(pairs.true)
        least = ways.step_at(pairs.true) * (1 if ways.exact else 0.3)
        noise = fit_noise(
            reading, true, mass[:, ways.scattered], pairs.event, ways.noise, least, biased=not ways.exact
        )
        width = ways.near_width
        if not ways.exact:
            squares = mass[:, NEAR] @ ways.residual(pairs.value, pairs.true) ** 2
            width = max(3.0, float(np.sqrt((squares + 2 * width**2) / (mass[:, NEAR].sum() + 2))))
        ways = replace(
            _moved_lines(ways, pairs, mass), noise=noise, share=counts / counts.sum(), near_width=width
        )
    return ways


def _moved_lines(ways: Ways, pairs: Pairs, mass: Floats) -> Ways:
    true = ways.scale.forward(pairs.true)[:, None]
    fit = ways.likelihood(pairs.value, near=true)
    slopes, offsets, sds = ways.slope.copy(), ways.offset.copy(), ways.sd.copy()
    for k in range(len(ways))[LINES]:
        if slopes[k] == 0:
            continue
        per_unit = np.exp(-np.maximum(fit.log_weight[:, k], -50))
        miss = (fit.mean[:, k] - true[:, 0]) * per_unit * np.sign(slopes[k])
        variance = fit.variance[:, k] * per_unit**2
        weight = mass[:, k] * (sds[k] ** 2 / variance)
        # The line as it stands counts as two readings, so that a handful cannot throw it.
        if (slopes[k], offsets[k]) not in FAMILIAR:
            if slopes[k] == 1 or offsets[k] != 0:
                offsets[k] += weight @ miss / (weight.sum() + 2 * np.mean(sds[k] ** 2 / variance))
            if slopes[k] != 1:
                lever = pairs.true - (np.average(pairs.true, weights=weight + 1e-99) if offsets[k] else 0)
                turn = (
                    weight @ (miss * lever) / (weight @ lever**2 * (1 + 2 / (mass[:, k].sum() + 1e-9)) + 1e-9)
                )
                offsets[k] -= turn * (pairs.true[0] - lever[0])
                slopes[k] *= np.clip(1 + turn / slopes[k], 0.5, 2)
        weight *= sds[k] ** 2 / variance
        excess = weight @ (miss**2 - variance) / (weight.sum() + 2 * np.mean((sds[k] ** 2 / variance) ** 2))
        narrowest, widest = _widths(ways, slopes[k], offsets[k])
        sds[k] = max(narrowest, min(np.sqrt(max(sds[k] ** 2 + excess, 0)), widest))
    return replace(ways, slope=slopes, offset=offsets, sd=sds)


def _widths(ways: Ways, slope: float, offset: float) -> tuple[float, float]:
    """A line is no sharper than readings are written, and not so wide as to mean nothing."""
    if slope == 1:
        return ways.step / 2, min(abs(offset) / 2.5, ways.sd[WILD] / 4)
    return ways.step * min(abs(slope) or 1, 1) * 0.4, abs(slope) * ways.sd[WILD] / 10


def discover(
    ways: Ways, pairs: Pairs, seeds: list[Candidate], verdicts: float, rng: np.random.Generator
) -> tuple[Ways, list[dict[str, float]]]:
    """Add the starter's lines that these `verdicts` do not refute, and then those that they show.

    Also gives the evidence for each number of error types tried, up to a constant.
    """
    for seed in seeds:
        ways = with_line(ways, seed)
    ways = refine(ways, pairs, 8)
    for index in reversed(range(len(seeds))):
        fewer = refine(without_line(ways, index + 1), pairs, 2)
        overdue = verdicts >= c.FEWEST_TO_REFUTE and seeds[index].share * verdicts > 1.5
        if overdue and log_likelihood(ways, pairs) - log_likelihood(fewer, pairs) < 4:
            ways = fewer
    curve = [{"count": len(ways.slope[LINES]) + 2, "evidence": log_likelihood(ways, pairs)}]
    while len(ways.slope[LINES]) < c.MOST_LINES:
        now = log_likelihood(ways, pairs)
        tried = [
            (refine(with_line(ways, line), pairs, 6), cost) for line, cost in _promising(ways, pairs, rng)
        ]
        gains = [
            log_likelihood(more, pairs) - cost - now if _distinct(more) and _clear(more, pairs) else 0
            for more, cost in tried
        ]
        if any(gains):
            curve.append(
                {
                    "count": curve[-1]["count"] + 1,
                    "evidence": curve[-1]["evidence"] + max(filter(None, gains)),
                }
            )
        if max(gains, default=0) <= 0:
            break
        ways = tried[int(np.argmax(gains))][0]
    return refine(ways, pairs, 4), curve


def _distinct(ways: Ways) -> bool:
    """Whether the newest line is a type of its own, and not the edge of another or of the noise."""
    slope, offset, sd = ways.slope[_NEWEST], ways.offset[_NEWEST], ways.sd[_NEWEST]
    others = slice(0, _NEWEST)
    parallel = np.abs(ways.slope[others] - slope) <= 0.12 * abs(slope)
    scatter = 0 if ways.exact or ways.scale.log else abs(slope) * np.median(ways.noise.sd)
    apart = np.abs(ways.offset[others] - offset) > 2.5 * np.hypot(ways.sd[others] + sd, scatter)
    parallel[CAREFUL] &= not ways.exact
    return bool(np.all(~parallel | apart))


def _clear(ways: Ways, pairs: Pairs) -> bool:
    """Whether several errors lie on the newest line and on no other, or else it is no use as a name."""
    chance = shares(ways.log_joint(pairs.value, pairs.true))
    own, any_error = chance[:, _NEWEST], chance[:, 1:].sum(1) + 1e-300
    return bool(own.sum() > 2.5 and own @ (own / any_error) > 0.7 * own.sum())


def _promising(ways: Ways, pairs: Pairs, rng: np.random.Generator) -> list[tuple[Candidate, float]]:
    """The few candidates that would explain most, each with the evidence that it must bring."""
    joint = ways.log_joint(pairs.value, pairs.true)
    chance = shares(joint)
    unexplained = np.flatnonzero(chance[:, NEAR] + chance[:, WILD] > 0.3)
    if len(unexplained) < 2:
        return []
    one, other = pairs[rng.choice(unexplained, 60)], pairs[rng.choice(unexplained, 60)]
    with np.errstate(all="ignore"):
        ratio, rise = one.value / one.true, (one.value - other.value) / (one.true - other.true)
    free = np.log(len(pairs.value)) / 2 + 2  # what it costs to fit one more number
    costs = {
        (s, v - s * t): 4 * free + 8 for s, v, t in zip(rise, one.value, one.true, strict=True) if _sane(s)
    }
    costs |= {(r, 0.0): 3 * free + 4 for r in ratio if _sane(r)}
    costs |= {(0.0, v): 3 * free for v in one.value if v}
    costs |= {(1.0, d): 3 * free for d in one.value - one.true if d}
    costs |= dict.fromkeys(FAMILIAR, 2 * free)
    lines = [
        Candidate(slope, offset, sd, 1)
        for slope, offset in costs
        for narrowest, widest in [_widths(ways, slope, offset)]
        for sd in {narrowest, max(narrowest, widest / 4)}
    ]
    lines = [line for line in lines if _distinct(with_line(ways, line))]

    rows = rng.permutation(np.flatnonzero(chance[:, CAREFUL] < 0.95))
    some = rows[:1000]
    weight, total = pairs.weight[some] * len(rows) / len(some), pairs.weight.sum()
    plain = np.array([ways.slope, ways.offset, ways.sd, ways.share])
    slope, offset, sd, share = np.hstack([plain[:, :1], np.array(lines).T, plain[:, FALSE_ZERO:]])
    every = replace(ways, slope=slope, offset=offset, sd=sd, share=share)
    density = every.log_joint(pairs.value[some], pairs.true[some])[:, LINES]
    odds = np.exp(np.minimum(density - log_sum(joint[some])[:, None], 50))
    share = np.full(len(lines), 0.1 * weight.sum() / total)
    for _ in range(5):
        share = np.clip(weight @ (share * odds / (share * odds + 1 - share)) / total, 1e-6, 0.9)
    gain = weight @ np.log1p(share * odds / (1 - share)) + total * np.log1p(-share)
    cost = np.array([costs[line.slope, line.offset] for line in lines])
    best = {
        (lines[i].slope, lines[i].offset): i for i in np.argsort(gain - cost)[-4:] if gain[i] > cost[i] / 2
    }
    return [(lines[i]._replace(share=share[i]), cost[i]) for i in best.values()]


def _sane(slope: float) -> bool:
    return (0.02 < slope < 200 and slope != 1) or -1.2 < slope < -0.8
