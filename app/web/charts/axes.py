"""Scales of values and of time, with their ticks."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from dateutil.relativedelta import relativedelta

from app.web.charts.svg import Box

_SECONDS = {"hours": 3600, "days": 86_400, "months": 2_629_800, "years": 31_557_600}
_STEPS = {"hours": (1, 3, 6, 12), "days": (1, 2, 4, 7, 14), "months": (1, 2, 3, 6)}


def short(value: float) -> str:
    """For a tick or a label, where room is scarce."""
    return f"{value / 1000:.4g}k" if 1e5 <= abs(value) < 1e7 else f"{value + 0.0:.5g}"


def round_step(least: float) -> float:
    """The first of 1, 2, 5, 10, 20 and so on, or of their tenths, that is at least this."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least * (1 - 1e-9))


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    root: bool = False  # so that a light shower and none can be told apart beside a storm

    @classmethod
    def over(cls, low: float, high: float, root: bool = False) -> "Scale":
        """With a margin at each end."""
        if root:
            return cls(0, 1.12 * high or 1, True)
        margin = 0.07 * (high - low) if high - low > 1e-9 * (1 + abs(high)) else 0.1 * abs(high) + 1
        return cls(low - margin, high + margin)

    def __call__(self, value: float) -> float:
        share = min(max((value - self.low) / (self.high - self.low), -9), 9)
        return 0.03 + 0.97 * math.copysign(math.sqrt(abs(share)), share) if self.root else share

    def within(self, value: float) -> float:
        return min(max(self(value), 0), 1)

    def ticks(self, most: int = 6) -> list[float]:
        if self.root:
            wanted = (round_step(self.high * share) for share in (0.015, 0.09, 0.25, 0.5))
            return [0, *sorted({tick for tick in wanted if tick <= self.high})]
        step = round_step((self.high - self.low) / most)
        return [step * n for n in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]


def upright(
    box: Box, scale: Scale, title: str, words: Callable[[float], str] = short, least: float = 0
) -> None:
    """The grid and the labels of the vertical axis. Its ticks are multiples of `least`, if that is given."""
    ticks = [tick for tick in scale.ticks() if not least or round(tick, 9) % least == 0]
    if len(set(map(words, ticks))) < len(ticks):  # large values that differ little
        words = "{:.10g}".format
    box.lines("rule", ([(0, scale(tick)), (1, scale(tick))] for tick in ticks))
    box.lines("floor", [[(0, 0), (1, 0)]])
    for tick in ticks:
        box.label(words(tick), 0, scale(tick), "end", dx=-6)
    box.label(title + " (square-root scale)" * scale.root, 0, 1, "start", dx=-38, dy=-14)


def across(
    box: Box, scale: Scale, title: str, words: Callable[[float], str] = short, least: float = 0
) -> None:
    """The labels of a horizontal axis of values."""
    box.style += " titled"
    for tick in scale.ticks():
        if not least or round(tick, 9) % least == 0:
            box.label(words(tick), scale(tick), 0, dy=15)
    box.label(title, 0.5, 0, dy=32)


def percentage(share: float) -> str:
    return f"{100 * share:.3g}%"


def dates(box: Box, scale: Scale, zone: ZoneInfo, hour: float = 0) -> None:
    """The labels of a horizontal axis of seconds since 1970. A day's label stands `hour` hours into it."""
    for style, most in (("tight", 5), ("roomy", 11)):
        for moment, words in _date_ticks(scale, zone, most, hour):
            if 0 <= (x := scale(moment)) <= 1:
                box.add(
                    f'<svg class="{style}" x="{100 * x:.2f}%" y="100%"><path class="floor" d="M0 0v5"/></svg>'
                )
                box.label(words, x, 0, style, dy=15)


def _date_ticks(scale: Scale, zone: ZoneInfo, most: int, hour: float) -> list[tuple[float, str]]:
    least = (scale.high - scale.low) / most
    fitting = ((unit, n) for unit, steps in _STEPS.items() for n in steps if n * _SECONDS[unit] >= least)
    # A margin may reach past the years that a date can have.
    first, last = (
        datetime.fromtimestamp(min(max(end, -4e10), 2.3e11), zone) for end in (scale.low, scale.high)
    )
    if not (found := next(fitting, None)):
        step = max(round(round_step(least / _SECONDS["years"])), 1)
        years = range(first.year + -first.year % step, last.year + 1, step)
        return [(datetime(year, 1, 1, tzinfo=zone).timestamp(), str(year)) for year in years]
    unit, step = found
    first = datetime(first.year, first.month, first.day, tzinfo=zone)
    first = first.replace(month=1, day=1) if unit == "months" else first
    ticks = []
    while first <= last:
        words = {
            "hours": f"{first:%H:%M}" if first.hour else f"{first.day} {first:%b}",
            "days": f"{first.day} {first:%b}",
            "months": f"{first:%b}" if first.month > 1 else str(first.year),
        }
        ticks.append((first.timestamp() + 3600 * hour * (unit == "days"), words[unit]))
        first += relativedelta(**{unit: step})  # type: ignore[arg-type]
    return ticks
