"""The plots by which an observation is judged. They need no request, so a report can hold them too."""

import calendar
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
from sqlalchemy import Connection

from app.common.fields import number
from app.inference.audits import wilson
from app.kinds.checklists import insights as checklists
from app.kinds.readings import around
from app.kinds.readings import insights as readings
from app.kinds.readings.around import Around, Near
from app.kinds.readings.points import Point
from app.storage.database import Row
from app.storage.tables.observations import Observation
from app.storage.tables.programs import Program, Quantity
from app.web.charts import maps, series
from app.web.charts.axes import Scale, percentage, short, upright
from app.web.charts.maps import Shades, Spot
from app.web.charts.series import Link
from app.web.charts.svg import Box, Key, Plot
from app.web.templating import count, day, percent, written

BARS = 60
FLAGGED = Key("ring", "doubted", "Flagged")
RECORD = Key("disc", "shade s4", "Reported")
ABSENT = Key("dot", "absent", "Complete lists without it")


def leading(connection: Connection, program: Program, row: Observation) -> Plot | None:
    """The one that says most, and gives no place: a reading's series, or a species' season."""
    if row.species is not None:
        return season(checklists.season(connection, program, row))
    seen = around.of(connection, program, row)
    return series.around(program, seen) if seen and (len(seen.own) > 1 or seen.neighbours) else None


def values(
    quantity: Quantity, points: Sequence[Point], link: Link, tiles: str | None, this: Point | None = None
) -> Plot:
    """A map of readings, which all have places. With `this`, the small one of its neighbours."""
    counted = [one for one in points if one.counts_for(quantity)]
    shades, keys = Shades.of([one.best for one in counted], quantity.unit, quantity.accumulates), set(counted)
    spots = [
        Spot(
            point.latitude or 0,
            point.longitude or 0,
            shades(point.best) if point in keys else series.REJECTED._replace(words="Wrong or impossible"),
            (label := written(point.best, point.qualifier)) * bool(this or label != "0" or not shades.zero),
            f"{point.name}: {label}",
            link(point.id) if link else None,
            series.THIS if point is this else FLAGGED if point.doubted else None,
        )
        for point in points
    ]
    box = maps.draw(spots, tiles, "map" if this else "map large")
    rest = dict.fromkeys(key for spot in spots for key in (spot.ring, spot.key) if key)
    return Plot(box.svg(), [*shades.legend, *(key for key in rest if key not in shades.legend)], "")


def neighbours(program: Program, seen: Around, link: Link, tiles: str | None) -> Plot | None:
    near = [Near(point, away) for point, away in seen.nearest if away is not None]
    if not near:
        return None
    # A far one would crowd the near ones together.
    reach = 2.5 * (near[min(2, len(near) - 1)].kilometres or 0)
    near = [one for one in near if (one.kilometres or 0) <= max(reach, maps.LEAST_KILOMETRES)]
    quantity, best = program.quantity(seen.this.quantity), [one.point.best for one in near]
    plot = values(quantity, [seen.this, *(one.point for one in near)], link, tiles, seen.this)
    within = f"within {max(np.ceil(near[-1].kilometres or 0), 1):.0f} km"
    rows = [
        [
            one.name,
            f"{away:.1f} km",
            ", ".join(filter(None, (written(one.value, one.qualifier), series.state(one)))),
        ]
        for one, away in near
    ]
    words = f"{count(len(near), 'other site')} {within} read {series.extent(best)} {quantity.unit}."
    return replace(plot, words=words, headings=["Site", "Away", f"Read, {quantity.unit}"], rows=rows)


def true_value(quantity: Quantity, value: float, posterior: Row, peaks: list[Row]) -> Plot:
    """Bars of probability, since a density could not show a point beside a wide hump.

    The likely values are lettered, and named below the plot, where no two names can meet.
    """
    inside = min(max(value, quantity.minimum), quantity.maximum)
    marks = [inside, *posterior["interval"], *(peak["value"] for peak in peaks)]
    margin = max(0.08 * (max(marks) - min(marks)), 0.005 * (quantity.maximum - quantity.minimum))
    x, box = Scale(min(marks) - margin, max(marks) + margin), Box("low")
    edges = np.linspace(x.low, x.high, BARS + 2) + 1e-4 * margin  # so that no point falls on an edge
    chances = readings.chances(quantity, posterior, edges)
    heights = (0.92 * chances / max(chances.max(), 0.01)).tolist()
    box.areas("solid", ((x(a), x(b), 0, up) for a, b, up in zip(edges, edges[1:], heights, strict=False)))
    box.lines("floor", [[(0, 0), (1, 0)]])
    for tick in x.ticks():
        box.label(short(tick), x(tick), 0, dy=22)
    reading = Key("triangle", "doubted", "The reading" + ", off the scale" * (inside != value))
    box.mark(reading, x(inside), -0.07)
    ordered, at, said = sorted(peaks, key=lambda peak: peak["value"]), -1.0, []
    for place, (letter, peak) in enumerate(zip("ABCDEFGH", ordered, strict=False)):
        at = min(max(x(peak["value"]), at + 0.05), 1 - 0.05 * (len(ordered) - place - 1))
        box.lines("leader", [[(x(peak["value"]), 0), (x(peak["value"]), 0.92), (at, 1)]])
        box.label(letter, at, 1, "stressed", dy=-8)
        amount = f"{'' if peak['sharp'] else 'about '}{number(peak['value'])} {quantity.unit}"
        said.append(f"{letter}: {amount} if it is {peak['label']}, {percent(peak['weight'])}.")
    ends = dict.fromkeys(number(round(end, 2)) for end in posterior["interval"])
    return Plot(
        box.svg(), [reading], "\n".join([*said, f"Almost surely {' to '.join(ends)} {quantity.unit}."])
    )


def season(weeks: Row) -> Plot | None:
    """None if no week has lists enough."""
    shares, week, box = weeks["frequency"], weeks["week"], Box("series")
    if not (known := [share for share in shares if share is not None]):
        return None
    y = Scale(0, max(1.1 * max(known), 2 * weeks["unusual_below"]))
    box.areas("gap", ((n / 52, (n + 1) / 52, 0, 1) for n, share in enumerate(shares) if share is None))
    upright(box, y, "Share of lists", percentage)
    box.areas("solid", ((n / 52, (n + 0.85) / 52, 0, y(share)) for n, share in enumerate(shares) if share))
    for month in range(12):
        box.label(calendar.month_abbr[month + 1][0], (month + 0.5) / 12, 0, dy=15)
    keys = [Key("box", "solid", "Lists with it"), *[Key("box", "gap", "Too few lists")] * (None in shares)]

    def share_of(n: int) -> str:
        low, high = map(percent, wilson(shares[n], weeks["lists"][n]))
        return f"{percent(shares[n])} of {weeks['lists'][n]:,} lists ({low} to {high})"

    def pooled(n: int) -> str:
        return (
            f"{f'{far} km' if (far := weeks['kilometres'][n]) else 'its region'} and {weeks['days'][n]} days"
        )

    words = (
        f"At its peak it is on {share_of(shares.index(max(known)))}."
        if max(known)
        else "It has no season here."
    )
    if week is not None:
        box.lines("now", [[((week + 0.4) / 52, 0), ((week + 0.4) / 52, 1)]])
        keys.append(Key("line", "now", "This record"))
        if shares[week] is not None:
            words = f"At this time of year it is on {share_of(week)}, within {pooled(week)}.\n{words}"
    rows = [
        [
            day(date(2001, 1, 1) + timedelta(7 * n))[:-5],
            "not known yet" if share is None else share_of(n),
            pooled(n),
        ]
        for n, share in enumerate(shares)
    ]
    note = "In brackets is the 95% interval. A week with few lists borrows from further away."
    note += " This record's own list counts too, once the model has learnt from it."
    return Plot(box.svg(), keys, words, ["Week of", "On", "Within"], rows, week, note)


def records(row: Observation, found: Row, link: Link, tiles: str | None) -> Plot | None:
    """A map of where its species was and was not found. `found` is from `checklists.surroundings`."""
    if row.latitude is None or row.longitude is None or not (found["with"] or found["without"]):
        return None
    spots = [
        Spot(
            north,
            east,
            RECORD,
            str(len(ids)) * (len(ids) > 1),
            count(len(ids), "record"),
            link(ids[0]) if link else None,
        )
        for (north, east), ids in found["with"].items()
    ]
    spots += [
        Spot(north, east, ABSENT, title=f"{count(lists, 'list')} without it")
        for (north, east), lists in found["without"].items()
        if (north, east) not in found["with"]
    ]
    this = series.THIS._replace(words="This record")
    box = maps.draw([Spot(row.latitude, row.longitude, this), *spots], tiles)
    reported, missed = sum(map(len, found["with"].values())), sum(found["without"].values())
    words = (
        f"Within {checklists.NEARBY_KILOMETRES} km and {found['days']} days it has "
        f"{count(reported, 'other record')}, from {count(len(found['with']), 'place')}."
    ) + f" It is missing from {count(missed, 'complete list')}." * bool(missed)
    return Plot(box.svg(), [this, *box.used([RECORD, ABSENT])], words)
