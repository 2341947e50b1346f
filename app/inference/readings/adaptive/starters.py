"""Models that have seen no data, and the assembly that every model shares."""

from dataclasses import replace

import numpy as np

from app.inference.common import Floats
from app.inference.readings import naming
from app.inference.readings.adaptive import constants as c
from app.inference.readings.adaptive import words
from app.inference.readings.adaptive.axis import Axis
from app.inference.readings.adaptive.discovery import Candidate, plain_ways, with_line
from app.inference.readings.adaptive.features import Weights
from app.inference.readings.adaptive.model import AdaptiveModel
from app.inference.readings.adaptive.network import Network
from app.inference.readings.adaptive.noise import Noise
from app.inference.readings.adaptive.observers import Observers
from app.inference.readings.adaptive.prior import Predictor
from app.inference.readings.adaptive.rates import exposure
from app.inference.readings.adaptive.sites import Sites
from app.inference.readings.adaptive.ways import CAREFUL, FALSE_ZERO, LINES, Ways
from app.inference.readings.communities import Communities
from app.inference.readings.context import Trust
from app.inference.readings.data import Quantity, Readings
from app.inference.readings.lines import Lines, choose_tolerance
from app.inference.readings.mixture import Scale

_RANKS = (np.arange(200) + 0.5) / 200


def starter(quantity: Quantity) -> AdaptiveModel:
    """For any quantity: values anywhere in range, and a slim chance of each familiar slip."""
    span = quantity.maximum - quantity.minimum
    step = 10 ** np.floor(np.log10(span / 100))
    slips = {(0.1, 0.0), (10.0, 0.0), *naming.conversions(quantity.unit).values()}
    slips |= {(-1.0, 0.0)} if quantity.minimum < 0 else set()
    seeds = [
        Candidate(slope, offset, step * min(abs(slope), 1), c.SLIP_SHARE) for slope, offset in sorted(slips)
    ]
    values = quantity.minimum + span * _RANKS ** (6 if quantity.accumulates else 1)
    return _untrained(quantity, seeds, step, span / 20, values, quantity.accumulates, dry=1.0)


def rainfall_starter(quantity: Quantity) -> AdaptiveModel:
    """The error types of Eisma et al. (2023), with dry days, and rain read mostly in whole millimetres."""
    seeds = [
        Candidate(0.1, 0.0, 0.08, 0.006),
        Candidate(1.0, 2.3, 0.6, 0.055),
        Candidate(10.0, 0.0, 2.0, 0.0003),
    ]
    values = np.minimum(np.round(20 * np.log(0.65 / _RANKS)).clip(0), quantity.maximum)
    values[::50] += 0.5
    return _untrained(quantity, seeds, 1.0, 10.0, values, True, dry=0.02)


def _untrained(
    quantity: Quantity, seeds: list[Candidate], step: float, sd: float, values: Floats, rain: bool, dry: float
) -> AdaptiveModel:
    """`values` are typical ones. `dry` is how much likelier mistakes are where the true value is 0."""
    ways = plain_ways(Scale(quantity.minimum, quantity.maximum, False, step), True, step, sd, values)
    tolerance = choose_tolerance(quantity, Readings.of([], []))
    if any(tolerance):  # then careful readers of one event differ, mostly within it
        knots = np.linspace(quantity.minimum, quantity.maximum, 41)
        scatter = np.maximum(np.maximum(tolerance[0], tolerance[1] * np.abs(knots)) / 3, ways.scale.speck)
        ways = replace(
            ways, exact=False, noise=Noise(knots, 0 * knots, scatter, np.ones(41), 0.0), near_width=10.0
        )
    for seed in seeds:
        ways = with_line(ways, seed)
    ways = replace(ways, at_zero=np.where(np.arange(len(ways)) == CAREFUL, 1, dry))
    rain &= quantity.minimum == 0
    if not rain:  # nothing says yet whether 0 is a usual value
        ways.share[FALSE_ZERO] *= step / (quantity.maximum - quantity.minimum)
    axis = Axis(0.5 if rain else 1.0, step / 2 * rain, quantity.minimum, quantity.maximum)
    places = axis.forward(values)
    sites = Sites.blank(axis, float(places.mean()), float(places.std()))
    network = Network(replace(sites, totals=quantity.accumulates), Predictor.usual(rain), ways)
    return assemble(quantity, tolerance, network, values, np.array(seeds), [])


def assemble(
    quantity: Quantity,
    tolerance: tuple[float, float],
    network: Network,
    values: Floats,
    seeds: Floats,
    known: list[dict],
) -> AdaptiveModel:
    """A model that knows nothing yet of how observers differ. `known` are the last version's error types."""
    ways = network.ways
    seen = ways.share * np.maximum(exposure(network, values[: c.RATE_ROWS]), 0.01)
    seen[CAREFUL], values = 1 - seen[1:].sum(), values[values != 0]
    middle = np.quantile(values, np.linspace(0, 1, 21)[1:-1]) if len(values) else values
    landmarks = np.unique(np.r_[quantity.minimum, middle, quantity.maximum])
    model = AdaptiveModel(
        quantity=quantity,
        network=network,
        observers=Observers(tolerance, landmarks, Weights.usual(len(ways))),
        lines=_named(ways, quantity, any(tolerance), known),
        communities=Communities.one(np.ones(1)),
        trust=Trust(reach=None),
        seeds=seeds,
        report={"trained": False, "verified_readings": 0, "evidence": {"communities": [], "error_types": []}},
    )
    rates = np.bincount(model.type_of_outcome, np.append(seen, [0.01 * any(tolerance), 0]))
    return replace(model, communities=Communities.one(rates / rates.sum()))


def _named(ways: Ways, quantity: Quantity, tolerant: bool, known: list[dict]) -> Lines:
    """A line that has only drifted keeps its name, even across the border between two names."""
    middle = ways.noise.knots[len(ways.noise.knots) // 2]
    scatter = float(ways.scale.back(middle + ways.noise.sd_at(middle)) - ways.scale.back(middle))
    none, imprecise = naming.none(0.0 if ways.exact else scatter), replace(words.IMPRECISE, sd=scatter)
    unknown = naming.unknown(1.0, 0.0, scatter * (1 if ways.exact else 3))
    found = np.array([ways.slope, ways.offset, ways.sd]).T[LINES].tolist()
    fixed = {line.name for line in (none, imprecise, unknown, *words.FAULTS)}
    free = [line for line in known if line["name"] not in fixed]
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
            slope, offset, float(np.hypot(sd, slope * none.sd)), quantity.unit, [*names.values()]
        )
        lines.append(replace(line, name=names.setdefault(index, line.name)))
    faults = words.FAULTS if quantity.accumulates else words.FAULTS[:2]
    return Lines([none, *lines, *faults, *[imprecise] * tolerant, unknown])
