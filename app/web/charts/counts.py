"""How many observations there were, over time."""

from app.storage.database import Row
from app.storage.tables.programs import Program
from app.web.charts.axes import Scale, dates, upright
from app.web.charts.svg import Box, Key, Plot
from app.web.templating import count, day

_COLUMNS = ("observations", "flagged", "checked", "wrong")


def over_time(program: Program, unit: str, steps: list[Row], whole: Row) -> Plot:
    """From `figures.over_time`. `whole` has the figures of the period that the steps lie in."""
    box, spans = Box("series"), [step["period"].seconds(program.zone) for step in steps]
    length = max(end - start for start, end in spans)
    x = Scale(min(spans[0][0], spans[-1][1] - 7 * length), spans[-1][1])
    busiest = max(steps, key=lambda step: step["observations"])
    y = Scale(0, 1.05 * max(busiest["observations"], 1))
    upright(box, y, f"Observations a {unit}", least=1)
    dates(box, x, program.zone, 12 * (unit == "day"))
    for name, style in (("observations", "pale"), ("flagged", "warm")):
        bars = zip(spans, steps, strict=True)
        box.areas(
            style, ((x(a + 0.08 * (b - a)), x(b - 0.08 * (b - a)), 0, y(step[name])) for (a, b), step in bars)
        )
    words = f"The busiest {unit} began on {day(busiest['period'].since)}, with {busiest['observations']:,}."
    if strays := whole["observations"] - sum(step["observations"] for step in steps):
        words += f" The plot leaves out {count(strays, 'observation')} dated far from the rest."
    rows = [
        [day(step["period"].since), *(count(step[name]) for name in _COLUMNS)] for step in reversed(steps)
    ]
    keys = [Key("box", "pale", "Observations"), Key("box", "warm", "Flagged, at the foot of each bar")]
    return Plot(box.svg(), keys, words, ["From", "All", "Flagged", "Checked", "Wrong"], rows)


def record(periods: list[Row]) -> Plot:
    """An observer's, from `record.over_time`. The wrong lie at the foot of each bar."""
    box, names, room = Box("series"), ("wrong", "right", "unchecked"), max(len(periods), 6)
    y = Scale(0, 1.05 * max(sum(period[name] for name in names) for period in periods))
    upright(box, y, "Observations", least=1)
    keys = [
        Key("box", style, name.capitalize())
        for style, name in zip(("warm", "solid", "pale"), names, strict=True)
    ]
    for layers in (3, 2, 1):
        tops = (y(sum(period[name] for name in names[:layers])) for period in periods)
        box.areas(
            keys[layers - 1].style,
            (((n + 0.1) / room, (n + 0.9) / room, 0, top) for n, top in enumerate(tops)),
        )
    for n in range(len(periods) - 1, -1, -(room // 4 + 1)):
        start = periods[n]["start"]
        box.label(
            f"{start.day} {start:%b}" if periods[n]["weekly"] else f"{start:%b %y}",
            (n + 0.5) / room,
            0,
            dy=15,
        )
    rows = [[str(period["start"]), *(count(period[name]) for name in names)] for period in reversed(periods)]
    return Plot(box.svg(), keys, "", ["From", *(key.words for key in keys)], rows)
