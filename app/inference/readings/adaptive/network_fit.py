"""Learns the sites, the local prior and the rates of error in turn. It needs no verdicts, and uses any."""

from copy import copy
from dataclasses import replace

import numpy as np

from app.inference.common import Floats, Verdict
from app.inference.readings.adaptive import constants as c
from app.inference.readings.adaptive.axis import Axis
from app.inference.readings.adaptive.clues import gather
from app.inference.readings.adaptive.faults import matters
from app.inference.readings.adaptive.network import Network, Seen, blocks
from app.inference.readings.adaptive.noise import Noise
from app.inference.readings.adaptive.observers import way_of_finding
from app.inference.readings.adaptive.pool import Pool, best_values
from app.inference.readings.adaptive.prior import Predictor
from app.inference.readings.adaptive.prior_fit import Targets, fit_predictor, thinned, with_site_terms
from app.inference.readings.adaptive.sites import Sites
from app.inference.readings.adaptive.sites_fit import choose_axis, fit_sites, in_another_unit, with_links
from app.inference.readings.adaptive.ways import (
    CAREFUL,
    FALSE_ZERO,
    FAULTS,
    LINES,
    NEAR,
    SEVERAL_DAYS,
    STUCK,
    WRONG_DAY,
    Ways,
    same,
)
from app.inference.readings.data import Qualifier, Quantity, Readings, unverified
from app.inference.readings.mixture import shares


def fit_network(quantity: Quantity, readings: Readings, ways: Ways, rng: np.random.Generator) -> Network:
    """`ways` has the shares that hold before any data."""
    value = best_values(readings, ways.step)
    usable = ~ways.scale.outside(value) & (readings.qualifier != Qualifier.AT_LEAST)
    kept = usable & (readings.verdict != Verdict.REJECTED)
    best = replace(readings, value=value)[kept] if kept.any() else Readings.of([0], [ways.offset[-1]])
    close = np.mean((best.value > 0) & (best.value <= 3 * ways.step)) >= c.FEWEST_ZEROS[1]
    zeros = bool(best.value.min() == 0 and np.mean(best.value == 0) >= c.FEWEST_ZEROS[int(close)])
    zeros |= quantity.accumulates and quantity.minimum == 0
    axis = choose_axis(quantity, best, ways.step)

    odd = in_another_unit(axis, best, ways, quantity.accumulates)
    best, kept = best[~odd], kept & ~np.isin(readings.site, best.site[odd])
    sites = _fit_sites(axis, best, ways, quantity.accumulates)
    if ways.exact and np.count_nonzero(readings.verdict == Verdict.CORRECTED) < c.FEWEST_MISSES:
        ways = replace(ways, noise=_usual_misses(sites, best.value))
    network = Network(sites, Predictor.usual(zeros), ways)

    # Most of a reading's context is unverified when it is scored, so it is here too.
    pool = network.pool(unverified(readings))
    rows = rng.permutation(np.flatnonzero(usable & ~ways.scale.outside(readings.value)))[: c.SITE_ROWS]
    if not len(rows):
        return network
    surroundings = [(some, pool.surroundings.around(some)) for some in blocks(rows)]
    few = rows[kept[rows]]
    event = np.where(readings.event[few] < 0, -1 - few, readings.event[few])  # an event has one true value
    few = few[np.sort(np.unique(event, return_index=True)[1])][: c.PRIOR_ROWS]
    thin = thinned(pool.surroundings.around(few), rng)
    # With a few clues made wrong, even a clean program learns not to lean on a lone one.
    spoilt, swapped = copy(pool), rng.random(len(readings)) < c.SPOILT
    spoilt.value = np.where(swapped & pool.usable, rng.choice(best.value, len(readings)), pool.value)
    for turn in range(c.ROUNDS + 1):
        if turn and len(few):  # the rates come first, lest the prior take a common slip for its tail
            targets = _targets(network, pool, network.see(pool, few, thin), readings)[0]
            clues = gather(spoilt, few, thin, spoilt.runs(few, thin.own))
            network = replace(
                network, predictor=fit_predictor(network.predictor, clues, network.sites, targets)
            )
        seen = [
            network.see(pool, *part)
            for part in surroundings[: None if 0 < turn < c.ROUNDS else c.RATE_ROWS // c.BLOCK]
        ]
        densities = np.vstack([network.densities(pool, part) for part in seen[: c.RATE_ROWS // c.BLOCK]])
        share = _rates(network, ways, densities, readings[rows[: len(densities)]])
        network = replace(network, ways=replace(ways, share=share))
        if 0 < turn < c.ROUNDS:
            terms = [(pool.site[part.rows], part, *_targets(network, pool, part, readings)) for part in seen]
            network = replace(network, sites=with_site_terms(network.sites, terms))
        pool.sites, pool.ways = spoilt.sites, spoilt.ways = network.sites, network.ways
    return network


def _fit_sites(axis: Axis, best: Readings, ways: Ways, totals: bool) -> Sites:
    """Twice. Bare levels cannot follow a run of slips, so they show what to keep from the curves."""
    sites = fit_sites(axis, best, np.ones(len(best)), ways.step, level_only=True)
    if np.isnan(best.time).all() and sites.between < sites.table.spread[-1]:
        # With no times a site is only a level, and levels that differ so little do more harm than good.
        best = replace(best, site=np.arange(len(best)))
    spread = np.minimum(sites.table.spread, np.median(sites.table.spread))  # slips widen their site's
    pool = Pool(best, replace(sites, table=replace(sites.table, spread=spread)), ways)
    trust = np.concatenate([pool.trust(rows) for rows in blocks(np.arange(len(best)))])
    sites = replace(fit_sites(axis, best, trust, ways.step, totals), totals=totals)
    if totals:  # such sites differ by the weather that they happened to see, and their bias takes the rest
        sites.table.spread[:], sites.table.trend[:] = sites.table.spread[-1], 0
    return with_links(sites, best)


def given_verdicts(ways: Ways, judged: Readings, joint: Floats) -> Floats:
    """(rows, ways): the chance of each, given the verdict. `joint` is P(way, reading) before it."""
    result, known = joint.copy(), ~np.isnan(judged.true_value)
    result[:, CAREFUL] = 0
    value, true = ways.tamed(judged.value[known]), ways.tamed(judged.true_value[known])
    log_joint = ways.log_joint(value, true)
    wrong = ~same(value, true)[:, None]
    log_joint[:, STUCK : WRONG_DAY + 1] = np.log(joint[known, STUCK : WRONG_DAY + 1] * wrong + 1e-300)
    result[known] = shares(log_joint)
    named = np.flatnonzero(~known & (judged.finding > 0))
    result[named] = np.eye(len(ways))[way_of_finding(judged.finding[named], ways)]
    return result / result.sum(1, keepdims=True)


def _usual_misses(sites: Sites, value: Floats) -> Noise:
    """Until verdicts show, a near miss is nearly as wide on the axis as the program's values are."""
    knots = np.unique(np.quantile(value, np.linspace(0, 1, 15)))
    sd = c.USUAL_MISS * max(sites.axis.forward(value).std(), sites.table.spread[-1])
    return Noise(
        knots, 0 * knots, sd / sites.axis.slope(np.maximum(knots, np.median(value))), np.ones(len(knots)), 0.0
    )


def _targets(network: Network, pool: Pool, seen: Seen, readings: Readings) -> tuple[Targets, Floats]:
    """What the prior is to predict, and the chance that each is the true value."""
    some, ways = readings[seen.rows], network.ways
    joint, verified = network.densities(pool, seen) * ways.share, ~np.isnan(some.true_value)
    value = best_values(some, ways.step)
    otherwise = (joint[:, 1:NEAR].sum(1) + c.UNEXPLAINED * joint[:, NEAR:].sum(1)) / ways.share[
        CAREFUL
    ] + seen.faults.repeat
    otherwise = np.where(verified, 0, otherwise + (value == 0) * c.SPARE_ZEROS / ways.step)
    right = np.where(verified, 1, joint[:, CAREFUL] / joint.sum(1) * (some.verdict == Verdict.NONE))
    return Targets(value, ways.written_step(value), otherwise), right


def _rates(network: Network, ways: Ways, densities: Floats, readings: Readings) -> Floats:
    """Each way's share: by EM as if there were no verdicts, and then corrected by them."""
    image = readings.value[:, None] * ways.slope[LINES] + ways.offset[LINES]
    # Not every way can show on every value: a tenth of 0 is 0, and ten times may be out of range.
    exposure = np.full(len(ways), float(len(readings)))
    exposure[LINES] = (~ways.scale.outside(image) & (image != readings.value[:, None])).sum(0)
    exposure[FAULTS] = np.count_nonzero(readings.value)
    if network.sites.totals:
        exposure[[FALSE_ZERO, SEVERAL_DAYS, WRONG_DAY]] = matters(network.sites, readings.value).sum()

    def estimate(counts: Floats) -> Floats:
        share = (counts + c.RATES_WORTH * ways.share) / (exposure + c.RATES_WORTH)
        return share / share.sum()

    share = ways.share
    for _ in range(c.RATE_STEPS):
        share = estimate(share * ((1 / (densities @ share)) @ densities))
        share[NEAR:] = np.maximum(share[NEAR:], c.LEAST_UNEXPLAINED)
    judged, history = readings.verdict != Verdict.NONE, np.isnan(readings.selection)
    for _ in range(2 if judged.any() else 0):
        joint = densities * share
        due, seen = joint / joint.sum(1, keepdims=True), np.zeros(joint.shape)
        seen[judged] = given_verdicts(replace(ways, share=share), readings[judged], joint[judged])
        counts, usual = seen.sum(0), np.ones(len(ways))
        # Reviewers see more of the flagged than of the rest, so each stratum has its own correction.
        for stratum in (history, readings.selection == 1, readings.selection < 1):
            checked = stratum & judged
            ratio = (seen[checked].sum(0) + c.VERDICTS_WORTH) / (
                due[checked].sum(0) + c.VERDICTS_WORTH / usual
            )
            corrected = due[stratum & ~judged] * ratio
            counts += (corrected / corrected.sum(1, keepdims=True)).sum(0)
            usual = ratio if stratum is history else usual
        share = estimate(counts)
    return share
