"""The plots of a period's report: values by month, and when a site was read."""

import math

import numpy as np

from app.core.reports.coverage import TURNS, Site
from app.core.reports.monthly import IN_PART, Month, Months
from app.core.reports.periods import Period
from app.web.charts.axes import Scale, upright
from app.web.charts.svg import Box, Key, Plot
from app.web.templating import count

INTERVAL = Key("line", "ruler", "95% interval")
UNKNOWN = Key("box", "gap", "Not known")
STRIP = 1_200  # steps: finer than pixels, so that a patchy record looks paler


def rounded(value: float) -> str:
    """To three digits, but with every whole one."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value + 0.0:.3g}"


def by_month(found: Months) -> Plot | None:
    log, months, box = found.log, found.months, Box("series")
    if not (known := [(at, one) for at, one in enumerate(months) if one.value is not None]):
        return None
    values = [one.value or 0 for _, one in known]
    low, high = min(values), max(values)
    # An interval from two sites can be so wide that it would flatten the rest.
    room = 0.5 * (high - low) or math.inf
    ends = np.clip([end for _, one in known for end in one.interval or ()], low - room, high + room)
    low, high = float(ends.min(initial=low)), float(ends.max(initial=high))
    y, size = Scale(0, 1.08 * high or 1) if log.is_total and low >= 0 else Scale.over(low, high), len(months)
    box.areas(
        "gap", ((at / size, (at + 1) / size, 0, 1) for at, one in enumerate(months) if one.value is None)
    )
    upright(box, y, log.unit)
    if log.is_total:
        key = Key("box", "pale", "A site's total, on average")
        box.areas(
            "pale", (((at + 0.12) / size, (at + 0.88) / size, y(0), y(one.value or 0)) for at, one in known)
        )
    box.lines("ruler", ([((at + 0.5) / size, y(end)) for end in one.interval or ()] for at, one in known))
    if not log.is_total:
        key = Key("dot", "own", "The mean of the sites' means")
        for at, one in known:
            box.mark(key, (at + 0.5) / size, y(one.value or 0))
    for at, one in enumerate(months):
        if size <= 13:
            box.label(one.name[0], (at + 0.5) / size, 0, dy=15)
        elif one.name.startswith("Jan"):
            box.label(one.name[:8], at / size, 0, "start" if at < 0.85 * size else "end", dy=15)
            box.lines("floor", [[(at / size, 0), (at / size, 1)]])

    whole = [pair for pair in known if not (log.is_total and pair[1].name.endswith(IN_PART))] or known
    least, most = (pick(whole, key=lambda pair: pair[1].value or 0)[1] for pick in (min, max))
    words = f"{_said(most, log.unit)}."
    if least is not most:
        words = f"Highest in {_said(most, log.unit)}. Lowest in {_said(least, log.unit)}."
    keys = [key, *[INTERVAL] * bool(len(ends)), *[UNKNOWN] * (len(known) < size)]
    counted = "Site-months" if found.is_folded else "Sites"
    headings = [
        "Month",
        f"{'Total' if log.is_total else 'Mean'}, {log.unit}",
        "95% interval",
        counted,
        "Values",
    ]
    rows = [
        [
            one.name,
            "not known" if one.value is None else rounded(one.value),
            _interval(one),
            count(one.sites),
            count(one.entries),
        ]
        for one in months
    ]
    return Plot(box.svg(), keys, words, headings, rows)


def strip(site: Site, period: Period, turn: str | None) -> str:
    """The period from left to right, dark where the site was read. Its row has the figures."""
    since, length = period.since.toordinal(), (period.until - period.since).days + 1
    steps = min(max(length // TURNS[turn], 1), STRIP) if turn else min(length, STRIP // 12)
    read = np.zeros(steps + 2, int)
    read[1 + (site.days - since) * steps // length] = 1
    edges = np.flatnonzero(np.diff(read)).reshape(-1, 2).tolist()
    path = "".join(f"M{start} 0H{end}V1H{start}z" for start, end in edges)
    box = f'viewBox="0 0 {steps} 1" preserveAspectRatio="none" aria-hidden="true"'
    return f'<svg class="strip" {box}><path d="{path}"/></svg>'


def _interval(month: Month) -> str:
    if month.interval:
        return " to ".join(map(rounded, month.interval))
    return "" if month.value is None else "not known yet"


def _said(month: Month, unit: str) -> str:
    interval = _interval(month) if month.interval else "no interval yet"
    return (
        f"{month.name}: {rounded(month.value or 0)} {unit} ({interval}, from {count(month.entries, 'value')})"
    )
