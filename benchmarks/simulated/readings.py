"""Simulated programs of readings in which three people read each event."""

import numpy as np

from app.demo.readings import DAY, START, Simulation, Slip, observe
from app.inference.common import Floats, Ints
from app.inference.readings.data import Quantity


def river(seed: int = 0, observers: int = 60, events: int = 1500, start: float = START) -> Simulation:
    """Levels in whole centimetres, each read by three passers-by. 2 cm off is still right."""
    random = np.random.default_rng(seed)
    slips: dict[str, tuple[float, Slip]] = {
        "inches": (0.03, lambda truth, random: np.round(truth / 2.54)),
        "wrong_metre": (0.04, lambda truth, random: truth + 100),
        "unknown": (0.03, lambda truth, random: np.abs(truth + random.normal(0, 40, len(truth))).round()),
    }
    level = np.minimum(random.lognormal(5, 0.55, events), 780).round()
    event, observer, time = _threes(random, observers, events, start)
    quantity = Quantity("cm", 0, 900, tolerance=2)
    noise = random.normal(0, 0.8, len(event)).round().clip(-2, 2)
    return observe(quantity, observer, level[event], slips, random, noise, event=event, time=time)


def temperature(seed: int = 0, observers: int = 60, events: int = 1500, start: float = START) -> Simulation:
    """Air temperatures in a cold place, each read by three pupils. Half a degree off is still right."""
    random = np.random.default_rng(seed)
    slips: dict[str, tuple[float, Slip]] = {
        "fahrenheit": (0.03, lambda truth, random: 1.8 * truth + 32),
        "dropped_sign": (0.08, lambda truth, random: np.abs(truth)),
        "in_the_sun": (0.03, lambda truth, random: truth + random.normal(5, 0.7, len(truth))),
        "unknown": (0.02, lambda truth, random: truth + random.normal(0, 8, len(truth))),
    }
    air = (
        (-12 * np.cos(np.linspace(0, 2 * np.pi, events)) + random.normal(0, 5, events)).clip(-38, 43).round(1)
    )
    event, observer, time = _threes(random, observers, events, start)
    quantity = Quantity("°C", -40, 45, tolerance=0.5)
    noise = random.normal(0, 0.2, len(event)).clip(-0.5, 0.5)
    return observe(quantity, observer, air[event], slips, random, noise, event=event, time=time)


def _threes(
    random: np.random.Generator, observers: int, events: int, start: float
) -> tuple[Ints, Ints, Floats]:
    event = np.repeat(np.arange(events), 3)
    observer = np.argsort(random.random((events, observers)), axis=1)[:, :3].ravel()
    return event, observer, start + event * DAY / 12 + random.uniform(0, 900, len(event)).round()
