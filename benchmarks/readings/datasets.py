"""The public data sets, as the models take them."""

import csv
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

import numpy as np

from app.demo.readings import RAIN_SLIPS, misread
from app.inference.common import Verdict
from app.inference.readings.data import Quantity, Readings
from benchmarks import SHARED

RAIN = Quantity("mm", 0, 200)


@dataclass
class Data:
    quantity: Quantity
    readings: Readings
    characteristics: list[dict[str, str]]
    splits: dict[str, np.ndarray] = field(default_factory=dict)


def nepal(observers: str = "observers.csv") -> Data:
    readings, characteristics = _verified("nepal-rainfall", observers)
    return Data(RAIN, readings, characteristics, _columns("nepal-rainfall/splits.csv"))


def flocks() -> Data:
    return Data(Quantity("birds", 0, 5000), *_verified("flock-counts", "observers.csv"))


def trentino(seed: int = 0) -> Data:
    """Real rain at real gauges, with simulated errors. Each day's readings arrive in a random order."""
    random = np.random.default_rng(seed)
    rain, stations = _columns("trentino-gauges/rain.csv"), _columns("trentino-gauges/stations.csv")
    index = {name: row for row, name in enumerate(stations["station"])}
    observer = np.array([index[name] for name in rain["station"]])
    truth = rain["rain_mm"].astype(float)
    value, _, _ = misread(observer, truth, RAIN_SLIPS, random)
    days = np.array([datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp() for day in rain["date"]])
    readings = Readings.of(
        observer,
        value,
        true_value=truth,
        verdict=np.where(value == truth, Verdict.CORRECT, Verdict.CORRECTED),
        time=days + random.uniform(8 * 3600, 9 * 3600, len(days)),
        latitude=stations["latitude"].astype(float)[observer],
        longitude=stations["longitude"].astype(float)[observer],
    )
    order = np.argsort(readings.time)
    splits = {"year": rain["date"].astype("U4")[order], "day": days[order]}
    return Data(replace(RAIN, accumulates=True), readings[order], [{} for _ in index], splits)


def _verified(folder: str, observers: str) -> tuple[Readings, list[dict[str, str]]]:
    rows, people = _columns(f"{folder}/observations.csv"), _columns(f"{folder}/{observers}")
    index = {name: row for row, name in enumerate(people.pop("observer"))}
    value, truth = rows["value"].astype(float), rows["true_value"].astype(float)
    readings = Readings.of(
        [index[name] for name in rows["observer"]],
        value,
        true_value=truth,
        verdict=np.where(value == truth, Verdict.CORRECT, Verdict.CORRECTED),
        event=np.unique(rows["event"], return_inverse=True)[1]
        if "event" in rows
        else np.full(len(value), -1),
    )
    return readings, [{name: str(levels[row]) for name, levels in people.items()} for row in index.values()]


def _columns(name: str) -> dict[str, np.ndarray]:
    with open(SHARED / "readings" / name, newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    return dict(zip(header, map(np.array, zip(*rows, strict=True)), strict=True))
