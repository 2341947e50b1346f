"""Real networks with no verdicts, and the errors that are simulated on top of them."""

import csv
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache, partial

import numpy as np

from app.inference.readings.data import Qualifier, Quantity, Readings
from benchmarks import SHARED

DAY = 86_400
PLANTED_SHARE = 0.02  # of the rows


@dataclass(frozen=True)
class Network:
    """Oldest first. `planted` names each row's simulated error, and `row` is its place in the source."""

    quantity: Quantity
    readings: Readings
    planted: np.ndarray
    row: np.ndarray
    known: np.ndarray  # the places in the source of rows that its own notes call wrong


def _network(quantity, site, time, value, latitude=np.nan, longitude=np.nan, observer=None, trace=False):
    site, value = np.unique(site, return_inverse=True)[1], np.array(value, float)
    columns = {"site": site, "time": time, "latitude": latitude, "longitude": longitude}
    columns |= {"qualifier": np.multiply(trace, Qualifier.TRACE), "key": np.arange(len(site))}
    readings = Readings.of(
        site if observer is None else np.unique(observer, return_inverse=True)[1],
        value,
        **{name: np.broadcast_to(column, len(site)) for name, column in columns.items()},
    )
    rows = np.flatnonzero((value >= quantity.minimum) & (value <= quantity.maximum))
    rows = rows[np.argsort(readings.time[rows], kind="stable")]
    return Network(quantity, readings[rows], np.full(len(rows), "", object), rows, rows[:0])


@cache
def _table(name: str) -> dict[str, np.ndarray]:
    with open(SHARED / "readings" / name, newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file, skipinitialspace=True)
    return dict(zip(header, map(np.array, zip(*rows, strict=True)), strict=True))


def _numbers(cells) -> np.ndarray:
    return np.array([float(cell) if cell not in ("", "NA", "T") else np.nan for cell in cells])


def _times(cells, form: str) -> np.ndarray:
    return np.array([datetime.strptime(cell, form).replace(tzinfo=UTC).timestamp() for cell in cells])


def vermont() -> Network:
    table = _table("vermont-rain/export.csv")
    cells = table["TotalPrecipAmt"]
    time = _times(table["ObservationDate"] + table["ObservationTime"], "%m/%d/%y%I:%M %p")
    value = np.where(cells == "T", 0, _numbers(cells))
    place = _numbers(table["Latitude"]), _numbers(table["Longitude"])
    quantity = Quantity("in", 0, 12, accumulates=True)
    return _network(quantity, table["StationNumber"], time, value, *place, trace=cells == "T")


def trentino() -> Network:
    table, stations = _table("trentino-gauges/rain.csv"), _table("trentino-gauges/stations.csv")
    table = {name: column[table["date"] >= "2004"] for name, column in table.items()}
    time, quantity = _times(table["date"], "%Y-%m-%d"), Quantity("mm", 0, 300, accumulates=True)
    place = _places(table["station"], stations["station"], stations["latitude"], stations["longitude"])
    return _network(quantity, table["station"], time, _numbers(table["rain_mm"]), *place)


def back_bay(column: str, quantity: Quantity) -> Network:
    table = _table("back-bay-water/visits.csv")
    kept = (table["Read_Date"] != "") & (table["Site_Id"] != "")
    table = {name: cells[kept] for name, cells in table.items()}
    time, value = _times(table["Read_Date"], "%m/%d/%Y"), _numbers(table[column])
    network = _network(quantity, np.char.upper(table["Site_Id"]), time, value, observer=table["Field_Tech"])
    return replace(network, known=np.flatnonzero((value > 40) & (quantity.unit == "°C")))  # in Fahrenheit


def sunapee(column: str, quantity: Quantity) -> Network:
    table, stations = _table("sunapee-water/chemistry.csv"), _table("sunapee-water/stations.csv")
    place = _places(table["STATION"], stations["station"], stations["lat_dd"], stations["lon_dd"])
    time, nobody = _times(table["DATE"], "%Y-%m-%d"), np.zeros(len(table["DATE"]))
    network = _network(quantity, table["STATION"], time, _numbers(table[column]), *place, observer=nobody)
    flags = _table("sunapee-water/curator-flags.csv")
    return replace(
        network, known=np.flatnonzero(np.isin(table["ROW"], flags["ROW"][flags["column"] == column]))
    )


def _places(site, names, latitude, longitude) -> np.ndarray:
    known = dict(zip(names, zip(_numbers(latitude), _numbers(longitude), strict=True), strict=True))
    return np.array([known.get(name, (np.nan, np.nan)) for name in site]).T


class Planter:
    """Each method tries one error at a row. It gives the new values by row, NaN for a row that goes."""

    def __init__(self, network: Network, random: np.random.Generator) -> None:
        self.readings, self.value, self.random = network.readings, network.readings.value, random
        self.wet = 4 / 25.4 if network.quantity.unit == "in" else 4.0  # 4 mm
        self.least = self.wet / 2 if network.quantity.accumulates else 0

    def following(self, row: int, count: int, daily: bool = False) -> np.ndarray | None:
        rows = row + np.flatnonzero(self.readings.site[row:] == self.readings.site[row])[:count]
        days = np.diff(self.readings.time[rows]) / DAY
        return rows if len(rows) == count and (not daily or (np.abs(days - 1) < 0.4).all()) else None

    def false_zero(self, row):
        return self.value[row] >= self.wet and {row: 0}

    def several_days(self, row, left=np.nan):
        rows = self.following(row, 3, daily=True)
        if rows is not None and self.value[rows[:2]].sum() >= self.wet:
            return {rows[0]: left, rows[1]: left, rows[2]: self.value[rows].sum()}

    def zeros_then_total(self, row):
        return self.several_days(row, left=0)

    def wrong_day(self, row):
        rows = self.following(row, 2, daily=True)
        if rows is not None and self.value[row] == 0 and self.value[rows[1]] >= self.wet:
            return {row: self.value[rows[1]], rows[1]: 0}

    def times_ten(self, row):
        return self.value[row] > self.least and {row: self.value[row] * 10}

    def tenth(self, row):
        return self.value[row] > 2 * self.least and {row: self.value[row] / 10}

    def fahrenheit(self, row):
        return {row: self.value[row] * 1.8 + 32}

    def ten_off(self, row):
        return {row: self.value[row] + self.random.choice([-10, 10])}

    def stuck(self, row):
        rows = self.following(row, 5)
        return rows is not None and dict.fromkeys(rows[1:], self.value[row])

    def other_site(self, row):
        others = (self.readings.time == self.readings.time[row]) & (
            self.readings.site != self.readings.site[row]
        )
        return others.any() and {row: self.random.choice(self.value[others])}

    def swapped_digits(self, row):
        digits = list(f"{self.value[row]:g}")
        places = [i for i, digit in enumerate(digits) if digit.isdigit() and float(self.value[row])]
        places = [i for i in places if i >= next((i for i in places if digits[i] != "0"), 0)]
        if len(places) > 1:
            digits[places[0]], digits[places[1]] = digits[places[1]], digits[places[0]]
            return {row: float("".join(digits))}

    def doubled_or_halved(self, row):
        return self.value[row] > 2 * self.least and {row: self.value[row] * self.random.choice([0.5, 2])}

    def other_time(self, row):
        own = self.value[self.readings.site == self.readings.site[row]]
        value = self.random.choice(own)
        return abs(value - self.value[row]) > own.std() and {row: value}


def plant(network: Network, kinds: tuple[str, ...], seed: int) -> Network:
    """As many rows of each kind, within the range and written to the digits of the data."""
    random, quantity = np.random.default_rng(seed), network.quantity
    planter, value, planted = Planter(network, random), network.readings.value.copy(), network.planted.copy()
    digits = next((d for d in range(4) if np.mean(value.round(d) == value) > 0.97), 3)
    touched = np.zeros(len(value), bool)
    for kind in kinds:
        wanted = PLANTED_SHARE * len(value) / len(kinds)
        for row in random.permutation(len(value)):
            if wanted <= 0:
                break
            if not (changes := getattr(planter, kind)(row)):
                continue
            rows, new = np.array(list(changes)), np.round(list(changes.values()), digits)
            differs = new != value[rows]
            outside = (new < quantity.minimum) | (new > quantity.maximum)
            if differs.any() and not touched[rows].any() and not outside.any():
                value[rows], planted[rows[differs]], touched[rows] = new, kind, True
                wanted -= np.count_nonzero(differs & ~np.isnan(new))
    qualifier = np.where(planted == "", network.readings.qualifier, 0)
    kept = ~np.isnan(value)
    readings = replace(network.readings, value=value, qualifier=qualifier)
    return Network(quantity, readings[kept], planted[kept], network.row[kept], network.known)


RAIN = ("false_zero", "several_days", "times_ten", "tenth", "wrong_day")
HEAT = ("fahrenheit", "times_ten", "ten_off", "stuck")
WATER = ("times_ten", "tenth", "other_site", "stuck")
# Kinds that the model has no error type for, and was not tuned on.
UNFORESEEN = ("swapped_digits", "doubled_or_halved", "other_time")

SERIES: dict[str, tuple[Callable[[], Network], tuple[str, ...]]] = {
    "vermont-rain": (vermont, RAIN),
    "back-bay-temperature": (partial(back_bay, "Water Temp (?C)", Quantity("°C", -5, 100)), HEAT),
    "sunapee-conductivity": (partial(sunapee, "COND", Quantity("µS/cm", 0, 10_000)), WATER),
    "back-bay-ph": (partial(back_bay, "pH (standard units)", Quantity("pH", 0, 14)), WATER),
    "back-bay-salinity": (partial(back_bay, "Salinity (ppt)", Quantity("ppt", 0, 40)), WATER),
    "sunapee-turbidity": (partial(sunapee, "TURBIDITY", Quantity("NTU", 0, 1000)), WATER),
    "trentino-rain": (trentino, RAIN),
    "back-bay-oxygen": (partial(back_bay, "Dissolved Oxygen (mg/L)", Quantity("mg/L", 0, 25)), WATER),
    "back-bay-secchi": (partial(back_bay, "Secchi Depth (m)", Quantity("m", 0, 10)), WATER),
    "back-bay-depth": (partial(back_bay, "Water Depth (m)", Quantity("m", 0, 15)), WATER),
    "back-bay-air": (partial(back_bay, "Air Temp (?F)", Quantity("°F", -20, 120)), WATER),
    "sunapee-ph": (partial(sunapee, "PH", Quantity("pH", 0, 14)), WATER),
    "sunapee-phosphorus": (partial(sunapee, "TP", Quantity("mg/L", 0, 5)), WATER),
}
