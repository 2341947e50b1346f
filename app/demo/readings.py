"""The demo's simulated rain gauges, and the planting of error types in any true values."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from app.inference.common import Bools, Floats, Ints, Verdict
from app.inference.readings.data import Quantity, Readings

DAY = 86_400.0
START = 1_748_736_000.0  # 1 June 2025, UTC

Slip = Callable[[Floats, np.random.Generator], Floats]  # true values to wrong readings


@dataclass(frozen=True)
class Simulation:
    """Every reading is verified, and they come oldest first. `unverified` hides verdicts."""

    quantity: Quantity
    readings: Readings
    characteristics: list[dict[str, str]]
    planted: list[str]  # each reading's error type


RAIN_SLIPS: dict[str, tuple[float, Slip]] = {
    "meniscus": (
        0.05,
        lambda truth, random: np.where(truth > 0, truth + random.normal(2.3, 0.45, len(truth)), 0),
    ),
    "unit": (0.015, lambda truth, random: truth / 10),
    "unknown": (0.025, lambda truth, random: np.abs(0.96 * truth + random.normal(3.5, 10.5, len(truth)))),
    "tenfold": (0.002, lambda truth, random: truth * 10),
}


def rain(seed: int = 0, observers: int = 40, days: int = 120, start: float = START) -> Simulation:
    """Morning readings of gauges in one valley. A fifth of the observers share a gauge with another."""
    random = np.random.default_rng(seed)
    gauges = observers - observers // 5
    gauge_of = np.arange(observers) % gauges
    places = random.uniform(-12, 12, (gauges, 2))  # km
    kernel = np.exp(-np.linalg.norm(places[:, None] - places, axis=2) / 15)
    local = random.normal(size=(days, gauges)) @ np.linalg.cholesky(kernel).T
    fallen = np.round(
        np.minimum(9 * np.maximum(random.normal(0.5, 1, (days, 1)) + 0.4 * local, 0) ** 1.7, 190)
    )

    day, observer = np.nonzero(random.random((days, observers)) < random.uniform(0.5, 0.95, observers))
    gauge = gauge_of[observer]
    shared = np.bincount(gauge_of)[gauge] > 1
    return observe(
        Quantity("mm", 0, 200),
        observer,
        fallen[day, gauge].astype(float),
        RAIN_SLIPS,
        random,
        event=np.where(shared, day * gauges + gauge, -1),
        time=start + day * DAY + random.uniform(3600, 3 * 3600, len(day)).round(),
        latitude=(27.7 + places[gauge, 0] / 111).round(4),
        longitude=(85.3 + places[gauge, 1] / 98).round(4),
    )


def misread(
    observer: Ints, truth: Floats, slips: dict[str, tuple[float, Slip]], random: np.random.Generator
) -> tuple[Floats, Ints, Bools]:
    """Readings, their error types (0 for none, then as in `slips`), and which observers are careless.

    Three in ten are careless, and make most of the mistakes. Everyone favours some over others.
    """
    observers = observer.max() + 1
    careless = random.random(observers) < 0.3
    rates = np.array([rate for rate, _ in slips.values()]) * random.gamma(1, size=(observers, len(slips)))
    rates *= np.where(careless, 2.5, 0.35)[:, None]
    rates /= np.maximum(rates.sum(1, keepdims=True) / 0.6, 1)
    kind = (1 + (random.random((len(truth), 1)) > rates.cumsum(1)[observer]).sum(1)) % (len(slips) + 1)
    value = truth.copy()
    for index, (_, slip) in enumerate(slips.values(), 1):
        value[kind == index] = slip(truth[kind == index], random)
    return value.round(1), kind, careless


def observe(
    quantity: Quantity,
    observer: Ints,
    truth: Floats,
    slips: dict[str, tuple[float, Slip]],
    random: np.random.Generator,
    noise: Floats | float = 0.0,
    **columns: Floats | Ints,
) -> Simulation:
    value, kind, careless = misread(observer, truth, slips, random)
    value = np.where(kind == 0, value + noise, value).round(1) + 0.0
    kind[np.abs(value - truth) <= (quantity.tolerance or 0) + 1e-9] = 0
    verdict = np.where(value == truth, Verdict.CORRECT, Verdict.CORRECTED)
    readings = Readings.of(observer, value, true_value=truth, verdict=verdict, **columns)
    # Training matters and age does not. A tenth of the observers say nothing of themselves.
    characteristics = [
        {
            "training": "workshop" if random.random() < (0.2 if sloppy else 0.7) else "leaflet",
            "age": str(random.choice(["under 18", "18 to 25", "over 25"])),
        }
        if random.random() < 0.9
        else {}
        for sloppy in careless
    ]
    order, names = np.argsort(readings.time, kind="stable"), ["none", *slips]
    return Simulation(quantity, readings[order], characteristics, [names[index] for index in kind[order]])
