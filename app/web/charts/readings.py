"""Plots for programs of readings."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from app.inference.readings.mixture import Scale
from app.storage.database import Row
from app.storage.tables.programs import Quantity
from app.web.charts.canvas import COLOURS, INK, MARKERS, PALE, TEAL
from app.web.templating import plain


def errors(axes: Axes, quantity: Quantity, model: Row, verified: list[Row]) -> None:
    """Reading against true value, with each error type's line."""
    truth, value = np.array([(row["true_value"], row["value"]) for row in verified]).reshape(-1, 2).T
    types = np.array([row["error_type"] for row in verified], str)
    low, high = (
        np.quantile(truth, [0, 0.995]) if len(set(truth)) > 1 else (quantity.minimum, quantity.maximum)
    )
    scale = Scale(quantity.minimum, quantity.maximum, log=model["scale"] == "log1p")
    along = np.linspace(max(low, quantity.minimum), max(high, quantity.minimum), 80)
    for place, line in enumerate(model["error_types"]):
        colour = COLOURS[(place - 1) % len(COLOURS)] if place else "#9aa8a6"
        marker, own = MARKERS[(place - 1) % len(MARKERS)] if place else ".", types == line["name"]
        if line["name"] != "unknown" and line["sd"] + abs(line["slope"]):  # a fault of a series is no line
            on_axis = np.minimum(
                line["slope"] * scale.forward(along) + line["offset"], scale.high + scale.span
            )
            axes.plot(along, scale.back(on_axis), color=colour, linewidth=0.9)
        label = plain(line["name"]) if place else "right"
        axes.plot(truth[own], value[own], marker, color=colour, markersize=4.5, fillstyle="none", label=label)
    bottom, top = np.quantile(value, [0.005, 0.995]) if len(value) else (low, high)
    bottom, top = max(min(bottom, low), low - (high - low)), min(max(top, high), high + (high - low))
    margin = 0.03 * (top - bottom) or 1
    axes.set(xlim=(low - margin, high + margin), ylim=(bottom - margin, top + margin))
    axes.set(xlabel=f"True value, {quantity.unit}", ylabel=f"Reading, {quantity.unit}")
    rows = -(-len(model["error_types"]) // 2)
    axes.figure.set_size_inches(4.3, 3.4 + 0.23 * rows)  # type: ignore[union-attr]
    axes.figure.subplots_adjust(top=3.25 / (3.4 + 0.23 * rows), bottom=0.135)
    axes.legend(loc="lower left", bbox_to_anchor=(-0.05, 1), ncols=2, columnspacing=0.8, handletextpad=0.1)


def evidence(axes: Axes, tried: list[Row], what: str, chosen: int) -> None:
    counts, bounds = [one["count"] for one in tried], np.array([one["evidence"] for one in tried], float)
    bounds -= bounds.max(initial=-np.inf)
    axes.plot(counts, bounds, "o-", color=TEAL, markersize=5)
    if chosen in counts:
        axes.axvline(chosen, color=PALE, zorder=0)
        axes.plot(chosen, bounds[counts.index(chosen)], "o", markersize=12, fillstyle="none", color=INK)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.margins(0.08)
    axes.figure.subplots_adjust(left=0.19)
    axes.set(xlabel=f"Number of {what}", ylabel="Log evidence")
