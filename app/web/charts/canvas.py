"""The one look of all plots. Series differ in shape or pattern too, never in colour alone."""

import io
import re
import threading
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

INK, GREY, PALE, TEAL, AMBER = "#1c2b2d", "#566668", "#cfd8d6", "#11665f", "#b45309"
COLOURS = (TEAL, AMBER, "#3b5bb5", "#a23b72", "#6b7a12", "#5b4a9e", "#8a5a44")
MARKERS = "os^Dv<>"
DASHES = ("-", "--", ":", "-.")

_STYLE: Any = {
    "figure.figsize": (4.3, 2.67),
    "figure.subplot.left": 0.15,
    "figure.subplot.right": 0.97,
    "figure.subplot.bottom": 0.18,
    "figure.subplot.top": 0.96,
    "font.size": 11,
    "font.sans-serif": ["Arial", "Liberation Sans", "Helvetica", "DejaVu Sans"],
    "svg.fonttype": "none",  # the browser sets the text, in any script
    "text.parse_math": False,  # a name may hold dollar signs
    "text.color": INK,
    "axes.labelcolor": GREY,
    "axes.edgecolor": PALE,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.color": "#edf0ee",
    "xtick.color": PALE,
    "ytick.color": PALE,
    "xtick.labelcolor": GREY,
    "ytick.labelcolor": GREY,
    "legend.frameon": False,
    "legend.fontsize": 10,
    "legend.handlelength": 1.6,
    "hatch.color": "white",
}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_drawing = threading.Lock()  # Matplotlib's settings and fonts are shared by all threads

warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")


def draw(chart: Callable[..., None], *data: Any) -> bytes:
    text = io.StringIO()
    with _drawing, matplotlib.rc_context(_STYLE):
        figure = Figure()
        chart(figure.add_subplot(), *data)
        figure.savefig(
            text,
            format="svg",
            transparent=True,
            metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")),
        )
    return _NOT_IN_XML.sub("", text.getvalue()).encode()


def legend_above(axes: Axes, columns: int) -> None:
    axes.figure.subplots_adjust(top=0.87)
    axes.legend(
        loc="lower left", bbox_to_anchor=(-0.14, 1), ncols=columns, columnspacing=0.9, handletextpad=0.5
    )


def percentages() -> FuncFormatter:
    return FuncFormatter(lambda share, _: f"{100 * share:g}%")
