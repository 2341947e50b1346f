"""Models that have seen no data, and the assembly that every model shares."""

from dataclasses import replace

import numpy as np

from app.inference.common import Floats
from app.inference.readings import naming
from app.inference.readings.adaptive import teaching
from app.inference.readings.adaptive.discovery import Candidate, plain_ways, with_line
from app.inference.readings.adaptive.features import Weights
from app.inference.readings.adaptive.habits import Leanings, Variety
from app.inference.readings.adaptive.model import AdaptiveModel
from app.inference.readings.adaptive.noise import Noise
from app.inference.readings.adaptive.population import Population
from app.inference.readings.adaptive.prior import fit_prior
from app.inference.readings.adaptive.ways import CAREFUL, LINES, NEAR, Ways
from app.inference.readings.communities import Communities
from app.inference.readings.context import Trust
from app.inference.readings.data import Quantity, Readings
from app.inference.readings.lines import Lines, choose_tolerance
from app.inference.readings.mixture import Mixture, Scale
from app.inference.readings.scores import typical

_RANKS = (np.arange(200) + 0.5) / 200
_NOTHING = np.zeros(0)


def starter(quantity: Quantity) -> AdaptiveModel:
    """For any quantity: values anywhere in range, and a slim chance of each familiar slip."""
    span = quantity.maximum - quantity.minimum
    step = 10 ** np.floor(np.log10(span / 100))
    slips = {(0.1, 0.0), (10.0, 0.0), *naming.conversions(quantity.unit).values()}
    slips |= {(-1.0, 0.0)} if quantity.minimum < 0 else set()
    seeds = [Candidate(slope, offset, step * min(abs(slope), 1), 0.003) for slope, offset in sorted(slips)]
    values = quantity.minimum + span * _RANKS
    prior = fit_prior(_NOTHING, Scale(quantity.minimum, quantity.maximum), np.random.default_rng(0))
    return _untrained(quantity, seeds, step, span / 20, prior, values, _NOTHING)


def rainfall_starter(quantity: Quantity) -> AdaptiveModel:
    """The error types of Eisma et al. (2023), with dry days, and rain read mostly in whole millimetres."""
    seeds = [
        Candidate(0.1, 0.0, 0.08, 0.006),
        Candidate(1.0, 2.3, 0.6, 0.055),
        Candidate(10.0, 0.0, 2.0, 0.0003),
    ]
    prior = Mixture.of(np.log([0.3, 0.25, 0.1, 0.35]), [6, 20, 50, 0], np.array([4, 12, 50, 0]) ** 2)
    values = np.minimum(np.round(20 * np.log(0.65 / _RANKS)).clip(0), quantity.maximum)
    values[::50] += 0.5
    return _untrained(quantity, seeds, 1.0, 10.0, prior, values, values, dry=-4.0)


def _untrained(
    quantity: Quantity,
    seeds: list[Candidate],
    step: float,
    sd: float,
    prior: Mixture,
    values: Floats,
    written: Floats,
    dry: float = 0.0,
) -> AdaptiveModel:
    """`values` are typical ones, and `written` any that show how people round.

    `dry` is the log of how much rarer mistakes are where the true value is one of the prior's points.
    """
    ways = plain_ways(Scale(quantity.minimum, quantity.maximum, False, step), True, step, sd, values)
    tolerance = choose_tolerance(quantity, Readings.of([], []))
    if any(tolerance):  # then careful readers of one event differ, mostly within it
        knots = np.linspace(quantity.minimum, quantity.maximum, 41)
        scatter = np.maximum(np.maximum(tolerance[0], tolerance[1] * np.abs(knots)) / 3, ways.scale.speck)
        noise = Noise(knots, 0 * knots, scatter, np.ones(len(knots)), 0.0)
        ways = replace(ways, exact=False, noise=noise, near_width=10.0)
    for seed in seeds:
        ways = with_line(ways, seed)
    population = Population.of(
        ways, prior, np.where(np.arange(len(ways)) == CAREFUL, 0.0, dry), values, written
    )
    model = assemble(quantity, tolerance, population, np.array(seeds), [])
    return with_priorities(
        model, Readings.of(np.zeros(len(values)), values), model.profiles(Readings.of([], []), [{}])
    )


def assemble(
    quantity: Quantity,
    tolerance: tuple[float, float],
    population: Population,
    seeds: Floats,
    known: list[dict],
) -> AdaptiveModel:
    """A model that knows nothing yet of how observers differ. `known` are the last version's error types."""
    ways = population.ways
    lines = _named(ways, quantity.unit, any(tolerance), known)
    rates = np.array([*ways.share[:NEAR], *([0.01] if any(tolerance) else []), ways.share[NEAR:].sum()])
    return AdaptiveModel(
        quantity=quantity,
        tolerance=tolerance,
        population=population,
        lines=lines,
        weights=Weights.usual(len(ways)),
        variety=Variety(),
        leanings=Leanings({}),
        communities=Communities.one(rates / rates.sum()),
        trust=Trust(),
        by_consensus=False,
        seeds=seeds,
        typical_priorities=_NOTHING,
        report={"trained": False, "verified_readings": 0, "evidence": {"communities": [], "error_types": []}},
    )


def with_priorities(
    model: AdaptiveModel, readings: Readings, profiles: Floats, count: int | None = None
) -> AdaptiveModel:
    return replace(model, typical_priorities=typical(model.score(readings, profiles, count).priority))


def _named(ways: Ways, unit: str, tolerant: bool, known: list[dict]) -> Lines:
    """A line that has only drifted keeps its name, even across the border between two names."""
    middle = ways.noise.knots[len(ways.noise.knots) // 2]
    scatter = float(ways.scale.back(middle + ways.noise.sd_at(middle)) - ways.scale.back(middle))
    fixed = naming.none(0.0 if ways.exact else scatter), replace(teaching.IMPRECISE, sd=scatter)
    found = np.array([ways.slope, ways.offset, ways.sd]).T[LINES].tolist()
    free = [line for line in known if line["name"] not in ("none", "unknown", teaching.IMPRECISE.name)]
    names: dict[int, str] = {}
    for index, (slope, offset, _) in enumerate(found):
        for old in free:
            alike = abs(slope - old["slope"]) <= 0.15 * abs(old["slope"])
            if alike and abs(offset - old["offset"]) <= 0.4 * abs(old["offset"]) + (slope != 1) * ways.step:
                names[index] = old["name"]
                free.remove(old)
                break
    lines = []
    for index, (slope, offset, sd) in enumerate(found):
        line = naming.name_line(
            slope, offset, float(np.hypot(sd, slope * fixed[CAREFUL].sd)), unit, [*names.values()]
        )
        lines.append(replace(line, name=names.setdefault(index, line.name)))
    unknown = naming.unknown(1.0, 0.0, scatter * (1 if ways.exact else 3))
    return Lines([fixed[0], *lines, *fixed[1 : 1 + tolerant], unknown])
