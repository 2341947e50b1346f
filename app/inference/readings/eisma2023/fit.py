"""Training: the search by evidence for the numbers of error types and communities."""

import math
from dataclasses import replace

import numpy as np

from app.inference.common import CannotFit, Floats, Progress, no_progress
from app.inference.readings import community_fit, naming
from app.inference.readings.community_fit import Levels
from app.inference.readings.context_fit import fit_trust
from app.inference.readings.data import Characteristics, Quantity, ReadingModel, Readings
from app.inference.readings.eisma2023 import regression
from app.inference.readings.eisma2023.model import WILD, PublishedModel, scale_of
from app.inference.readings.eisma2023.regression import Pairs, Regression, refine
from app.inference.readings.eisma2023.starters import name_line
from app.inference.readings.lines import Line, Lines, choose_tolerance, was_right
from app.inference.readings.mixture import Mixture

FEWEST_VERIFIED = 10
MOST_TYPES = 10
_RESTARTS = 3
_SEARCHED = 4000  # wrong readings in the search for lines; the winner is then refined on all
_PAPER_VARIANCE = 2400.0


def fit(
    quantity: Quantity,
    readings: Readings,
    characteristics: Characteristics,
    *,
    previous: ReadingModel | None = None,
    seed: int = 0,
    progress: Progress = no_progress,
) -> PublishedModel:
    random, scale = np.random.default_rng(seed), scale_of(quantity)
    judged = readings[(readings.verdict > 0) & ~scale.outside(readings.true_value)]
    paired = ~np.isnan(judged.true_value) & (judged.side == 0)
    if paired.sum() < FEWEST_VERIFIED:
        raise CannotFit(
            f"The eisma2023 method needs at least {FEWEST_VERIFIED} readings with a verified true value "
            f"in the program's range, and there are {paired.sum()}."
        )
    tolerance = choose_tolerance(quantity, judged[paired])
    right = was_right(judged, tolerance)
    usual = np.r_[readings.value[~scale.outside(readings.value)], judged.true_value[paired]]
    prior = float(usual.mean()), max(4 * float(usual.var()), (scale.span / 1000) ** 2)

    # The paper's priors are in millimetres of rain, so lines are fitted on an axis of about that size.
    origin = min(max(0.0, scale.low), scale.high)
    size = 2.0 ** round(math.log2(prior[1] / _PAPER_VARIANCE) / 2)
    seen, observer = np.unique(judged.observer, return_inverse=True)
    wrong = paired & ~right
    pairs = Pairs(
        observer[wrong],
        (scale.forward(judged.value[wrong]) - origin) / size,
        (judged.true_value[wrong] - origin) / size,
        (_step(judged.value[wrong], judged.true_value[wrong]) / size) ** 2 / 12,
        np.bincount(observer, right).astype(float),
        np.bincount(observer, ~right & ~paired).astype(float),
        math.log(WILD * size / scale.span),
    )
    levels = Levels([characteristics[index] for index in seen])
    found, membership, evidence = _search(pairs, levels, origin / size, random, progress)

    misses = (judged.value - judged.true_value)[paired & right]
    none = naming.none(math.sqrt((0.05 * size**2 + (misses**2).sum() / 2) / (0.25 + len(misses) / 2)))
    slope, sd = found.mean[:, 0], size * np.sqrt(found.rate / found.shape)
    figures = np.column_stack([slope, size * found.mean[:, 1] + origin * (1 - slope), sd])
    order = np.r_[0, 1 + np.argsort(-found.counts[:, 2:].sum(0))]
    before = previous.describe() if previous else {"error_types": [], "communities": []}
    figures, counts = figures[order], found.counts[:, np.r_[0, 1 + order]]
    # Too rare to win by evidence, but without it 15, 15 and 154 look like two unit errors and a good reading.
    if not (np.abs(slope[1:] - 10) < 1).any():
        figures, counts = np.vstack([figures, (10, 0, 5 * size)]), np.pad(counts, ((0, 0), (0, 1)))
    lines = Lines([none, *_named(figures.tolist(), prior[0], quantity.unit, before["error_types"])])
    communities = community_fit.summarize(membership, counts, levels, lines.names, before["communities"])

    progress(0.85, "Weighing neighbours and outside estimates")
    trust = fit_trust(readings, scale, Mixture.of(0.0, *prior), random)
    model = PublishedModel(quantity, tolerance, prior, lines, communities, trust, int(paired.sum()), evidence)
    progress(1.0, "Fitted")
    return model


def _step(value: Floats, truth: Floats) -> Floats:
    """The last decimal place that each pair was written to, from 1 down."""
    steps = 0.1 ** np.arange(7)
    counted = np.array([value, truth])[:, :, None] / steps
    whole = (np.abs(counted - counted.round()) < 1e-6).all(0)
    return (whole * steps).max(1)


def _search(
    pairs: Pairs, levels: Levels, origin: float, random: np.random.Generator, progress: Progress
) -> tuple[Regression, Floats, dict[str, list[dict[str, float]]]]:
    """As in the paper: types for the best communities, and communities for the best types, twice over."""
    membership, sample = np.ones((len(pairs.right), 1)), _sample(pairs, random)
    for turn in range(2):
        progress(0.4 * turn, "Choosing error types")
        by_types = _grow(sample, membership, levels, origin, random)
        found = refine(max(by_types, key=lambda fit: fit.bound), pairs, membership, levels)
        progress(0.4 * turn + 0.2, "Choosing communities")
        lines_bound = found.bound - community_fit.evidence(membership, found.counts, levels)
        by_communities = community_fit.search(found.counts, levels, random)
        membership = max(by_communities, key=lambda grouping: grouping.evidence).membership
    for _ in range(3):
        found = refine(found, pairs, membership, levels)
        membership = community_fit.regroup(membership, found.counts, levels)
    evidence = {
        "error_types": [{"count": count, "evidence": fit.bound} for count, fit in enumerate(by_types, 2)],
        "communities": [
            {"count": count, "evidence": lines_bound + grouping.evidence}
            for count, grouping in enumerate(by_communities, 1)
        ],
    }
    return found, membership, evidence


def _sample(pairs: Pairs, random: np.random.Generator) -> Pairs:
    share = _SEARCHED / max(len(pairs.value), _SEARCHED)
    rows = np.sort(random.permutation(len(pairs.value))[:_SEARCHED])
    listed = pairs.observer[rows], pairs.value[rows], pairs.truth[rows], pairs.rounding[rows]
    return Pairs(*listed, share * pairs.right, share * pairs.rejected, pairs.log_wild)


def _grow(
    pairs: Pairs, membership: Floats, levels: Levels, origin: float, random: np.random.Generator
) -> list[Regression]:
    """The best fit found with each number of types, adding a line at a time.

    A new line starts from one of the paper's priors, or from a vague one through random wrong readings.
    It must be another mistake, not a part of one that has its line.
    """

    def moved(prior: tuple[float, ...]) -> Floats:
        return np.array(prior) + np.eye(6)[2] * (prior[0] - 1) * origin

    typical_miss = float(np.median(np.abs(pairs.value - pairs.truth))) if len(pairs.value) else 0.0
    start = Regression.empty(pairs).extended(np.array(regression.UNKNOWN), 1, 0, 10 + 3 * typical_miss)
    found = [refine(start, pairs, membership, levels)]
    usual = np.quantile(pairs.truth, [0.1, 0.9]) if len(pairs.truth) else np.zeros(1)
    unused = [regression.MENISCUS, regression.UNIT, regression.SLOPE_OUTLIER]
    while len(found) < MOST_TYPES - 1:
        starts = [found[-1].extended(prior, prior[0], prior[2], 0.5) for prior in map(moved, unused)]
        for slope, offset in [*_guesses(pairs, found[-1], random), (1.0, 1e9)]:  # the last stays unused
            vague = np.array(regression.VAGUE, float)
            vague[3] += ((slope - 1) * origin) ** 2  # the line may pivot on zero, far outside the range
            starts.append(found[-1].extended(vague, slope, offset, 0.5))
        tried = [refine(start, pairs, membership, levels, steps=8) for start in starts]
        for best in sorted(range(len(tried)), key=lambda index: -tried[index].bound):
            grown = refine(tried[best], pairs, membership, levels)
            if grown.distinct(usual):
                break
        else:
            break
        found.append(grown)
        unused = [prior for index, prior in enumerate(unused) if index != best]
    return found


def _guesses(pairs: Pairs, fit: Regression, random: np.random.Generator) -> list[tuple[float, float]]:
    """Of many lines through two wrong readings, those that pass by the most that no sharp line explains."""
    x, t = pairs.value, pairs.truth
    sd = np.sqrt(fit.rate / fit.shape)[1:]
    near = np.abs(x[:, None] - fit.mean[1:, 0] * t[:, None] - fit.mean[1:, 1]) < 3 * sd
    loose = np.flatnonzero(~(near & (sd < 3)).any(1))
    if len(loose) < 2:
        return []
    first, second = random.choice(loose, (_RESTARTS, 2, 30)).transpose(1, 0, 2)
    run = t[second] - t[first]
    slope = np.divide(x[second] - x[first], run, out=np.ones_like(run), where=run != 0)
    offset = x[first] - slope * t[first]
    support = (np.abs(x[loose, None, None] - slope * t[loose, None, None] - offset) < 1).sum(0)
    best = np.arange(_RESTARTS), support.argmax(1)
    return list(zip(slope[best].tolist(), offset[best].tolist(), strict=True))


def _named(figures: list[list[float]], usual: float, unit: str, previous: list[dict]) -> list[Line]:
    """`unknown`, then the rest. A line close to one of the last version's keeps its name."""
    kept: dict[int, str] = {}
    for index, (slope, offset, sd) in enumerate(figures[1:], 1):
        for old in previous:
            alike = abs(old["slope"] - slope) <= 0.05 * abs(slope) and abs(old["offset"] - offset) <= max(
                sd, 0.2 * abs(offset)
            )
            if alike and old["name"] not in ("none", "unknown", *kept.values()):
                kept.setdefault(index, old["name"])
    lines = [naming.unknown(*figures[0])]
    for index, (slope, offset, sd) in enumerate(figures[1:], 1):
        # Far from zero, a slope a hair from 1 makes the offset itself meaningless.
        shift = offset + (slope - 1) * usual if abs(slope - 1) < 0.05 else offset
        line = name_line(slope, shift, sd, unit, [*kept.values(), *(line.name for line in lines)])
        lines.append(replace(line, offset=offset, name=kept.get(index, line.name)))
    return lines
