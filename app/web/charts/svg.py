"""Plots as SVG that lies in its page, styled by static/charts.css.

Places are shares of the box, from its lower left. So a plot fills any width while its text and marks keep
their size, and a mark can be a link.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import NamedTuple

Place = tuple[float, float]
LETTER = 6.6  # pixels: the width of an average one in a label
NARROW, ROOMY = 260, 640  # pixels: the least width of a box on a phone, and of one that shows `roomy` parts

_SHAPES = {
    "dot": '<circle r="3.2"/>',
    "disc": '<circle r="6"/>',
    "ring": '<circle r="9"/>',
    "triangle": '<path d="M0-6.5L6 4.5H-6z"/>',
    "diamond": '<path d="M0-5.5L5.5 0 0 5.5-5.5 0z"/>',
    "cross": '<path d="M-4-4L4 4M-4 4L4-4"/>',
    "box": '<rect x="-5" y="-6" width="10" height="12" rx="2"/>',
    "line": '<path d="M-9 0H9"/>',
}


class Key(NamedTuple):
    """A kind of mark, and what it means."""

    shape: str
    style: str
    words: str = ""

    @property
    def svg(self) -> str:
        box = 'viewBox="-10 -10 20 20" width="20" height="20" aria-hidden="true"'
        return f'<svg class="{self.style}" {box}>{_SHAPES[self.shape]}</svg>'


@dataclass
class Plot:
    """With its figures as text: `words` sum it up, and `rows` hold them all. See templates/chart.html."""

    svg: str
    keys: Sequence[Key]
    words: str
    headings: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    stressed: int | None = None  # among the rows
    note: str = ""


@dataclass
class Box:
    style: str
    _parts: list[str] = field(default_factory=list)
    _used: set[Key] = field(default_factory=set)

    def add(self, markup: str) -> None:
        self._parts.append(markup)

    def lines(self, style: str, runs: Iterable[Sequence[Place]]) -> None:
        """What lies outside the box is cut off. A run of one place is a dot."""
        path = "".join(
            "M" + "L".join(f"{1000 * x:.1f} {1000 - 1000 * y:.0f}" for x, y in run) + "h0"
            for run in runs
            if run
        )
        stretched = '<svg viewBox="0 0 1000 1000" preserveAspectRatio="none" class="stretched">'
        self.add(f'{stretched}<path class="{style}" d="{path}"/></svg>' * bool(path))

    def areas(self, style: str, corners: Iterable[tuple[float, float, float, float]]) -> None:
        """Each by its left, right, bottom and top."""
        self.lines(f"area {style}", ([(a, c), (a, d), (b, d), (b, c)] for a, b, c, d in corners))

    def mark(self, key: Key, x: float, y: float, title: str = "", link: str | None = None) -> None:
        self._used.add(key)
        shape = _SHAPES[key.shape] + (f"<title>{escape(title)}</title>" if title else "")
        if link:  # the same links are in the page's text, for a keyboard
            shape = f'<a href="{escape(link)}" tabindex="-1"><circle class="target" r="8"/>{shape}</a>'
        self.add(f'<svg class="{key.style}" {_at(x, y)}>{shape}</svg>')

    def label(self, words: str, x: float, y: float, style: str = "", dx: float = 0, dy: float = 0) -> None:
        """Moved by pixels to the right and down."""
        self.add(f'<text class="{style}" {_at(x, y)} dx="{dx:g}" dy="{dy + 4:g}">{escape(words)}</text>')

    def used(self, keys: Iterable[Key]) -> list[Key]:
        return [key for key in keys if key in self._used]

    def svg(self, **data: object) -> str:
        told = "".join(f' data-{name}="{escape(str(value))}"' for name, value in data.items())
        return f'<svg class="box {self.style}" aria-hidden="true"{told}>{"".join(self._parts)}</svg>'


def _at(x: float, y: float) -> str:
    return f'x="{100 * x:.2f}%" y="{100 - 100 * y:.2f}%"'
