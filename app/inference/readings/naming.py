"""Names and words for error types. They follow from the line alone, so they hold from version to version."""

import math

from app.inference.readings.lines import Line
from app.inference.readings.reasons import amount

# For a program's unit: the other units that people use, and the line that a reading in them follows.
_OTHER_UNITS = {
    "mm": {"inches": (1 / 25.4, 0.0), "centimetres": (0.1, 0.0)},
    "cm": {
        "inches": (1 / 2.54, 0.0),
        "feet": (1 / 30.48, 0.0),
        "metres": (0.01, 0.0),
        "millimetres": (10.0, 0.0),
    },
    "m": {"feet": (1 / 0.3048, 0.0), "centimetres": (100.0, 0.0)},
    "in": {"millimetres": (25.4, 0.0), "centimetres": (2.54, 0.0)},
    "ft": {"metres": (0.3048, 0.0), "inches": (12.0, 0.0)},
    "°C": {"Fahrenheit": (1.8, 32.0)},
    "°F": {"Celsius": (1 / 1.8, -32 / 1.8)},
    "kg": {"pounds": (2.20462, 0.0)},
    "g": {"ounces": (1 / 28.3495, 0.0)},
    "lb": {"kilograms": (1 / 2.20462, 0.0)},
}
_WORDS = {
    "mm": "millimetres",
    "cm": "centimetres",
    "m": "metres",
    "in": "inches",
    "ft": "feet",
    "°C": "Celsius",
    "°F": "Fahrenheit",
    "kg": "kilograms",
    "g": "grams",
    "lb": "pounds",
}
_SPELLINGS = {word.lower(): unit for unit, word in _WORDS.items()} | {unit.lower(): unit for unit in _WORDS}
_SPELLINGS |= {"inch": "in", "c": "°C", "degc": "°C", "f": "°F", "degf": "°F"}


def conversions(unit: str) -> dict[str, tuple[float, float]]:
    """Slope and offset of a reading given in another unit, by that unit's name."""
    return _OTHER_UNITS.get(_SPELLINGS.get(unit.lower().replace("meter", "metre"), ""), {})


def slip_name(other: str, slope: float) -> str:
    """The error type of a reading in one of the `conversions`."""
    return "unit" if slope == 0.1 else other.lower()


def none(sd: float = 0.0) -> Line:
    return Line("none", "right", "", 1.0, 0.0, sd)


def unknown(slope: float, offset: float, sd: float) -> Line:
    advice = "Please look twice at what you measured and what you typed before you send it."
    return Line("unknown", "wrong in no usual way", advice, slope, offset, sd)


def name_line(slope: float, offset: float, sd: float, unit: str, taken: list[str]) -> Line:
    """A line in the program's own unit, with a name that is not yet `taken`."""
    stem, label, advice = _words(slope, offset, sd, unit)
    name = next(n for n in (stem, *(f"{stem}_{i}" for i in range(2, len(taken) + 3))) if n not in taken)
    return Line(name, label, advice, slope, offset, sd)


def _words(slope: float, offset: float, sd: float, unit: str) -> tuple[str, str, str]:
    own = _SPELLINGS.get(unit.lower().replace("meter", "metre"), "")
    for other, (factor, shift) in conversions(unit).items():
        if abs(slope / factor - 1) < 0.06 and (not shift or abs(offset / shift - 1) < 0.2):
            name = slip_name(other, factor)
            return name, f"in {other}, not {_WORDS[own]}", f"Please report in {_WORDS[own]}, not {other}."
    if abs(slope + 1) < 0.1 and abs(offset) <= max(3 * sd, 1):
        return (
            "sign",
            "missing its sign, or given the wrong one",
            "Please check the minus sign before you send.",
        )
    power = round(math.log10(slope)) if slope > 0 else 0
    if power and abs(power) <= 3 and abs(slope / 10**power - 1) < 0.1:
        way = "large" if power > 0 else "small"
        name = "unit" if power == -1 else f"{10 ** abs(power)}_times_too_{way}"
        advice = f"Please check the decimal point, and report in {unit}."
        return name, f"{10 ** abs(power):,} times too {way}", advice
    if abs(slope - 1) < 0.05:
        way = "high" if offset > 0 else "low"
        if own == "mm" and 1 <= offset <= 4:
            label = "read at the top of the water's curve (the meniscus)"
            return (
                "meniscus",
                label,
                "Please read the gauge at eye level, at the bottom of the water's curve.",
            )
        size = amount(float(f"{abs(offset):.2g}"), unit)
        advice = f"Some readings were about {size} too {way}. Please check the zero mark and the scale."
        return f"too_{way}", f"about {size} too {way}", advice
    advice = "Please check which scale you read, and how you read it."
    if slope > 1:
        return "overestimate", f"about {slope:.2g} times the true value", advice
    if slope > 0.005:
        return "underestimate", f"about {slope:.0%} of the true value", advice
    if slope < -0.005:
        return "reversed", "read from the wrong end of the scale", advice
    return "fixed_value", "a stock value, not a measurement", "Please report only what you measured."
