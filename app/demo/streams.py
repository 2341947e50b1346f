"""A simulated stream program: weekly visits that measure five quantities, with planted mistakes."""

from typing import Any

import numpy as np

from app.demo.readings import DAY, START, Slip, misread

LIMIT = 0.01  # of detection, for phosphorus
QUANTITIES: dict[str, dict[str, Any]] = {
    "water temperature": {"unit": "°C", "minimum": -2, "maximum": 40},
    "air temperature": {"unit": "°C", "minimum": -30, "maximum": 50},
    "oxygen": {"unit": "mg/L", "minimum": 0, "maximum": 25},
    "pH": {"unit": "pH", "minimum": 0, "maximum": 14},
    "phosphorus": {"unit": "mg/L", "minimum": 0, "maximum": 5, "detection_limit": LIMIT},
}
SITES = ("Mill bridge", "Ford", "Old weir", "School pond outlet", "Alder bend", "Town culvert")
_OF_HEAT: dict[str, tuple[float, Slip]] = {
    "fahrenheit": (0.02, lambda truth, random: 1.8 * truth + 32),
    "ten_off": (0.01, lambda truth, random: truth + 10),
}
_OF_OTHERS: dict[str, tuple[float, Slip]] = {"tenth": (0.015, lambda truth, random: truth / 10)}


def visits(seed: int = 0, weeks: int = 70, start: float = START) -> list[tuple[dict[str, Any], float]]:
    """Each reading as an app would send it, but with its time in seconds, and its true value."""
    random = np.random.default_rng(seed)
    week, site = np.nonzero(random.random((weeks, len(SITES))) < 0.9)
    time = start + (7 * week + site) * DAY + random.uniform(8, 11, len(week)).round(1) * 3600
    season = -np.cos(2 * np.pi * (time / DAY - 20) / 365.25)

    def noise(between: float, within: float) -> Any:
        return random.normal(0, between, len(SITES))[site] + random.normal(0, within, len(site))

    weather = random.normal(0, 4, len(site))
    water = 12 + 7 * season + 0.6 * weather + noise(1, 0.7)
    truths = [
        water.clip(0).round(1),
        (11 + 10 * season + weather).round(1),
        (13.5 - 0.25 * water + noise(0.6, 0.4)).round(1),
        (7.3 + noise(0.3, 0.15)).round(1),
        np.exp(np.log(0.025) + noise(0.5, 0.4)).round(3),
    ]
    sent = []
    for (name, quantity), truth in zip(QUANTITIES.items(), truths, strict=True):
        slips = _OF_HEAT if quantity["unit"] == "°C" else _OF_OTHERS
        misreading, kind, _ = misread(site, truth, slips, random)
        values = np.where((kind == 0) | (name == "phosphorus"), truth, misreading).tolist()
        for row, (at, value) in enumerate(zip(site.tolist(), values, strict=True)):
            body = {
                "id": f"visit-{row + 1}/{name}",
                "observer": f"volunteer-{at + 1}",
                "site": SITES[at],
                "latitude": round(51.2 + 0.013 * at, 3),
                "longitude": round(-2.6 + 0.02 * (at % 3), 3),
                "observed_at": float(time[row]),
                "quantity": name,
                "value": value,
            }
            if value < quantity.get("detection_limit", -np.inf):
                body |= {"value": LIMIT, "qualifier": "at_most"}
            sent.append((body, float(truth[row])))
    return sorted(sent, key=lambda one: one[0]["observed_at"])
