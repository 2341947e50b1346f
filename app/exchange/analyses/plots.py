"""One figure for each analysis, drawn from its result."""

import warnings
from collections.abc import Callable
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from app.common.problems import Refusal
from app.exchange.analyses.confusion import shown
from app.exchange.analyses.occupancy import coefficient_rows
from app.exchange.analyses.visits import Result

TEAL, AMBER, GREY = "#11665f", "#b45309", "#8a9899"
MARKERS = "os^Dv<"
MOST_ROWS = 30
_STYLE = matplotlib.RcParams(
    {
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlelocation": "left",
        "legend.frameon": False,
        "text.parse_math": False,  # a name may hold dollar signs
    }
)


def save(plot: Callable[[Figure, Result], None], result: Result, path: Path) -> None:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore", category=UserWarning):
        figure = Figure(figsize=(11, 5.5), layout="constrained")
        plot(figure, result)
        try:
            figure.savefig(path, dpi=130)
        except OSError as error:
            raise Refusal(f"Cannot write {path}: {error.strerror}.") from error


def occupancy(figure: Figure, result: Result) -> None:
    effects, sites = figure.subplots(1, 2)
    rows = coefficient_rows(result)
    _name_rows(effects, [f"{row['part']}: {row['covariate']}" for row in rows])
    effects.axvline(0, color=GREY, linewidth=1)
    for place, row in enumerate(rows):
        known = row["standard_error"] is not None
        effects.plot(row["estimate"], place, "o" if known else "x", color=TEAL if known else AMBER)
        if known:
            effects.hlines(place, row["2.5%"], row["97.5%"], color=TEAL)
        else:
            effects.annotate("  not identified", (row["estimate"], place), color=AMBER, va="center")
    effects.set(title="Coefficients and 95% intervals", xlabel="Logit scale")
    sites.hist(list(result["sites"].values()), bins=20, range=(0, 1), color=TEAL, rwidth=0.9)
    sites.set(
        title="Occupancy, given each site's visits", xlabel="Probability of being occupied", ylabel="Sites"
    )


def expertise(figure: Figure, result: Result) -> None:
    observers, *panels = figure.subplots(1, 3)
    values = [row["expertise"] for row in result["observers"].values()]
    observers.hist(values, bins=20, range=(0, 1), color=TEAL, rwidth=0.9)
    observers.set(title="Observers", xlabel="Probability of being an expert", ylabel="Observers")
    rates = result["rates"]
    panels[1].sharey(panels[0])
    _name_rows(panels[0], list(rates))
    panels[1].tick_params(labelleft=False)
    titles = {"detection": "Reported where present", "false_positive": "Reported where absent"}
    for axes, (part, title) in zip(panels, titles.items(), strict=True):
        for name, style in (("expert", "o"), ("novice", "^")):
            chances = [row[f"{name}_{part}"] for row in rates.values()]
            axes.plot(chances, range(len(rates)), style, color=TEAL if style == "o" else AMBER, label=name)
        axes.set(title=title, xlabel="Chance on a visit")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower right", ncols=2)


def skill(figure: Figure, result: Result) -> None:
    curves, hard = figure.subplots(1, 2)
    minutes = np.linspace(*result["minutes"])
    _name_rows(hard, list(result["hard_species"]))
    for (name, group), marker in zip(result["groups"].items(), MARKERS, strict=False):
        found = np.maximum(group["intercept"] + group["slope"] * np.sqrt(minutes), 0)
        curves.plot(minutes, found, marker=marker, markevery=7, label=f"{name} ({group['observers']})")
        shares = [row[name] for row in result["hard_species"].values()]
        hard.plot(shares, range(len(shares)), marker)
    curves.set(title="Species found, by group (observers)", xlabel="Minutes", ylabel="Species", ylim=0)
    curves.legend()
    hard.set(title="Hard species", xlabel="Share of lists with the species", xlim=0)
    if not result["hard_species"]:
        figure.delaxes(hard)


def confusion(figure: Figure, result: Result) -> None:
    axes = figure.add_subplot(title="Confusions: present → reported")
    pairs = sorted(shown(result)[:MOST_ROWS], key=lambda pair: -pair["strength"])
    if not pairs:
        axes.text(0.5, 0.5, "No confusion was found.", ha="center")
        axes.set_axis_off()
        return
    _name_rows(axes, [f"{pair['present']} → {pair['reported']}" for pair in pairs])
    for selected, label, colour, hatch in ((True, "selected", TEAL, ""), (False, "cannot tell", GREY, "//")):
        if places := [place for place, pair in enumerate(pairs) if pair["selected"] == selected]:
            strengths = [pairs[place]["strength"] for place in places]
            axes.barh(places, strengths, 0.6, color=colour, hatch=hatch, label=label)
    axes.set_xlabel("Chance on a visit that the present species causes the report")
    figure.legend(loc="outside upper right", ncols=2)


def distribution(figure: Figure, result: Result) -> None:
    scores, gains = figure.subplots(1, 2)
    judged = [row for row in result["species"].values() if row["single"] is not None]
    for rare, label, style, colour in ((False, "common", "o", TEAL), (True, "rare", "^", AMBER)):
        rows = [(row["single"], row["chains"], row["sites"]) for row in judged if row["rare"] == rare]
        single, chained, sites = np.reshape(rows, (-1, 3)).T
        scores.plot(single, chained, style, color=colour, alpha=0.7, label=label)
        gains.plot(sites, chained - single, style, color=colour, alpha=0.7)
    scores.axline((0.7, 0.7), slope=1, color=GREY, linewidth=1)
    scores.set(title="Held-out AUC of each species", xlabel="Single-species model", ylabel="Chains")
    scores.legend()
    gains.axhline(0, color=GREY, linewidth=1)
    gains.set(title="What chains add", xlabel="Sites with the species", ylabel="Difference in AUC")


def _name_rows(axes: Axes, names: list[str]) -> None:
    axes.set_yticks(range(len(names)), [name[:70] for name in names], fontsize=10 if len(names) < 20 else 8)
    axes.set_ylim(max(len(names), 1) - 0.4, -0.6)
