"""What is believed of each true value: a normalized mixture of Gaussians cut to the range."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import log_ndtr, ndtr

from app.inference.common import Floats, Ints
from app.inference.readings.mixture import Mixture, Scale, shares

_FEW = 10  # with more components than this worth keeping, like ones are merged
_LEFT_OUT = 0.0009
_UNITS = 10**9  # weights are whole numbers of 1 / _UNITS, so that their sums hold once printed
_KNOTS = np.array([-6.0, -2.4, -0.8, 0.8, 2.4, 6.0])  # in sds: between knots, every component is smooth
_LEVELS = np.array([0.025, 0.5, 0.975])
_BLOCK = 256
_ROOT_2PI = math.sqrt(2 * math.pi)


class Posterior:
    """`weight` (after the cut), `centre` and `sd` (before it, on the axis) and `kind` are (rows, components).

    Components come heaviest first, and the pruned ones that pad a row have weight 0.
    """

    def __init__(self, weight: Floats, centre: Floats, sd: Floats, kind: Ints, scale: Scale) -> None:
        self.weight, self.centre, self.sd, self.kind, self.scale = weight, centre, sd, kind, scale
        self._sd = sd + scale.speck
        self._from, self._to = (scale.edges[0] - centre) / self._sd, (scale.edges[1] - centre) / self._sd
        self._below = ndtr(self._from)
        self._height = weight / np.maximum(ndtr(self._to) - self._below, 1e-300)

    @classmethod
    def of(cls, mixture: Mixture, scale: Scale) -> "Posterior":
        """Normalize and prune. The chance of an error stays exact: each side keeps its pruned weight."""
        weight = shares(mixture.log_mass(scale))
        if mixture.width > _FEW:
            crowded = (weight > 1e-5).sum(1) > _FEW
            if crowded.any():
                mixture = mixture.replacing(crowded, mixture[crowded].merged(scale))
                weight = shares(mixture.log_mass(scale))
        rows = np.arange(len(weight))[:, None]
        order = np.argsort(-weight, axis=1, kind="stable")
        weight, wrong = weight[rows, order], mixture.kind[rows, order] > 0
        keep = weight.cumsum(1) - weight < 1 - _LEFT_OUT
        keep[rows[:, 0], wrong.argmax(1)] = keep[rows[:, 0], wrong.argmin(1)] = True
        kept = weight * keep
        error, kept_error = (weight * wrong).sum(1, keepdims=True), (kept * wrong).sum(1, keepdims=True)
        kept_right = (kept * ~wrong).sum(1, keepdims=True)
        kept *= np.where(
            wrong, error / (kept_error + 1e-300), np.maximum(1 - error, 0) / (kept_right + 1e-300)
        )
        units = np.rint(kept * _UNITS)
        units[:, 0] += _UNITS - units.sum(1)
        packed = np.argsort(-units, axis=1, kind="stable")[:, : (units > 0).sum(1).max(initial=1)]
        chosen = mixture[rows, order[rows, packed]]
        return cls(units[rows, packed] / _UNITS, chosen.mean, np.sqrt(chosen.variance), chosen.kind, scale)

    def __len__(self) -> int:
        return len(self.weight)

    def __getitem__(self, rows: Ints | slice) -> "Posterior":
        part = rows, slice((self.weight[rows] > 0).sum(1).max(initial=1))
        return Posterior(self.weight[part], self.centre[part], self.sd[part], self.kind[part], self.scale)

    def type_probabilities(self, types: int) -> Floats:
        """(rows, types)"""
        cell = self.kind + np.arange(0, len(self) * types, types)[:, None]
        totals = np.bincount(cell.ravel(), self.weight.ravel(), len(self) * types)
        return np.asarray(totals, float).reshape(-1, types).round(9)

    def centres(self) -> Floats:
        """(rows, components): where each component peaks, as a value."""
        return self.scale.back(np.minimum(np.maximum(self.centre, self.scale.low), self.scale.high))

    def mode(self) -> Floats:
        return self.centres()[:, 0]

    def mean(self) -> Floats:
        return (self._height * (self._moment(self._to) - self._moment(self._from))).sum(1)

    def expected_error(self, value: Floats) -> Floats:
        """The expected distance from each value to the true one."""
        cut = (self.scale.forward(value)[:, None] - self.centre) / self._sd
        cut = np.minimum(np.maximum(cut, self._from), self._to)
        signed = self._moment(self._to) + self._moment(self._from) - 2 * self._moment(cut)
        below = (self._height * (ndtr(cut) - self._below)).sum(1)
        return np.maximum((self._height * signed).sum(1) + value * (2 * below - 1), 0)

    def quantiles(self, levels: Floats = _LEVELS) -> Floats:
        """(rows, levels). By default the interval's lower end, the median and the upper end."""
        if len(self) > _BLOCK:
            result = np.empty((len(self), len(levels)))
            for rows in self._blocks():
                result[rows] = self[rows].quantiles(levels)
            return result
        knots = self._knots()
        reached = self._cdf(knots)
        row = np.arange(len(self))[:, None]
        above = np.minimum(np.maximum((reached[:, None] < levels[:, None]).sum(2), 1), knots.shape[1] - 1)
        low, high, start = knots[row, above - 1], knots[row, above], reached[row, above - 1]
        place = low + (high - low) * np.minimum((levels - start) / (reached[row, above] - start + 1e-300), 1)
        slope = (self._height / (self._sd * _ROOT_2PI))[:, :, None]
        for _ in range(50):  # Newton's method, which bisects when it would leave the bracket
            miss = self._cdf(place) - levels
            unsettled = (np.abs(miss) > 1e-7) & (high - low > 20 * self.scale.speck)
            if not unsettled.any():
                break
            short = miss < 0
            low, high = np.where(short, place, low), np.where(short, high, place)
            z = (place[:, :, None] - self.centre[:, None]) / self._sd[:, None]
            step = place - miss / ((np.exp(-0.5 * np.minimum(z * z, 200)) @ slope)[:, :, 0] + 1e-300)
            place = np.where(unsettled, np.where((step > low) & (step < high), step, (low + high) / 2), place)
        return self.scale.back(np.minimum(np.maximum(place, self.scale.low), self.scale.high))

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
        knots = np.sort(np.hstack([self._knots(), target]), axis=1)
        nodes, node_weights = np.polynomial.legendre.leggauss(6)
        half = np.diff(knots)[:, :, None] / 2
        places = (knots[:, :-1, None] + half * (1 + nodes)).reshape(len(self), -1)
        widths = (half * node_weights).reshape(len(self), -1) * (np.exp(places) if self.scale.log else 1)
        return ((self._cdf(places) - (places > target)) ** 2 * widths).sum(1) + np.abs(truth - inside)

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

    def _moment(self, z: Floats) -> Floats:
        """For each uncut component, the integral of the value over its part below z sds."""
        if self.scale.log:
            return np.exp(self.centre + self._sd**2 / 2 + log_ndtr(z - self._sd)) - ndtr(z)
        return self.centre * ndtr(z) - self._sd / _ROOT_2PI * np.exp(-0.5 * np.minimum(z * z, 200))

    def _cdf(self, places: Floats) -> Floats:
        """(rows, places), for places on the axis within the range."""
        z = (places[:, :, None] - self.centre[:, None]) / self._sd[:, None]
        return ((ndtr(z) - self._below[:, None]) @ self._height[:, :, None])[:, :, 0]

    def _knots(self) -> Floats:
        knots = np.empty((len(self), self.sd.shape[1] * len(_KNOTS) + 2))
        knots[:, :2] = low, high = self.scale.edges
        knots[:, 2:] = (self.centre[:, :, None] + self._sd[:, :, None] * _KNOTS).reshape(
            len(self), knots.shape[1] - 2
        )
        knots.sort(1)
        return np.minimum(np.maximum(knots, low), high)

    def _blocks(self) -> list[Ints]:
        """Rows with about as many components, since the work grows with the square of the most."""
        order = np.argsort((self.weight > 0).sum(1), kind="stable")
        return [order[start : start + _BLOCK] for start in range(0, len(order), _BLOCK)]
