"""What a model has learnt, and how well it does. Where a plot has no rows, its page has a table beside it."""

from itertools import cycle

import numpy as np

from app.inference.audits import Population
from app.inference.readings import mixture
from app.storage.database import Row
from app.storage.tables.programs import Quantity
from app.web.charts.axes import Scale, across, percentage, upright
from app.web.charts.svg import Box, Key, Plot
from app.web.templating import count, percent, plain

COLOURS = 5  # in charts.css
SHARES = Scale(0, 1)
DIAGONAL = Key("line", "peer dashes1")


def errors(quantity: Quantity, model: Row, verified: list[Row]) -> Plot:
    """Reading against true value, with each error type's line."""
    truth, value = np.array([(row["true_value"], row["value"]) for row in verified]).reshape(-1, 2).T
    low, high = (
        np.quantile(truth, [0, 0.995]) if len(set(truth)) > 1 else (quantity.minimum, quantity.maximum)
    )
    bottom, top = np.quantile(value, [0.005, 0.995]) if len(value) else (low, high)
    bottom, top = max(min(bottom, low), low - (high - low)), min(max(top, high), high + (high - low))
    box, x, y = Box("square"), Scale.over(low, high), Scale.over(bottom, top)
    upright(box, y, f"Reading, {quantity.unit}")
    across(box, x, f"True value, {quantity.unit}")
    axis = mixture.Scale(quantity.minimum, quantity.maximum, log=model["scale"] == "log1p")
    along, keys, rows = np.linspace(low, high, 60), [], []
    shapes = cycle(("box", "diamond", "cross", "triangle"))
    for number, line in enumerate(model["error_types"]):
        key = Key(next(shapes), f"kind c{number % COLOURS}", plain(line["name"]))
        key = {"none": Key("dot", "peer", "right"), "unknown": Key("dot", "kind c5", key.words)}.get(
            line["name"], key
        )
        # A fault of a series is no line.
        if has_line := line["name"] != "unknown" and line["sd"] + abs(line["slope"]):
            read = axis.back(
                np.minimum(line["slope"] * axis.forward(along) + line["offset"], axis.high + axis.span)
            )
            box.lines(key.style, [list(zip(map(x, along), map(y, read), strict=True))])
        own = [
            (x(row["true_value"]), y(row["value"])) for row in verified if row["error_type"] == line["name"]
        ]
        keys += [key] * bool(own or has_line)
        rows.append([key.words, count(len(own))])
        places = sorted({(round(a, 3), round(b, 3)) for a, b in own if 0 <= a <= 1 and 0 <= b <= 1})
        box.lines("peer dots", ([place] for place in places if not number))
        for at, height in places if number else ():
            box.mark(key, at, height)
    words = f"The latest {count(len(verified), 'verified reading')}, but for the most extreme."
    return Plot(box.svg(), keys, words, ["Type", "Verified readings"], rows)


def evidence(model: Row, what: str) -> Plot:
    """For each number of `communities` or of `error_types` that was tried."""
    tried, chosen, box = model["evidence"][what], len(model[what]), Box("series")
    best = max(one["evidence"] for one in tried)
    counts, bounds = [one["count"] for one in tried], [one["evidence"] - best for one in tried]
    x, y = Scale.over(min(counts), max(counts)), Scale.over(min(bounds), 0)
    upright(box, y, "Log evidence, against the best")
    across(box, x, f"Number of {plain(what)}", least=1)
    box.lines("own", [sorted(zip(map(x, counts), map(y, bounds), strict=True))])
    ring = Key("ring", "this", f"The model's {chosen}")
    for number, bound in zip(counts, bounds, strict=True):
        for key in (Key("dot", "own"), ring)[: 1 + (number == chosen)]:
            box.mark(key, x(number), y(bound))
    rows = [[str(number), f"{bound:,.0f}"] for number, bound in zip(counts, bounds, strict=True)]
    return Plot(
        box.svg(),
        box.used([ring]),
        "Higher is better supported by the data.",
        ["Number", "Log evidence"],
        rows,
    )


def curves(groups: list[Row], own: Row | None = None, lists: list[Row] | None = None) -> Plot:
    """Species found against time spent, for each skill group, and for one observer with their lists."""
    points = [(one["minutes"], one["species"]) for one in lists or []]
    minutes = np.linspace(0, max(np.quantile([spent for spent, _ in points] or [0], 0.98), 120), 61)
    keys = [
        Key("line", f"{'peer' if own else 'own'} dashes{n % 4}", one["name"]) for n, one in enumerate(groups)
    ]
    keys += [Key("line", "now dashes0", "This observer")] * bool(own)
    shown = [*groups, own] if own else groups
    found = [np.maximum(one["intercept"] + one["slope"] * np.sqrt(minutes), 0) for one in shown]
    box, x = Box("series"), Scale(0, minutes[-1])
    y = Scale(0, 1.05 * max([1, *map(max, found), *(species for _, species in points)]))
    upright(box, y, "Species found", least=1)
    across(box, x, "Minutes in the field")
    box.lines("kind c1 dots", ([(x(spent), y(species))] for spent, species in points))
    for key, curve in zip(keys, found, strict=True):
        box.lines(key.style, [list(zip(map(x, minutes), map(y, curve), strict=True))])
    rows = [[f"{minutes[n]:.0f}", *(f"{curve[n]:.1f}" for curve in found)] for n in (5, 15, 30, 60)]
    headings = ["Minutes", *(key.words for key in keys)]
    return Plot(
        box.svg(), keys + [Key("dot", "kind c1", "One of their lists")] * bool(points), "", headings, rows
    )


def calibration(bands: list[Row]) -> Plot:
    box = _shares("Chance of an error, by the model", "Wrong")
    known = [(band["expected"], band["found"]) for band in bands if band["found"].known]
    box.lines("interval", ([(at, found.low), (at, found.high)] for at, found in known))
    keys = [Key("box", "solid", "95% interval"), DIAGONAL._replace(words="Perfect")]
    return Plot(box.svg(), keys, "On the dashed line, a chance of 20% is wrong one time in five.")


def caught(population: Population, share: float) -> Plot:
    box = _shares("Share reviewed", "Errors caught")
    found = {at: population.caught(at) for at in sorted({share, *((n / 10) ** 2 for n in range(11))})}
    lower, upper = ([(at, one[end]) for at, one in found.items()] for end in (1, 2))
    box.lines("area shadow", [lower + upper[::-1]])
    box.lines("own", [[(at, one.value) for at, one in found.items()]])
    box.mark(chosen := Key("diamond", "doubted", f"At {percent(share)}"), share, found[share].value)
    keys = [Key("line", "own", "Likeliest first"), Key("box", "shadow", "95% interval"), chosen]
    rows = [
        [percent(at), percent(one.value), f"{percent(one.low)} to {percent(one.high)}"]
        for at, one in found.items()
    ]
    return Plot(
        box.svg(),
        [*keys, DIAGONAL._replace(words="At random")],
        "",
        ["Reviewed", "Caught", "95% interval"],
        rows,
    )


def _shares(along: str, up: str) -> Box:
    box = Box("series")
    upright(box, SHARES, up, percentage)
    across(box, SHARES, along, percentage)
    box.lines(DIAGONAL.style, [[(0, 0), (1, 1)]])
    return box
