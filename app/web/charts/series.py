"""A site's readings against time: around one of them, and as a whole."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from datetime import datetime
from itertools import groupby

import numpy as np

from app.kinds.readings.around import LIKELY, Around
from app.kinds.readings.points import Point, gaps
from app.storage.tables.programs import Program, Quantity
from app.web.charts.axes import Scale, dates, short, upright
from app.web.charts.svg import Box, Key, Place, Plot
from app.web.templating import count, day, written

Link = Callable[[str], str] | None  # from a reading's id to its page

LINKED = 600  # with more points than this, only those that stand out are links
EXTREMES = 10  # of the highest and of the lowest stand out too

THIS = Key("ring", "this", "This reading")
OWN = Key("dot", "own", "This site")
BOUND = Key("dot", "own hollow", "A trace or a limit")
DOUBTED = Key("triangle", "doubted", "Flagged")
REJECTED = Key("cross", "wrong", "Found wrong")
TRUTH = Key("diamond", "truth", "Corrected to")
OTHERS = Key("line", "peer", "Neighbours")
BAND = Key("box", "band", f"Expected, {10 * LIKELY:.0f} times in 10")
GAP = Key("box", "gap", "No readings")


def key_of(point: Point) -> Key:
    if point.was_wrong:
        return REJECTED
    return DOUBTED if point.doubted else BOUND if point.qualifier else OWN


def state(point: Point) -> str:
    """What has become of it, or nothing."""
    if point.best != point.value:
        return f"corrected to {written(point.best)}"
    return "rejected" if point.verdict == "rejected" else "flagged" * point.doubted


def around(program: Program, seen: Around, link: Link = None) -> Plot:
    this, own, quantity, box = seen.this, seen.own, program.quantity(seen.this.quantity), Box("series")
    first, last, margin = own[0].observed_at, own[-1].observed_at, 0.6 * seen.cadence
    margin = max(margin, 0.04 * (last - first))
    x = Scale(first - margin, last + margin)
    neighbours = [[one for one in points if one.verdict != "rejected"] for points in seen.neighbours]
    bands = [end for band in seen.expected.values() for end in band]
    core = [*(point.best for point in own), *bands]
    more = [
        this.value,
        *(point.value for point in own),
        *(one.best for points in neighbours for one in points),
    ]
    y = _scale(quantity, core, more, 0.1, seen.expected.get(this.key, ()))

    silences = gaps([point.observed_at for point in own], seen.cadence, quantity.accumulates)
    _frame(box, program, quantity, x, y, silences, seen.cadence, this.observed_at)
    box.lines("cursor", [[(x(this.observed_at), 0), (x(this.observed_at), 1)]])
    bars = ((x(point.observed_at), seen.expected[point.key]) for point in own if point.key in seen.expected)
    box.lines("band", ([(at, y(low) - 0.012), (at, y(high) + 0.012)] for at, (low, high) in bars))
    for points in neighbours:
        runs = _runs(points, seen.cadence, quantity, lambda one: (x(one.observed_at), y(one.best)))
        box.lines("peer", runs)
        box.lines("peer dots", ([place] for run in runs for place in run))
    box.lines(
        "own", _runs(own, seen.cadence, quantity, lambda one: (x(one.observed_at), y.within(one.value)))
    )
    _marks(box, program, own, x, y, link, this)
    at, height = x(this.observed_at), y.within(this.value)
    box.mark(THIS, at, height)
    side = -1 if at > 0.75 else 1
    words = written(this.value, this.qualifier) + _beyond(y, this.value)
    style = f"stressed {'end' if side < 0 else 'start'}"
    box.label(words, at, height, style, dx=12 * side, dy=-11 if height < 0.93 else 0)

    keys = [THIS, OWN, *[OTHERS] * bool(neighbours), *[BAND] * bool(bands), *[GAP] * bool(silences)]
    keys += box.used([BOUND, DOUBTED, REJECTED, TRUTH])
    rows, stressed = _table(program, seen, neighbours)
    headings = ["When", "This site", *["Expected"] * bool(bands), *["Neighbours"] * bool(neighbours)]
    names = ", ".join(points[0].name for points in seen.neighbours)
    note = f"Values are in {quantity.unit}." + f" The neighbours, in order: {names}." * bool(names)
    return Plot(box.svg(), keys, _story(seen, neighbours, quantity), headings, rows, stressed, note)


def whole(
    program: Program, points: Sequence[Point], usual: float, span: tuple[float, float], link: Link = None
) -> Plot:
    """The page that shows it lists the figures. `span` is in seconds, and holds all the points."""
    quantity, box = program.quantity(points[0].quantity), Box("series tall")
    margin = 0.012 * (span[1] - span[0]) or usual
    x = Scale(span[0] - margin, span[1] + margin)
    best = [point.best for point in points]
    y = _scale(quantity, best, [*best, *(point.value for point in points)], 0.02)
    silences = gaps([point.observed_at for point in points], usual, quantity.accumulates)
    _frame(box, program, quantity, x, y, silences, usual, points[0].observed_at)

    def place(point: Point) -> Place:
        return x(point.observed_at), y.within(point.value)

    is_dense = len(points) > LINKED
    if quantity.accumulates:
        floor = y.within(0)
        stems = ([(at, floor), (at, height)] for at, height in map(place, points) if height != floor)
        box.lines("own faint", stems)
    else:
        box.lines("own faint", _runs(points, usual, quantity, place))
    marked = points
    if is_dense:
        box.lines("own dots", ([(at, height)] for at, height in {_pixel(place(one)) for one in points}))
        ordered = sorted(point.value for point in points)
        low, high = ordered[EXTREMES], ordered[-EXTREMES - 1]
        marked = [one for one in points if key_of(one) not in (OWN, BOUND) or not low <= one.value <= high]
    _marks(box, program, marked, x, y, link if len(marked) <= 4 * LINKED else None)

    kept = [point.best for point in points if point.verdict != "rejected"] or best
    words = (
        f"{count(len(points), 'reading')} from {day(points[0].observed_at, program.zone)} to "
        f"{day(points[-1].observed_at, program.zone)}. They run from {extent(kept)} {quantity.unit}, "
        f"and half are {written(float(np.quantile(kept, 0.5, method='lower')))} or less."
    )
    keys = [OWN._replace(words="A reading"), *[GAP] * bool(silences)]
    keys += box.used([BOUND, DOUBTED, REJECTED, TRUTH])
    return Plot(box.svg(start=x.low, end=x.high, zone=program.timezone), keys, words)


def _pixel(place: Place) -> Place:
    return round(place[0], 3), round(place[1] * 300) / 300


def _scale(
    quantity: Quantity, core: Sequence[float], more: Sequence[float], tail: float, kept: Sequence[float] = ()
) -> Scale:
    """One wild value must not flatten the rest, so what lies far from the core is left off the scale."""
    possible = [value for value in (*core, *more) if quantity.allows(value)]
    if quantity.accumulates and quantity.minimum == 0:
        return Scale.over(0, max(possible, default=0), root=True)
    low, high = np.quantile([value for value in core if quantity.allows(value)] or core, [tail, 1 - tail])
    room = 2.5 * (high - low) or math.inf
    near = [*kept, *(value for value in possible if low - room <= value <= high + room)]
    return Scale.over(*(min(near), max(near)) if near else (quantity.minimum, quantity.maximum))


def _beyond(y: Scale, value: float) -> str:
    return " ↑" if value > y.high else " ↓" if value < y.low else ""


def _frame(
    box: Box,
    program: Program,
    quantity: Quantity,
    x: Scale,
    y: Scale,
    silences: Sequence[tuple[float, float]],
    usual: float,
    one_time: float,
) -> None:
    box.areas("gap", ((x(a + usual / 2), x(b - usual / 2), 0, 1) for a, b in silences))
    upright(box, y, quantity.unit)
    dates(box, x, program.zone, datetime.fromtimestamp(one_time, program.zone).hour)


def _runs(
    points: Sequence[Point], usual: float, quantity: Quantity, place: Callable[[Point], Place]
) -> list[list[Place]]:
    """A line does not cross a gap."""
    starts = {b for _, b in gaps([point.observed_at for point in points], usual, quantity.accumulates)}
    runs: list[list[Place]] = [[]]
    for point in points:
        if point.observed_at in starts:
            runs.append([])
        runs[-1].append(place(point))
    return runs


def _marks(
    box: Box,
    program: Program,
    points: Sequence[Point],
    x: Scale,
    y: Scale,
    link: Link,
    this: Point | None = None,
) -> None:
    corrected = [(x(one.observed_at), one) for one in points if one.best != one.value]
    box.lines("moved", ([(at, y.within(one.value)), (at, y.within(one.best))] for at, one in corrected))
    for at, point in corrected:
        box.mark(TRUTH, at, y.within(point.best))
    labelled = {" ↑": -1.0, " ↓": -1.0}
    for point in sorted(points, key=lambda one: key_of(one) not in (OWN, BOUND)):
        at, height = x(point.observed_at), y.within(point.value)
        said = (written(point.value, point.qualifier), day(point.observed_at, program.zone), state(point))
        box.mark(key_of(point), at, height, ", ".join(filter(None, said)), link(point.id) if link else None)
        if (arrow := _beyond(y, point.value)) and not (this and point.key == this.key):
            is_clear = abs(at - labelled[arrow]) > 0.16 and not (this and abs(at - x(this.observed_at)) < 0.2)
            labelled[arrow] = at if is_clear else labelled[arrow]
            box.label(short(point.value) * is_clear + arrow, at, height, "halo", dy=14 if height else -14)


def _then(points: Sequence[Point], at: float, together: float) -> Point | None:
    """The one that was read nearest to this time, if at about the same time."""
    place = bisect_left(points, at, key=lambda point: point.observed_at)
    nearest = min(
        points[max(place - 1, 0) : place + 1], key=lambda one: abs(one.observed_at - at), default=None
    )
    return nearest if nearest and abs(nearest.observed_at - at) < together else None


def extent(values: Sequence[float]) -> str:
    return " to ".join(dict.fromkeys(map(written, (min(values), max(values)))))


def _band(band: tuple[float, float]) -> str:
    """To no more digits than its width deserves."""
    digits = min(1 - math.floor(math.log10(band[1] - band[0] + 1e-9)), 3)
    return extent([round(end, digits) for end in band])


def _table(program: Program, seen: Around, neighbours: list[list[Point]]) -> tuple[list[list[str]], int]:
    """A row for each of the site's readings, and for each turn that it missed."""
    turns: list[tuple[float, Point | None]] = [(point.observed_at, point) for point in seen.own]
    for start, end in gaps([point.observed_at for point in seen.own], seen.cadence, True):
        turns_between = min(round((end - start) / seen.cadence), 8) * bool(neighbours)
        turns += [(end - n * seen.cadence, None) for n in range(1, turns_between)]
    turns.sort(key=lambda turn: turn[0])
    rows = []
    for at, point in turns:
        local = datetime.fromtimestamp(at, program.zone)
        row = [day(at, program.zone) + f", {local:%H:%M}" * (seen.cadence < 43_200), "none"]
        if point:
            row[1] = ", ".join(filter(None, (written(point.value, point.qualifier), state(point))))
        if seen.expected:
            row.append(_band(seen.expected[point.key]) if point else "")
        if neighbours:
            theirs = (_then(points, at, seen.together) for points in neighbours)
            row.append(" · ".join(written(one.best, one.qualifier) if one else "–" for one in theirs))
        rows.append(row)
    return rows, [point and point.key for _, point in turns].index(seen.this.key)


def _story(seen: Around, neighbours: list[list[Point]], quantity: Quantity) -> str:
    """The facts by which the usual faults are told. It draws no conclusion, so a random check can have it."""
    this, unit, said = seen.this, quantity.unit, []

    if band := seen.expected.get(this.key):
        said.append(f"The model expected {_band(band)} {unit}.")
    turn, place = "day" if 0.8 < seen.cadence / 86_400 < 1.2 else "time", seen.own.index(this)
    for side, words in ((-1, f"The {turn} before"), (0, f"That {turn}"), (1, f"The {turn} after")):
        # A gauge has its turn, read or not. Anything else is set against its site's next visit.
        beside = (
            [one for one in seen.own[place::side] if one.observed_at != this.observed_at] if side else [this]
        )
        own, at = (beside[0], beside[0].observed_at) if beside else (None, None)
        due = this.observed_at + side * seen.cadence
        if quantity.accumulates and side and turn == "day":
            own, at = _then(beside[::side], due, seen.cadence / 2), due
        elif quantity.accumulates and (at is None or abs(at - this.observed_at) > 1.5 * seen.cadence):
            own, at = None, due
        theirs = [one.best for points in neighbours if at and (one := _then(points, at, seen.together))]
        here = written(own.best if side else own.value, own.qualifier) if own else "no reading"
        if own or theirs:
            said.append(f"{words}: {here} here{f', {extent(theirs)} at the neighbours' if theirs else ''}.")
    for _, equal in groupby(seen.own, lambda point: point.value):
        run = list(equal)
        if (times := len({one.observed_at for one in run})) > 2 and this.key in (one.key for one in run):
            edge = "at least " * (run[0] is seen.own[0])
            said.append(f"This site read {written(this.value)} {unit} on {edge}{times} visits in a row.")
    return "\n".join(said)
