"""Plots of submissions and verdicts, for any kind of program."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from app.inference.audits import Population
from app.storage.database import Row
from app.web.charts.canvas import AMBER, GREY, PALE, TEAL, legend_above, percentages
from app.web.templating import percent


def record(axes: Axes, periods: list[Row]) -> None:
    places, below = np.arange(len(periods)), np.zeros(len(periods))
    for name, colour, hatch in (("wrong", AMBER, "///"), ("right", TEAL, ""), ("unchecked", PALE, "")):
        heights = [period[name] for period in periods]
        axes.bar(places, heights, bottom=below, color=colour, hatch=hatch, label=name.capitalize())
        below += heights
    axes.set_xlim(-0.7, max(len(periods), 6) - 0.3)
    _by_date(axes, [f"{one['start']:%d %b}" if one["weekly"] else f"{one['start']:%b %Y}" for one in periods])


def calibration(axes: Axes, bands: list[Row]) -> None:
    known = [band for band in bands if band["found"].known]
    expected = [band["expected"] for band in known]
    _, low, high = np.reshape([band["found"] for band in known], (-1, 3)).T
    axes.vlines(expected, low, high, color=TEAL, linewidth=4, label="95% interval", clip_on=False)
    axes.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1, label="Perfect")
    _shares(axes, "Chance of an error, by the model", "Wrong")


def caught(axes: Axes, population: Population, share: float) -> None:
    reviewed = np.union1d(np.linspace(0, 1, 21) ** 2, [share])
    found, low, high = np.transpose([population.caught(one) for one in reviewed])
    axes.fill_between(reviewed, low, high, color=TEAL, alpha=0.18, linewidth=0)
    axes.plot(reviewed, found, color=TEAL, linewidth=2, label="Likeliest first", clip_on=False)
    axes.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1, label="At random")
    axes.plot(share, found[reviewed == share], "D", clip_on=False, color=AMBER, label=f"At {percent(share)}")
    _shares(axes, "Share reviewed", "Errors caught")


def _by_date(axes: Axes, names: list[str]) -> None:
    shown = range(len(names) - 1, -1, -(len(names) // 4 + 1))
    axes.set_xticks(shown, [names[place] for place in shown])
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    axes.set_ylim(0, max(1.03 * axes.get_ylim()[1], 1))
    axes.figure.subplots_adjust(bottom=0.11, right=0.92)
    legend_above(axes, 3)


def _shares(axes: Axes, across: str, up: str) -> None:
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel=across, ylabel=up)
    axes.xaxis.set_major_formatter(percentages())
    axes.yaxis.set_major_formatter(percentages())
    axes.figure.subplots_adjust(left=0.19, right=0.94)
    legend_above(axes, 3)
