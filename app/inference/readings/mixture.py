"""Batches of Gaussian mixtures in the true value: priors, likelihoods and their products."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from app.inference.common import Bools, Floats, Ints

NEVER = -1e30  # the log weight of an absent component; finite, so that differences are never NaN
_LEAST_INSIDE = 1e-9  # with less of it inside the range, a component is lost in rounding
_BLOCK = 100_000  # components multiplied at a time, which bounds memory


@dataclass(frozen=True)
class Scale:
    """A program's range, and the axis on which components are Gaussian: the value, or log(1 + value)."""

    minimum: float
    maximum: float
    log: bool = False
    grain: float = 0.0  # the step between recorded values on the axis: how easily two points agree by chance

    def forward(self, value: ArrayLike) -> Floats:
        """Values on the axis. Absurd ones are drawn in, to where they are still absurd but can be squared."""
        far = 1e3 * (self.maximum - self.minimum)
        near = np.minimum(np.maximum(value, -0.999 if self.log else self.minimum - far), self.maximum + far)
        return np.log1p(near) if self.log else near

    def back(self, place: Floats) -> Floats:
        return np.expm1(place) if self.log else place

    def clip(self, place: Floats) -> Floats:
        return np.minimum(np.maximum(place, self.low), self.high)  # np.clip takes three times as long

    def outside(self, value: Floats) -> Bools:
        return (value < self.minimum) | (value > self.maximum)

    @cached_property
    def low(self) -> float:
        return float(self.forward(self.minimum))

    @cached_property
    def high(self) -> float:
        return float(self.forward(self.maximum))

    @cached_property
    def span(self) -> float:
        return self.high - self.low

    @cached_property
    def speck(self) -> float:
        """The sd that stands for a point's wherever one divides by it."""
        return max(1e-11 * self.span, 1e-14 * abs(self.high), 1e-14 * abs(self.low))

    @cached_property
    def edges(self) -> tuple[float, float]:
        """The range on the axis, widened just enough to hold the whole of a point on its edge."""
        return self.low - 10 * self.speck, self.high + 10 * self.speck


@dataclass(slots=True)
class Mixture:
    """Row i is the function Σₖ exp(log_weight[i, k]) N(t; mean[i, k], variance[i, k]) on a scale's axis.

    It is neither cut to the range nor normalized. All four arrays are (rows, components). A variance
    of 0 is a point. `kind` is the component's error type, where 0 is `none`.
    """

    log_weight: Floats
    mean: Floats
    variance: Floats
    kind: Ints

    @classmethod
    def of(
        cls, log_weight: ArrayLike, mean: ArrayLike, variance: ArrayLike, kind: ArrayLike = 0
    ) -> "Mixture":
        """From anything that broadcasts to (rows, components). Flat lists make one row."""
        shape = np.broadcast(log_weight, mean, variance, kind, _ONE).shape
        numbers, kinds = np.empty((3, *shape)), np.empty(shape, np.int64)
        numbers[0], numbers[1], numbers[2], kinds[:] = log_weight, mean, variance, kind
        return cls(numbers[0], numbers[1], numbers[2], kinds)

    @classmethod
    def flat(cls, scale: Scale, log_height: ArrayLike = 0.0, kind: int = 0) -> "Mixture":
        """A constant over the range, as one very wide Gaussian. `log_height` is one number or (rows, 1)."""
        sd = 1e3 * scale.span
        log_weight = np.add(log_height, math.log(sd * math.sqrt(2 * math.pi)))
        return cls.of(log_weight, (scale.low + scale.high) / 2, sd * sd, kind)

    def __len__(self) -> int:
        return len(self.mean)

    def __getitem__(self, rows: Ints | Bools | slice | tuple[Ints, Ints]) -> "Mixture":
        return Mixture(self.log_weight[rows], self.mean[rows], self.variance[rows], self.kind[rows])

    @property
    def width(self) -> int:
        return self.mean.shape[1]

    def parts(self) -> tuple[Floats, Floats, Floats, Ints]:
        return self.log_weight, self.mean, self.variance, self.kind

    def plus(self, other: "Mixture") -> "Mixture":
        """The components of both. `other` may be one row for all."""
        total = _absent(len(self), self.width + other.width)
        for whole, left, right in zip(total.parts(), self.parts(), other.parts(), strict=True):
            whole[:, : self.width], whole[:, self.width :] = left, right
        return total

    def replacing(self, rows: Ints | Bools, other: "Mixture") -> "Mixture":
        """A copy with `other` in these rows."""
        result = _absent(len(self), max(self.width, other.width))
        for whole, old in zip(result.parts(), self.parts(), strict=True):
            whole[:, : self.width] = old
        result.log_weight[rows] = NEVER
        for whole, new in zip(result.parts(), other.parts(), strict=True):
            whole[rows, : other.width] = new
        return result

    def times(self, other: "Mixture", scale: Scale) -> "Mixture":
        """The exact product, with this one's error types. Either may be one row for all.

        Component k * other.width + j is the product of our k and their j.
        """
        mean, variance = self.mean[:, :, None], self.variance[:, :, None]
        gap = other.mean[:, None] - mean
        total = variance + other.variance[:, None]
        safe = total + scale.speck**2
        spread = np.where(total > 0, (2 * math.pi) * safe, max(scale.grain, scale.speck) ** 2)
        log_weight = self.log_weight[:, :, None] + other.log_weight[:, None]
        log_weight -= 0.5 * (gap * gap / safe + np.log(spread))
        gain = variance / safe
        kind = np.empty(gap.shape, np.int64)
        kind[:] = self.kind[:, :, None]
        shape = len(gap), self.width * other.width
        return Mixture(
            log_weight.reshape(shape),
            (mean + gain * gap).reshape(shape),
            (gain * other.variance[:, None]).reshape(shape),
            kind.reshape(shape),
        )

    def log_mass(self, scale: Scale) -> Floats:
        """(rows, components): the log of each component's integral over the range."""
        sd = np.sqrt(self.variance) + scale.speck
        inside = ndtr((scale.edges[1] - self.mean) / sd) - ndtr((scale.edges[0] - self.mean) / sd)
        return np.where(inside > _LEAST_INSIDE, self.log_weight + np.log(inside + 1e-300), NEVER)

    def reduced(self, scale: Scale, limit: int, depth: float = 30.0) -> "Mixture":
        """At most `limit` components a row, heaviest first, scaled so that the heaviest has mass 1.

        Those lighter than exp(-depth) go. A row that then fits stays exact; in any other, components that
        are nearly alike are merged before the lightest go. No row's result depends on another row.
        """
        mass = self.log_mass(scale)
        top = mass.max(1, keepdims=True)
        mass -= top
        live = mass > -depth
        result = Mixture(np.where(live, self.log_weight - top, NEVER), self.mean, self.variance, self.kind)
        counts = live.sum(1)
        if counts.max() > limit:
            result = _merged(result, live, counts > limit, scale, fineness=2)
            mass = result.log_mass(scale)
        order = np.argsort(-mass, axis=1, kind="stable")[:, : min(limit, counts.max())]
        return result[np.arange(len(self))[:, None], order]

    def merged(self, scale: Scale) -> "Mixture":
        """With the components that are nearly alike merged, and the weightless ones gone."""
        mass = self.log_mass(scale)
        top = mass.max(1, keepdims=True)
        scaled = Mixture(self.log_weight - top, self.mean, self.variance, self.kind)
        return _merged(scaled, mass - top > -21, np.ones(len(self), bool), scale, fineness=1)

    def fused(self, other: "Mixture", scale: Scale, limit: int, depth: float = 30.0) -> "Mixture":
        """The product of two batches of equal length, reduced."""
        step = max(1, _BLOCK // (self.width * other.width))
        if len(self) <= step:
            return self.times(other, scale).reduced(scale, limit, depth)
        blocks = [slice(start, start + step) for start in range(0, len(self), step)]
        pieces = [self[rows].fused(other[rows], scale, limit, depth) for rows in blocks]
        result = _absent(len(self), max(piece.width for piece in pieces))
        for rows, piece in zip(blocks, pieces, strict=True):
            for whole, part in zip(result.parts(), piece.parts(), strict=True):
                whole[rows, : piece.width] = part
        return result


_ONE = np.zeros((1, 1))


def _absent(rows: int, width: int) -> Mixture:
    shape = rows, width
    return Mixture(np.full(shape, NEVER), np.zeros(shape), np.zeros(shape), np.zeros(shape, np.int64))


def _merged(mixture: Mixture, live: Bools, crowded: Bools, scale: Scale, fineness: int) -> Mixture:
    """In crowded rows, match the moments of components with one type, a like sd and a like mean.

    A doubling of the sd makes `fineness` cells, and so does one sd along the axis.
    """
    row, column = live.nonzero()
    log_weight, mean, variance, kind = (part[live] for part in mixture.parts())
    octave = np.rint(fineness * np.log2(np.sqrt(variance) / scale.speck + 1))
    cell = np.rint(fineness * (mean - scale.low) / (scale.speck * np.exp2(octave / fineness))).astype(
        np.int64
    )
    key = np.where(crowded[row], (cell * 128 + octave.astype(np.int64)) * 64 + kind, column)
    order = np.lexsort((key, row))
    key, weight, mean, variance = key[order], np.exp(log_weight[order]), mean[order], variance[order]

    opens = np.ones(len(key), bool)
    opens[1:] = (key[1:] != key[:-1]) | (row[1:] != row[:-1])
    starts = opens.nonzero()[0]
    gap = mean - mean[starts][opens.cumsum() - 1]
    total = np.add.reduceat(weight, starts)
    shift = np.add.reduceat(weight * gap, starts) / total
    spread = np.add.reduceat(weight * (variance + gap * gap), starts) / total - shift * shift

    row = row[starts]
    column = np.arange(len(row)) - np.searchsorted(row, row)
    result = _absent(len(mixture), column.max() + 1)
    groups = (
        np.log(total),
        mean[starts] + shift,
        np.where(spread > scale.speck**2, spread, 0),
        kind[order[starts]],
    )
    for whole, part in zip(result.parts(), groups, strict=True):
        whole[row, column] = part
    return result


def log_sum(terms: Floats) -> Floats:
    """log Σ exp over the last axis. SciPy's takes fifty times as long on one row."""
    top = terms.max(-1)
    return top + np.log(np.exp(terms - top[..., None]).sum(-1))


def shares(log_weights: Floats) -> Floats:
    """Weights that sum to 1 over the last axis."""
    weights = np.exp(log_weights - log_weights.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)
