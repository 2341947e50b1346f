"""Maps of points, in the projection of web maps, so that a tile server's pictures can lie behind them."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from itertools import pairwise, product

import numpy as np

from app.web.charts.axes import Scale, round_step, short
from app.web.charts.svg import LETTER, NARROW, ROOMY, Box, Key, Place

SHAPE = 1.5  # width over height, as in charts.css
EQUATOR_KILOMETRES = 40_075
LEAST_KILOMETRES = 3  # across a map
LINKED = 1_500  # with more spots than this, only those with a ring are links
LABELLED = 150
SHADES = 5
TILES_ACROSS = {"map": 1.5, "map large": 3}


@dataclass(frozen=True)
class Spot:
    latitude: float
    longitude: float
    key: Key
    label: str = ""
    title: str = ""
    link: str | None = None
    ring: Key | None = None


@dataclass(frozen=True)
class Shades:
    """A scale of colour, in steps at round values."""

    edges: list[float]
    keys: list[Key]
    zero: Key | None

    @classmethod
    def of(cls, values: Sequence[float], unit: str, totals: bool = False) -> "Shades":
        rest = [value for value in values if value or not totals]
        zero = Key("disc", "shade none", "0" + f" {unit}" * (not rest)) if len(rest) < len(values) else None
        if not rest:
            return cls([], [], zero)
        low, high = np.quantile(rest, [0.03, 0.97], method="nearest").tolist()
        ticks = Scale(low, high).ticks(SHADES - 1) if high - low > 1e-9 * (1 + abs(high)) else []
        edges = [round(tick, 12) for tick in ticks if low < round(tick, 12) <= high][: SHADES - 1]
        words = [" to ".join(dict.fromkeys((short(min(rest)), short(max(rest))))) + f" {unit}"]
        if edges:
            between = (f"{short(a)} to {short(b)}" for a, b in pairwise(edges))
            words = [f"under {short(edges[0])}", *between, f"{short(edges[-1])} {unit} or more"]
        steps = np.linspace(0, SHADES - 1, len(words)).round() if edges else [SHADES // 2]
        keys = [Key("disc", f"shade s{step:.0f}", said) for step, said in zip(steps, words, strict=True)]
        return cls(edges, keys, zero)

    def __call__(self, value: float) -> Key:
        return self.zero if self.zero and not value else self.keys[bisect_right(self.edges, value)]

    @property
    def legend(self) -> list[Key]:
        return [self.zero, *self.keys] if self.zero else self.keys


def draw(spots: Sequence[Spot], tiles: str | None = None, style: str = "map") -> Box:
    """Earlier spots lie on top, and have the first claim to room for their labels."""
    box = Box(style)
    # From the first, so that a network across the date line stays in one piece.
    east = np.array([spot.longitude for spot in spots])
    east = (east[0] + (east - east[0] + 180) % 360 - 180) / 360 + 0.5
    latitude = np.radians(np.clip([spot.latitude for spot in spots], -85, 85))
    north = np.arcsinh(np.tan(latitude)) / (2 * math.pi) + 0.5
    middle = (north.min() + north.max()) / 2
    world = EQUATOR_KILOMETRES / math.cosh(2 * math.pi * (middle - 0.5))
    width = max(1.25 * np.ptp(east), 1.35 * SHAPE * np.ptp(north), LEAST_KILOMETRES / world)
    left, bottom = (east.min() + east.max() - width) / 2, middle - 0.53 * width / SHAPE
    if tiles:
        _tiles(box, tiles, left, bottom, width)
    across, up = (east - left) / width, (north - bottom) / width * SHAPE
    places = list(zip(across.tolist(), up.tolist(), strict=True))

    placed = list(zip(spots, places, strict=True))
    if len(spots) > LINKED:
        for key in dict.fromkeys(spot.key for spot in spots):
            box.lines(f"{key.style} dots", ([place] for spot, place in placed if spot.key == key))
        placed = [(spot, place) for spot, place in placed if spot.ring][:LINKED]
    box.style += " crowded" * (len(spots) > LABELLED)
    for spot, (x, y) in reversed(placed):
        if spot.ring:
            box.mark(spot.ring, x, y)
        box.mark(spot.key, x, y, spot.title, spot.link)
    if len(spots) <= LABELLED:
        _labels(box, placed, "tight", NARROW + 40)
        _labels(box, placed, "roomy", ROOMY)

    length = round_step(width * world / 9)
    end = 0.03 + length / world / width
    box.lines("ruler", [[(0.03, 0.06), (0.03, 0.04), (end, 0.04), (end, 0.06)]])
    box.label(f"{length:,g} km", end, 0.045, "start halo", dx=5)
    box.label("N ↑", 1, 1, "end halo", dx=-6, dy=12)
    return box


def _labels(box: Box, placed: Sequence[tuple[Spot, Place]], style: str, width: float) -> None:
    """Each goes on the first side where it covers no mark and no other label, or is left out."""
    height, spots_at = width / SHAPE, Counter(place for _, place in placed)
    taken = [(x * width - 5, x * width + 5, y * height - 5, y * height + 5) for _, (x, y) in placed]
    for spot, (x, y) in placed:
        half, gap = LETTER * len(spot.label) / 2, 12 if spot.ring or spots_at[x, y] > 1 else 9
        sides = [(half + gap, 0), (-half - gap, 0), (0, gap + 6), (0, -gap - 6)]
        corners = [(across * (half + 6), up * 10) for up in (1, -1) for across in (1, -1)]
        for dx, dy in [*sides, *corners] if spot.label else ():
            a, b, c, d = room = (
                x * width + dx - half,
                x * width + dx + half,
                y * height + dy - 6,
                y * height + dy + 6,
            )
            if (
                0 < a < b < width
                and 0 < c < d < height
                and not any(a < q and p < b and c < s and r < d for p, q, r, s in taken)
            ):
                taken.append(room)
                stress = " stressed" if spot.ring and spot.ring.style == "this" else ""
                box.label(spot.label, x, y, f"halo ink {style}{stress}", round(dx), -dy)
                break


def _tiles(box: Box, address: str, left: float, bottom: float, width: float) -> None:
    zoom = min(max(round(math.log2(TILES_ACROSS[box.style] / width)), 0), 17)
    count, height = 2**zoom, width / SHAPE
    top = 1 - bottom - height  # tiles count from the north
    columns = range(math.floor(left * count), math.ceil((left + width) * count))
    rows = range(max(math.floor(top * count), 0), min(math.ceil((top + height) * count), count))
    for x, y in product(columns, rows):
        link = address.replace("{z}", str(zoom)).replace("{x}", str(x % count)).replace("{y}", str(y))
        corner = f'x="{(x / count - left) / width:.3%}" y="{(y / count - top) / height:.3%}"'
        size = f'width="{1 / count / width:.3%}" height="{1 / count / height:.3%}"'
        box.add(f'<image href="{escape(link)}" {corner} {size} preserveAspectRatio="none"/>')
