"""Plots for programs of checklists."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from app.storage.database import Row
from app.web.charts.canvas import AMBER, DASHES, GREY, TEAL


def curves(axes: Axes, groups: list[Row], own: Row | None, lists: list[Row]) -> None:
    """Species found against time spent."""
    spent = [one["minutes"] for one in lists]
    minutes = np.linspace(0, max(np.quantile(spent, 0.98) if spent else 0, 120), 60)

    def found(curve: Row) -> np.ndarray:
        return np.maximum(curve["intercept"] + curve["slope"] * np.sqrt(minutes), 0)

    for place, group in enumerate(groups):
        dashes = DASHES[place % len(DASHES)]
        axes.plot(minutes, found(group), linestyle=dashes, color=GREY if own else TEAL, label=group["name"])
    axes.plot(spent, [one["species"] for one in lists], "o", color=AMBER, markersize=3.5, alpha=0.55)
    if own:
        axes.plot(minutes, found(own), color=AMBER, linewidth=3, label="this observer")
    axes.set(xlim=(0, minutes[-1]), ylim=(0, None), xlabel="Minutes in the field", ylabel="Species found")
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    if groups:
        axes.legend(loc="upper left", ncols=2, columnspacing=1)
        axes.set_ylim(0, 1.3 * axes.get_ylim()[1])
