"""What is believed of each true value: a normalized mixture of Gaussians cut to the range."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import log_ndtr, ndtr

from app.inference.common import Bools, Floats, Ints
from app.inference.readings.mixture import Mixture, Scale, shares

_FEW = 10  # with more components than this worth keeping, like ones are merged
_LEFT_OUT = 0.0009
_UNITS = 10**9  # weights are whole numbers of 1 / _UNITS, so that their sums hold once printed
_KNOTS = np.array([-8.0, -2.2, -0.7, 0.7, 2.2, 8.0])  # in sds: between knots, every component is smooth
_CLOSE_KNOTS = 8 * np.sinh(np.linspace(-2.5, 2.5, 73)) / math.sinh(2.5)
_SIDES = np.array([False, True])[:, None, None]
_LEVELS = np.array([0.025, 0.5, 0.975])
_BLOCK = 256
_ROOT_2PI = math.sqrt(2 * math.pi)


class Posterior:
    """`weight` (after the cut), `centre` and `sd` (before it, on the axis) and `kind` are (rows, components).

    The heaviest component comes first, then the heaviest of the other side, right or wrong. The pruned
    ones that pad a row have weight 0.
    """

    def __init__(self, weight: Floats, centre: Floats, sd: Floats, kind: Ints, scale: Scale) -> None:
        self.weight, self.centre, self.sd, self.kind, self.scale = weight, centre, sd, kind, scale
        self._sd = sd + scale.speck
        self._ends = (np.array(scale.edges)[:, None, None] - centre) / self._sd  # the range, in sds
        self._reached = ndtr(self._ends)
        self._height = weight / np.maximum(self._reached[1] - self._reached[0], 1e-300)

    @classmethod
    def of(cls, mixture: Mixture, scale: Scale) -> "Posterior":
        """Normalize and prune. The chance of an error stays exact: each side keeps its pruned weight."""
        weight = shares(mixture.log_mass(scale))
        if mixture.width > _FEW:
            crowded = (weight > 1e-5).sum(1) > _FEW
            if crowded.any():
                mixture = mixture.replacing(crowded, mixture[crowded].merged(scale))
                weight = shares(mixture.log_mass(scale))
        # Sides are right and wrong. The heaviest of each comes first, and is kept however light.
        by_side = weight * ((mixture.kind > 0) == _SIDES)
        leads = (weight == by_side.max(2, keepdims=True)).any(0)
        order = (-weight - leads).argsort(1, kind="stable")
        order += np.arange(0, weight.size, mixture.width)[:, None]
        weight = weight.take(order)
        keep = weight.cumsum(1) - weight < 1 - _LEFT_OUT
        keep[:, :2] = True
        width = keep.sum(1).max(initial=1)
        order, kind = order[:, :width], mixture.kind.take(order[:, :width])
        kept = (weight * keep)[:, :width] * ((kind > 0) == _SIDES)
        growth = _UNITS * by_side.sum(2, keepdims=True) / (kept.sum(2, keepdims=True) + 1e-200)
        units = np.rint((kept * growth).sum(0))
        units[:, 0] += _UNITS - units.sum(1)
        return cls(
            units / _UNITS, mixture.mean.take(order), np.sqrt(mixture.variance.take(order)), kind, scale
        )

    def __len__(self) -> int:
        return len(self.weight)

    def __getitem__(self, rows: Ints | slice) -> "Posterior":
        part = rows, slice(self._widths[rows].max(initial=1))
        return Posterior(self.weight[part], self.centre[part], self.sd[part], self.kind[part], self.scale)

    def type_probabilities(self, types: int) -> Floats:
        """(rows, types)"""
        cell = self.kind + np.arange(0, len(self) * types, types)[:, None]
        totals = np.bincount(cell.ravel(), self.weight.ravel(), len(self) * types)
        return np.asarray(totals, float).reshape(-1, types).round(9)

    @cached_property
    def centres(self) -> Floats:
        """(rows, components): where each component peaks, as a value."""
        return self.scale.back(self.scale.clip(self.centre))

    def mode(self) -> Floats:
        return self.centres[np.arange(len(self)), self.weight.argmax(1)]

    def mean(self) -> Floats:
        return self._end_moments[1] - self._end_moments[0]

    def expected_error(self, value: Floats) -> Floats:
        """The expected distance from each value to the true one."""
        place = np.minimum(np.maximum(self.scale.forward(value), self.scale.edges[0]), self.scale.edges[1])
        cut = (place[:, None] - self.centre) / self._sd
        reached = ndtr(cut)
        below = np.vecdot(self._height, reached - self._reached[0])
        signed = self._end_moments[0] + self._end_moments[1] - 2 * self._moment(cut, reached)
        return np.maximum(signed + value * (2 * below - 1), 0)

    def quantiles(self, levels: Floats = _LEVELS) -> Floats:
        """(rows, levels). By default the interval's lower end, the median and the upper end."""
        # Most readings are all but surely right: every level then falls on one point.
        unsure = (self.sd[:, 0] > 0) | (self.weight[:, 0] <= max(levels[-1], 1 - levels[0]))
        if len(self) <= _BLOCK and unsure.all():
            return self._searched(levels)
        result = self.centres[:, :1].repeat(len(levels), 1)
        for rows in self._blocks(unsure):
            result[rows] = self[rows]._searched(levels)
        return result

    def _searched(self, levels: Floats) -> Floats:
        # With few rows, calls cost more than arithmetic: close knots then save steps.
        knots = self._knots(_CLOSE_KNOTS if self.sd.size <= 24 else _KNOTS)
        low, high = self._brackets(knots, levels)
        start, end = self.cdf(low), self.cdf(high)
        place = low + (high - low) * np.minimum((levels - start) / (end - start + 1e-300), 1)
        smooth = high - low > 20 * self.scale.speck  # else the level falls on a point
        centre, sd, height = self.centre[:, None], self._sd[:, None], self._height[:, None]
        goal, slope = levels + np.vecdot(height, self._reached[0][:, None]), height / (sd * _ROOT_2PI)
        for _ in range(
            50 if smooth.any() else 0
        ):  # Newton's method, bisecting when it would leave the bracket
            z = (place[:, :, None] - centre) / sd
            miss = (np.vecdot(ndtr(z), height) - goal) * smooth
            step = place - miss / (np.vecdot(_bell(z), slope) + 1e-200)
            if np.abs(miss).max() < 1e-4:  # this last step squares the miss
                place = np.minimum(np.maximum(step, low), high)
                break
            low, high = np.where(miss < 0, place, low), np.where(miss > 0, place, high)
            place = np.where((step >= low) & (step <= high), step, (low + high) / 2)
        return self.scale.back(self.scale.clip(place))

    def _brackets(self, knots: Floats, levels: Floats) -> tuple[Floats, Floats]:
        """The knots on either side of each level. By halving, as there are several for each component."""
        before = np.arange(0, knots.size, knots.shape[1])[:, None]
        last = before + knots.shape[1] - 2
        for power in reversed(range(knots.shape[1].bit_length())):
            probe = np.minimum(before + 2**power, last)
            before = np.where(self.cdf(knots.take(probe)) < levels, probe, before)
        return knots.take(before), knots.take(before + 1)

    def median(self) -> Floats:
        return self.quantiles(_LEVELS[1:2])[:, 0]

    def crps(self, truth: Floats) -> Floats:
        """The continuous ranked probability score, by Gauss-Legendre quadrature between the knots."""
        if len(self) > _BLOCK:
            result = np.empty(len(self))
            for rows in self._blocks():
                result[rows] = self[rows].crps(truth[rows])
            return result
        inside = np.clip(truth, self.scale.minimum, self.scale.maximum)
        target = self.scale.forward(inside)[:, None]
        knots = np.sort(np.hstack([self._knots(_CLOSE_KNOTS[::8]), target]), axis=1)
        nodes, node_weights = np.polynomial.legendre.leggauss(4)
        half = np.diff(knots)[:, :, None] / 2
        places = (knots[:, :-1, None] + half * (1 + nodes)).reshape(len(self), -1)
        widths = (half * node_weights).reshape(len(self), -1) * (np.exp(places) if self.scale.log else 1)
        return ((self.cdf(places) - (places > target)) ** 2 * widths).sum(1) + np.abs(truth - inside)

    def true_values(self, names: Sequence[str]) -> list[dict[str, Any]]:
        """Each row as the API's `true_value`. `names` are those of the error types."""
        scale = self.scale
        figures = np.empty((len(self), 5))
        figures[:, :3], figures[:, 3], figures[:, 4] = self.quantiles(), self.mode(), self.mean()
        figures = np.minimum(np.maximum(self.rounded(figures), scale.minimum), scale.maximum)
        live = self.weight > 0
        digits = 9 if scale.log else self._digits() + 1
        components = [
            {"error_type": names[kind], "weight": weight, "mean": mean, "sd": sd}
            for kind, weight, mean, sd in zip(
                self.kind[live].tolist(),
                self.weight[live].tolist(),
                (self.centre[live].round(digits) + 0.0).tolist(),
                self.sd[live].round(digits).tolist(),
                strict=True,
            )
        ]
        ends = live.sum(1).cumsum().tolist()
        name = "log1p" if scale.log else "linear"
        return [
            {
                "mode": mode,
                "median": median,
                "mean": mean,
                "interval": [lower, upper],
                "scale": name,
                "components": components[start:end],
            }
            for (lower, median, upper, mode, mean), start, end in zip(
                figures.tolist(), [0, *ends], ends, strict=False
            )
        ]

    def rounded(self, values: Floats) -> Floats:
        """To the digits that mean something in this range, and never minus zero."""
        return values.round(self._digits()) + 0.0

    def _digits(self) -> int:
        return 7 - math.floor(math.log10(min(self.scale.maximum - self.scale.minimum, 1e3)))

    @cached_property
    def _end_moments(self) -> Floats:
        return self._moment(self._ends, self._reached)

    def _moment(self, z: Floats, reached: Floats) -> Floats:
        """The integral of the value over each uncut component up to z sds, summed with their heights."""
        if self.scale.log:
            parts = np.exp(self.centre + self._sd**2 / 2 + log_ndtr(z - self._sd)) - reached
        else:
            parts = self.centre * reached - self._sd / _ROOT_2PI * _bell(z)
        return np.vecdot(parts, self._height)

    def cdf(self, places: Floats) -> Floats:
        """(rows, places), for places on the axis within the range."""
        z = (places[:, None] - self.centre[:, :, None]) / self._sd[:, :, None]
        return (self._height[:, None] @ (ndtr(z) - self._reached[0][:, :, None]))[:, 0]

    def _knots(self, steps: Floats) -> Floats:
        """Sorted places in the range. The outer steps reach its ends, or where no weight is left."""
        knots = self.centre[:, :, None] + self._sd[:, :, None] * steps
        knots = knots.reshape(len(self), self.sd.shape[1] * len(steps))
        knots.sort(1)
        return np.minimum(np.maximum(knots, self.scale.edges[0]), self.scale.edges[1])

    @cached_property
    def _widths(self) -> Ints:
        return self.weight.shape[1] - (self.weight[:, ::-1] > 0).argmax(1)

    def _blocks(self, among: Bools | None = None) -> list[Ints]:
        """Rows with about as many components, since the work grows with the square of the most."""
        order = np.argsort(self._widths, kind="stable")
        order = order if among is None else order[among[order]]
        return [order[start : start + _BLOCK] for start in range(0, len(order), _BLOCK)]


def _bell(z: Floats) -> Floats:
    return np.exp(-0.5 * np.minimum(z * z, 200))  # an exponent that underflows is slow
