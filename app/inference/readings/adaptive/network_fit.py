"""Learns the sites, the local prior and the rates of error in turn. It needs no verdicts, and uses any."""

from copy import copy
from dataclasses import replace

import numpy as np

from app.inference.common import Floats, Ints, Verdict
from app.inference.readings.adaptive import constants as c
from app.inference.readings.adaptive.axis import Axis
from app.inference.readings.adaptive.clues import gather
from app.inference.readings.adaptive.network import Network, Seen, blocks
from app.inference.readings.adaptive.noise import Noise
from app.inference.readings.adaptive.pool import Pool, best_values
from app.inference.readings.adaptive.prior import Predictor
from app.inference.readings.adaptive.prior_fit import Targets, fit_predictor, thinned, with_site_terms
from app.inference.readings.adaptive.rates import fit_rates
from app.inference.readings.adaptive.sites import Sites
from app.inference.readings.adaptive.sites_fit import choose_axis, fit_sites, in_another_unit, with_links
from app.inference.readings.adaptive.ways import (
    CAREFUL,
    NEAR,
    Ways,
)
from app.inference.readings.corrections import is_code
from app.inference.readings.data import Qualifier, Quantity, Readings, unverified


def fit_network(quantity: Quantity, readings: Readings, ways: Ways, rng: np.random.Generator) -> Network:
    """`ways` has the shares that hold before any data."""
    value = best_values(readings, ways.step)
    usable = ~ways.scale.outside(value)
    kept = usable & (readings.verdict != Verdict.REJECTED)
    qualifier = np.where(readings.censored | (readings.side == 0), readings.qualifier, Qualifier.NONE)
    best = (
        replace(readings, value=value, qualifier=qualifier)[kept]
        if kept.any()
        else Readings.of([0], [ways.offset[-1]])
    )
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
    strays = _strays(readings, ways, min(c.RATE_ROWS / usable.sum(), 1))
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
        some = readings[rows[: len(densities)]]
        beyond = network.densities(pool, network.see(pool, strays)) if len(strays) else densities[:0]
        share = fit_rates(network, ways, densities[some.side == 0], some[some.side == 0], beyond)
        network = replace(network, ways=replace(ways, share=share))
        if 0 < turn < c.ROUNDS:
            terms = [(pool.site[part.rows], part, *_targets(network, pool, part, readings)) for part in seen]
            network = replace(network, sites=with_site_terms(network.sites, terms))
        pool.sites, pool.ways = spoilt.sites, spoilt.ways = network.sites, network.ways
    return network


def _strays(readings: Readings, ways: Ways, share: float) -> Ints:
    """This share of the readings that are outside the range, and are no code for a missing value."""
    rows = np.flatnonzero(ways.scale.outside(readings.value) & (readings.side == 0))[:: round(1 / share)]
    return rows[[not is_code(value) for value in readings.value[rows].tolist()]][: c.BLOCK]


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
    mistaken = joint[:, 1:NEAR].sum(1) + c.UNEXPLAINED * joint[:, NEAR:].sum(1)
    side = network.sites.side(some, value)
    otherwise = mistaken / ways.share[CAREFUL] + seen.faults.repeat * (side == 0)
    otherwise = np.where(verified, 0, otherwise + (value == 0) * c.SPARE_ZEROS / ways.step)
    right = np.where(verified, 1, joint[:, CAREFUL] / joint.sum(1) * (some.verdict == Verdict.NONE))
    return Targets(value, side, np.where(side, ways.step, ways.written_step(value)), otherwise), right
