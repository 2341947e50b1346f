"""Training: the lines, then the network, then how observers differ."""

from dataclasses import replace

import numpy as np

from app.inference.common import CannotFit, Floats, Ints, Progress, Verdict, no_progress
from app.inference.readings.adaptive import constants as c
from app.inference.readings.adaptive.features import Design
from app.inference.readings.adaptive.habits import fit_variety
from app.inference.readings.adaptive.model import AdaptiveModel
from app.inference.readings.adaptive.network import Network, blocks
from app.inference.readings.adaptive.network_fit import fit_network
from app.inference.readings.adaptive.observers import Observers
from app.inference.readings.adaptive.rates import given_verdicts
from app.inference.readings.adaptive.regression import fit_regression
from app.inference.readings.adaptive.starters import assemble, starter
from app.inference.readings.adaptive.ways import NEAR
from app.inference.readings.adaptive.ways_fit import fit_ways, in_range, stand_ins
from app.inference.readings.adaptive.weighing import as_mixture
from app.inference.readings.community_fit import fit_communities
from app.inference.readings.context_fit import fit_outside
from app.inference.readings.data import (
    Characteristics,
    Quantity,
    ReadingModel,
    Readings,
    unverified,
)
from app.inference.readings.lines import was_right
from app.inference.readings.mixture import Mixture


def fit(
    quantity: Quantity,
    readings: Readings,
    characteristics: Characteristics,
    *,
    previous: ReadingModel | None = None,
    seed: int = 0,
    progress: Progress = no_progress,
) -> AdaptiveModel:
    """Train on readings, oldest first. `previous` gives names, and first guesses that data outweigh."""
    values = in_range(quantity, readings.value)
    if not len(values):
        raise CannotFit("There is no reading within the program's range to learn from yet.")
    rng = np.random.default_rng(seed)
    start = previous if isinstance(previous, AdaptiveModel) else starter(quantity)
    before = previous.describe() if previous else {"error_types": [], "communities": []}

    progress(0.0, "finding error types")
    judged = stand_ins(quantity, readings, rng) or readings
    by_consensus, dry = judged is not readings, float(start.ways.at_zero[1:NEAR].mean())
    ways, tolerance, curve = fit_ways(quantity, judged, start.seeds, dry, by_consensus, rng)

    progress(0.2, "learning the sites")
    network = fit_network(quantity, judged, ways, rng)
    model = assemble(quantity, tolerance, network, values, start.seeds, before["error_types"])
    evidence = {"error_types": curve, "communities": []}
    report = {
        "trained": True,
        "verified_readings": int(np.count_nonzero(readings.verdict)),
        "by_consensus": by_consensus,
        "evidence": evidence,
    }

    def priors(rows: Ints) -> Mixture:
        return as_mixture(network.see(network.pool(unverified(readings)), rows).prior, ways.scale)

    trust = replace(fit_outside(readings, ways.scale, priors, rng), reach=None)
    model = replace(model, report=report, trust=trust)
    if judged.verdict.any():
        progress(0.7, "learning observers' habits")
        record = _records(judged)
        observers, report["strengths"] = _fit_observers(model.observers, network, judged, record, rng)
        model = replace(model, observers=observers)

        progress(0.9, "finding communities")
        some = rng.permutation(np.unique(record.observer[record.verdict > 0]))[: c.MOST_OBSERVERS]
        profiles = model.profiles(record[np.isin(record.observer, some)], characteristics)[some]
        tally, described = model.tally(observers.unpacked(profiles, 1)), [characteristics[i] for i in some]
        # With few verdicts, a flat prior would report every error type as common.
        usual = np.maximum(len(model.lines) * model.communities.rates[0], 0.05)
        communities, evidence["communities"] = fit_communities(
            tally, described, model.lines.names, rng, before["communities"], usual
        )
        # Only now by consensus, since `record` has its stand-ins already.
        model = replace(
            model, communities=communities, observers=replace(observers, by_consensus=by_consensus)
        )
    progress(1.0, "done")
    return model


def _records(readings: Readings) -> Readings:
    """Every verified reading, and each observer's latest unverified ones."""
    usable = readings.side == 0
    rows = np.flatnonzero(usable & (readings.verdict == Verdict.NONE))[::-1]
    rows = rows[np.argsort(readings.observer[rows], kind="stable")]
    who = readings.observer[rows]
    usable[rows[np.arange(len(rows)) - np.searchsorted(who, who) >= c.MOST_UNVERIFIED]] = False
    return readings[usable]


def _sample(judged: Readings, network: Network, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Verified rows for the regression, and how many each stands for."""
    usable = (judged.side == 0) & ~network.ways.scale.outside(judged.value)
    usable &= judged.verdict > 0
    wrong, weight, kept = ~was_right(judged, (0, 0)), np.ones(len(judged)), []
    for group, most in ((usable & wrong, c.MOST_WRONG), (usable & ~wrong, c.MOST_RIGHT)):
        kept.append(rng.permutation(np.flatnonzero(group))[:most])
        weight[kept[-1]] = group.sum() / max(len(kept[-1]), 1)
    rows = np.concatenate(kept)
    # One flagged error brings more of its observer's readings to review, which leaving it out cannot undo.
    # Audits are free of that, so they count for more.
    weight[judged.selection < 1] *= c.AUDIT_WEIGHT
    weight[judged.selection == 1] /= c.AUDIT_WEIGHT
    return rows, weight[rows] * min(1, 2 * len(rows) / (weight[rows].sum() + 1e-9))  # a sample knows less


def _fit_observers(
    observers: Observers, network: Network, judged: Readings, record: Readings, rng: np.random.Generator
) -> tuple[Observers, dict[str, float]]:
    """The regression, with each reading left out of its observer's profile, and how far observers differ."""
    rows, weight = _sample(judged, network, rng)
    if not len(rows):
        return observers, {}
    ways, pool, sample = network.ways, network.pool(unverified(judged)), judged[rows]
    joint = (
        np.vstack([network.densities(pool, network.see(pool, some)) for some in blocks(rows)]) * ways.share
    )
    targets, offset = given_verdicts(ways, sample, joint) * weight[:, None], np.log(joint)
    offset = np.maximum(offset - offset.max(1, keepdims=True), -30)
    nobody, record = np.zeros((judged.observer.max() + 1, 1)), record[record.verdict > 0]
    # Most observers have no verdicts when they are scored, so some rows are shown again as a newcomer's.
    # A flagged reading was chosen for its observer's record, and so cannot stand for one without.
    again = np.flatnonzero((rng.random(len(rows)) < c.SHOWN_AGAIN) & (sample.selection != 1))
    newcomers = replace(unverified(sample[again]), observer=np.full(len(again), len(nobody)))
    targets, offset = np.vstack([targets, targets[again]]), np.vstack([offset, offset[again]])
    for _ in range(2):  # what is expected of an observer rests on the round before
        # All verdicts weigh alike here, since an old reading says little of who its observer has become.
        timeless = replace(observers, variety=replace(observers.variety, hazard=0))
        profiles = timeless.profiles(network, record, nobody)
        parts = [sample[some] for some in blocks(np.arange(len(rows)))] + [newcomers]
        designs = [timeless.design(ways, x.value, timeless.recall(network, x, profiles, 1)) for x in parts]
        design = Design(np.vstack([x.plain for x in designs]), np.vstack([x.typed for x in designs]))
        weights, strengths = fit_regression(design, offset, targets)
        variety = fit_variety(observers.unpacked(profiles, 1), len(ways))
        observers = replace(observers, weights=weights, variety=variety)
    return observers, strengths
