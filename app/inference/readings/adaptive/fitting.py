"""Training: the ways and the prior, then how observers differ, then how far to trust context."""

from dataclasses import replace

import numpy as np

from app.inference.common import CannotFit, Floats, Ints, Progress, Verdict, no_progress
from app.inference.readings.adaptive import records
from app.inference.readings.adaptive.entries import blocks
from app.inference.readings.adaptive.features import Design, Weights
from app.inference.readings.adaptive.habits import Variety, changes
from app.inference.readings.adaptive.leanings import fit_leanings
from app.inference.readings.adaptive.model import AdaptiveModel
from app.inference.readings.adaptive.population_fit import fit_population, stand_ins
from app.inference.readings.adaptive.records import RESIDUAL, SCATTERED, SQUARE
from app.inference.readings.adaptive.regression import fit_regression
from app.inference.readings.adaptive.starters import assemble, starter, with_priorities
from app.inference.readings.adaptive.ways import CAREFUL
from app.inference.readings.community_fit import fit_communities
from app.inference.readings.context_fit import fit_trust
from app.inference.readings.data import (
    Characteristics,
    Qualifier,
    Quantity,
    ReadingModel,
    Readings,
    unverified,
)
from app.inference.readings.mixture import Mixture, log_sum, shares

_MOST_WRONG, _MOST_RIGHT = 6000, 10000  # rows of the regression, past which more add little
_MOST_UNVERIFIED = 200  # of one observer, as in a profile
_MOST_OBSERVERS = 1500  # from which communities are found
# Most observers have few verdicts or none when they are scored. So this share of the rows is shown again as
# a newcomer's, and as many with only some of their observer's verdicts kept.
_SHOWN_AGAIN, _VERDICTS_KEPT = 0.2, 0.2
_AUDIT_WEIGHT, _FLAGGED_WEIGHT = 2.0, 0.5
_HAZARDS = (0.002, 0.005, 0.01, 0.02, 0.04)


def fit(
    quantity: Quantity,
    readings: Readings,
    characteristics: Characteristics,
    *,
    previous: ReadingModel | None = None,
    seed: int = 0,
    progress: Progress = no_progress,
) -> AdaptiveModel:
    """Train on readings, oldest first. `previous` gives names, and first guesses that verdicts outweigh."""
    if not ((readings.value >= quantity.minimum) & (readings.value <= quantity.maximum)).any():
        raise CannotFit("There is no reading within the program's range to learn from yet.")
    rng = np.random.default_rng(seed)
    start = previous if isinstance(previous, AdaptiveModel) else starter(quantity)
    before = previous.describe() if previous else {"error_types": [], "communities": []}

    progress(0.0, "finding error types")
    judged = stand_ins(quantity, readings, rng) or readings
    by_consensus = judged is not readings
    at_points = float(np.exp(start.population.at_points[1:].mean()))
    population, tolerance, curve = fit_population(quantity, judged, start.seeds, at_points, by_consensus, rng)
    model = assemble(quantity, tolerance, population, start.seeds, before["error_types"])
    record, evidence = _records(judged), {"error_types": curve, "communities": []}
    report = {
        "trained": bool(record.verdict.any()),
        "verified_readings": int(np.count_nonzero(readings.verdict)),
        "by_consensus": by_consensus,
        "evidence": evidence,
    }

    progress(0.3, "weighing context")
    model = replace(model, report=report, trust=fit_trust(readings, model.ways.scale, population.prior, rng))
    if report["trained"]:
        progress(0.5, "learning observers' habits")
        for final in (False, True):  # what is expected of an observer rests on the round before
            model = _with_variety(model, record, characteristics)
            model = _with_weights(model, judged, record, characteristics, rng, final)

        progress(0.9, "finding communities")
        some = rng.permutation(np.unique(record.observer[record.verdict > 0]))[:_MOST_OBSERVERS]
        profiles = model.profiles(record[np.isin(record.observer, some)], characteristics)[some]
        tally, described = model.tally(model.unpacked(profiles)), [characteristics[i] for i in some]
        # With few verdicts, a flat prior would report every error type as common.
        usual = np.maximum(len(model.lines) * model.communities.rates[0], 0.1)
        communities, evidence["communities"] = fit_communities(
            tally, described, model.lines.names, rng, before["communities"], usual
        )
        model = replace(model, communities=communities)
    model = replace(model, by_consensus=by_consensus)  # only now, since `record` has its stand-ins already

    sample = rng.permutation(len(readings))[:2000]
    profiles = model.profiles(record[np.isin(record.observer, readings.observer[sample])], characteristics)
    model = with_priorities(model, _with_context(readings, sample), profiles, len(sample))
    progress(1.0, "done")
    return model


def _records(readings: Readings) -> Readings:
    """Every verified reading, and each observer's latest unverified ones."""
    usable = readings.qualifier != Qualifier.AT_LEAST
    rows = np.flatnonzero(usable & (readings.verdict == Verdict.NONE))[::-1]
    rows = rows[np.argsort(readings.observer[rows], kind="stable")]
    who = readings.observer[rows]
    usable[rows[np.arange(len(rows)) - np.searchsorted(who, who) >= _MOST_UNVERIFIED]] = False
    return readings[usable]


def _with_context(readings: Readings, rows: Ints) -> Readings:
    """These rows, and then any that may bear on them, unverified as they were when scored."""
    others = np.isin(readings.event, readings.event[rows]) & (readings.event >= 0)
    if np.isfinite(readings.latitude[rows] + readings.time[rows]).any():
        others |= np.isfinite(readings.latitude + readings.time)
    others[rows] = False
    return unverified(readings[np.append(rows, np.flatnonzero(others))])


def _with_variety(model: AdaptiveModel, record: Readings, characteristics: Characteristics) -> AdaptiveModel:
    """Learn how far observers' noise differs, how often they change, and what characteristics say."""
    profiles = model.unpacked(_timeless(model).profiles(record[record.verdict > 0], characteristics))
    total = profiles["total"].astype(float)
    timed = profiles[profiles["ordered"][:, 0] > 1][:_MOST_OBSERVERS]
    verdicts = records.summands(timed, len(model.ways))
    count, summed, squares = total[total[:, SCATTERED] > 2][:, [SCATTERED, RESIDUAL, SQUARE]].T
    usual = Variety()
    # Moments, with the usual figures counted as three more observers.
    own = (squares - summed**2 / count) / (count - 1)
    weight = count / (count + 5)
    between = (weight @ ((summed / count) ** 2 - own / count) + 3 * usual.bias_variance) / (weight.sum() + 3)
    relative = own / (np.mean(own) + 1e-9) if len(own) else own
    unevenness = weight @ (relative**2 * (count - 1) / (count + 1) - 1) + 3 * 2 / usual.steadiness
    steadiness = 2 + 2 / np.clip(unevenness / (weight.sum() + 3), 0.02, 1)
    between = float(np.clip(between, 0.005, 0.9))

    def evidence(hazard: float) -> float:
        odds = log_sum(changes(timed, verdicts, Variety(hazard, between)))
        return float(
            np.sum(odds - np.log1p(hazard * timed["ordered"][:, 0])) - np.log(hazard / usual.hazard) ** 2
        )

    variety = Variety(max(_HAZARDS, key=evidence), between, float(steadiness))
    leanings = fit_leanings(total, model.ways.share, between, characteristics)
    return replace(model, variety=variety, leanings=leanings)


def _sample(
    model: AdaptiveModel, judged: Readings, rng: np.random.Generator, part: int
) -> tuple[Ints, Floats]:
    """Verified rows for the regression, up to 1/`part` of the most, and each one's weight on each way."""
    usable = (judged.qualifier != Qualifier.AT_LEAST) & ~model.ways.scale.outside(judged.value)
    rows = np.flatnonzero(usable & (judged.verdict > 0))
    verified = judged[rows]
    known = ~np.isnan(verified.true_value)
    targets = np.empty((len(rows), len(model.ways)))
    true = model.ways.tamed(verified.true_value[known])
    targets[known] = shares(model.ways.log_joint(verified.value[known], true))
    if not known.all():  # a rejected reading is some error
        chances = model.entries(verified[~known]).chances
        chances[:, CAREFUL] = 0
        targets[~known] = chances / chances.sum(1, keepdims=True)
    wrong, kept = targets[:, CAREFUL] < 0.5, []
    for group, most in ((wrong, _MOST_WRONG), (~wrong, _MOST_RIGHT)):
        kept.append(rng.permutation(np.flatnonzero(group))[: most // part])
        targets[kept[-1]] *= group.sum() / max(len(kept[-1]), 1)
    # One flagged error brings more of its observer's readings to review, which leaving it out cannot undo.
    # Audits are free of that, so they count for more.
    targets[verified.selection < 1] *= _AUDIT_WEIGHT
    targets[verified.selection == 1] *= _FLAGGED_WEIGHT
    chosen = np.concatenate(kept)
    return rows[chosen], targets[chosen]


def _with_weights(
    model: AdaptiveModel,
    judged: Readings,
    record: Readings,
    characteristics: Characteristics,
    rng: np.random.Generator,
    final: bool,
) -> AdaptiveModel:
    """Fit the regression, with each reading left out of its observer's profile."""
    rows, targets = _sample(model, judged, rng, 1 if final else 3)
    if not len(rows):
        return model
    targets *= min(1, 2 * len(rows) / targets.sum())  # a sample knows less than the whole
    sample, timeless = judged[rows], _timeless(model)
    wanted = np.isin(record.observer, sample.observer) & (final | (record.verdict > 0))
    profiles = timeless.profiles(record[wanted], characteristics)
    # A flagged reading was chosen for its observer's record, so it cannot stand for one with less of it.
    lot = np.where(sample.selection == 1, 1, rng.random(len(sample))) // _SHOWN_AGAIN
    anew, thin = np.flatnonzero(lot == 0), np.flatnonzero((lot == 1) & final)
    designs = _designs(timeless, sample, profiles)
    designs += _designs(timeless, unverified(sample[anew]), model.profiles(record[:0], characteristics))
    if len(thin):
        hidden = rng.random(len(judged)) > _VERDICTS_KEPT
        hidden[rows[thin]] = True
        theirs = np.isin(judged.observer, sample.observer[thin])
        thinned = timeless.profiles(_records(unverified(judged[theirs], hidden[theirs])), characteristics)
        designs += _designs(timeless, unverified(sample[thin]), thinned)
    design = Design(*map(np.concatenate, zip(*(vars(part).values() for part in designs), strict=True)))
    live = np.flatnonzero(np.isfinite(sample.selection))
    if final and len(live) and not model.report["by_consensus"]:
        design.offset[live] += _context_odds(model, _with_context(judged, rows[live]), profiles, len(live))
    weights, strengths = fit_regression(
        design, np.vstack([targets, targets[anew], targets[thin]]), Weights.usual(len(model.ways))
    )
    return replace(model, weights=weights, report=model.report | {"strengths": strengths})


def _timeless(model: AdaptiveModel) -> AdaptiveModel:
    """With all verdicts weighing alike, since an old reading says little of who its observer has become."""
    return replace(model, variety=replace(model.variety, hazard=0))


def _designs(model: AdaptiveModel, readings: Readings, profiles: Floats) -> list[Design]:
    parts = [readings[rows] for rows in blocks(len(readings))]
    return [model.design(part.value, model.recall(part, profiles))[1] for part in parts]


def _context_odds(model: AdaptiveModel, readings: Readings, profiles: Floats, count: int) -> Floats:
    """(count, ways): what context added to each way's log odds.

    Flags depend on context. With its part known, the regression is not misled by what was flagged.
    """
    alone, likelihood, _ = model.gathered(readings, profiles, count)

    def by_way(mixture: Mixture) -> Floats:
        mass = shares(mixture.log_mass(model.ways.scale))
        return np.log(
            np.array([(mass * (mixture.kind == k)).sum(1) for k in range(len(model.ways))]).T + 1e-12
        )

    odds = by_way(model.context.mixture(readings, alone, likelihood)[0]) - by_way(alone)
    return (odds - odds[:, :1]).clip(-10, 10)
