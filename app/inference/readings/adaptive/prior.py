"""The local prior: the true value predicted from everything but the reading."""

import math
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from scipy.special import entr, ndtr

from app.inference.common import Bools, Floats, Ints
from app.inference.readings.adaptive import constants as c
from app.inference.readings.adaptive.axis import Axis
from app.inference.readings.adaptive.clues import OF_OTHERS, OF_OWN, Clues
from app.inference.readings.adaptive.sites import Sites
from app.inference.readings.mixture import shares

# What the clues come to, and before any data its effect on the mean, the log variance and the probit of 0.
SUMMARIES = {
    "base": (0.0, 0.0, -0.3),
    "mean residual": (1.0, 0.0, -0.8),
    "log weight": (0.0, -0.6, 0.0),
    "log disagreement": (0.0, 0.0, 0.0),
    "zeros": (0.0, 0.0, 1.8),
    "level": (0.0, 0.0, -0.6),
    "cosine": (0.0, 0.0, 0.0),
    "sine": (0.0, 0.0, 0.0),
}
BELL, GUARDS = slice(len(c.WIDTHS)), slice(len(c.WIDTHS), None)  # among a prior's Gaussians
_MOST_LOG_WEIGHT = 8.0  # keeps a search's wilder steps finite


@dataclass(frozen=True)
class Prior:
    """For each row, P(t = 0), and for any other t a sum of Gaussians on the axis."""

    axis: Axis
    anywhere: float  # the share that is spread evenly over the axis
    zero: Floats  # (rows,)
    mean: Floats  # the bell's middle
    sd: Floats  # and its unit of width
    weights: Floats  # (rows, Gaussians): the bell's, then those of the three guards
    means: Floats
    sds: Floats

    def __getitem__(self, rows: Ints | Bools) -> "Prior":
        return Prior(
            self.axis, self.anywhere, *(getattr(self, field.name)[rows] for field in fields(self)[2:])
        )

    def given(self, place: Floats, variance: Floats) -> tuple[Floats, Floats, Floats]:
        """Multiply by N(place, variance), both (rows, any) on the axis.

        Gives the product's mass, how far its mean is from `place`, and its variance over `variance`.
        """
        gap, total = self.means[:, None] - place[..., None], self.sds[:, None] ** 2 + variance[..., None]
        part = np.exp(-0.5 * np.minimum(gap * gap / total, 200)) / np.sqrt(2 * math.pi * total)
        part *= self.weights[:, None]
        mass = part.sum(2) + self.anywhere / self.axis.span
        part /= mass[..., None]
        pull = (part * gap / total).sum(2)
        narrowing = 1 + variance * ((part * (gap * gap / total - 1) / total).sum(2) - pull * pull)
        return mass * (1 - self.zero[:, None]), variance * pull, np.maximum(narrowing, 1e-9)

    def density(self, value: Floats, step: Floats) -> Floats:
        """Of each row's value being the true one, when values are written to this step."""
        slope = self.axis.slope(value)
        mass = self.given(self.axis.forward(value)[:, None], (step * slope)[:, None] ** 2 / 12)[0][:, 0]
        return np.where((value == 0) & (self.zero > 0), self.zero / step, mass * slope)

    def below(self, place: Floats) -> Floats:
        """The share of the Gaussians, and of what is spread evenly, below places (rows, any) on the axis."""
        reached = ndtr((place[..., None] - self.means[:, None]) / self.sds[:, None])
        even = (place - self.axis.forward(np.array(self.axis.minimum))) / self.axis.span
        return (np.vecdot(reached, self.weights[:, None]) + self.anywhere * even) / (1 + self.anywhere)

    def beyond(self, value: Floats, side: Ints) -> Floats:
        """The chance that the true value is on this side of each value."""
        below = self.below(self.axis.forward(value)[:, None])[:, 0]
        return np.where(side < 0, self.zero + (1 - self.zero) * below, (1 - self.zero) * (1 - below))

    def quantiles(self, shares: Floats) -> Floats:
        """(rows, shares), as values. Found by halving, for all at once."""
        zero, step = self.zero[:, None], self.axis.span / 2
        place = np.full((len(zero), len(shares)), self.axis.forward(np.array(self.axis.minimum)) + step)
        for _ in range(24):
            step /= 2
            below = zero * (self.axis.back(place) >= 0) + (1 - zero) * self.below(place)
            place += np.where(below < shares, step, -step)
        return self.axis.back(place)

    def between(self, sds: float) -> tuple[Floats, Floats]:
        return self.axis.back(self.mean - sds * self.sd), self.axis.back(self.mean + sds * self.sd)


@dataclass(frozen=True)
class Pooled:
    """The clues, weighted. The usual value counts as one more, with weight 1 and residual 0."""

    share: Floats  # (rows, clues)
    disagreement: Floats  # the residuals' weighted variance
    summaries: Floats  # (rows, SUMMARIES)
    steepness: Floats  # of the level in the mean residual


@dataclass(frozen=True)
class Predictor:
    """The coefficients that turn clues into a prior."""

    of_own: Floats
    of_others: Floats
    effects: Floats  # (SUMMARIES, 3)
    log_shape: Floats
    skew: Floats  # each Gaussian's shift, in its own widths
    log_disagreement: float  # the log of how much of it becomes variance
    zeros: bool  # whether 0 has a probability of its own

    @classmethod
    def usual(cls, zeros: bool) -> "Predictor":
        own, others, effects = (np.array([*table.values()]) for table in (OF_OWN, OF_OTHERS, SUMMARIES))
        return cls(own, others, effects, np.log(c.SHAPE), 0 * c.SHAPE, -0.7, zeros)

    @cached_property
    def shape(self) -> Floats:
        return shares(self.log_shape)

    def pooled(self, clues: Clues, sites: Sites) -> Pooled:
        log_weight = np.hstack([clues.of_own @ self.of_own, clues.of_others @ self.of_others])
        weight = clues.trust * np.exp(np.minimum(log_weight, _MOST_LOG_WEIGHT))
        total = 1 + weight.sum(1)
        share = weight / total[:, None]
        mean = np.vecdot(share, clues.residual)
        disagreement = np.maximum(np.vecdot(share, clues.residual**2) - mean**2, 0)
        unit = math.sqrt(sites.table.spread[-1] ** 2 + sites.between**2 + sites.season.var())
        level = (clues.usual + clues.spread * mean - sites.level) / unit
        summaries = {
            "base": np.ones(len(mean)),
            "mean residual": mean,
            "log weight": np.log(total),
            "log disagreement": np.log1p(disagreement / c.CALM),
            "zeros": np.vecdot(share, clues.zero) * self.zeros,
            "level": np.arcsinh(level),
            "cosine": clues.season[:, 0],
            "sine": clues.season[:, 1],
        }
        columns = np.array([summaries[name] for name in SUMMARIES]).T
        return Pooled(share, disagreement, columns, clues.spread / unit / np.hypot(1, level))

    def outputs(self, pooled: Pooled) -> tuple[Floats, Floats, Floats, Floats]:
        """In the site's spreads: the mean, the variance's two parts, and P(t = 0)."""
        mean, log_variance, probit = (pooled.summaries @ self.effects).T
        own = np.exp(np.minimum(np.maximum(log_variance, -12), 6))
        zero = ndtr(np.minimum(np.maximum(probit, -5), 3.5)) * self.zeros
        return mean, own, math.exp(self.log_disagreement) * pooled.disagreement, zero

    def prior(self, clues: Clues, sites: Sites, pooled: Pooled | None = None) -> Prior:
        pooled = pooled or self.pooled(clues, sites)
        mean, own, disputed, zero = self.outputs(pooled)
        zero = np.maximum(zero, c.ZEROS_AGREE * pooled.summaries[:, list(SUMMARIES).index("zeros")] ** 2)
        mean = clues.usual + clues.spread * (mean + sites.table.bias[clues.site])
        sd = clues.spread * sites.table.noise[clues.site] * np.sqrt(own + disputed)
        # Guards for what is too rare to learn: all clues wrong, a burst that two saw, a step at the site.
        share = pooled.share / (pooled.share.sum(1, keepdims=True) + 1e-99)
        doubt = c.CLUE_DOUBT ** (2 * np.exp(entr(share).sum(1)) - 1) * share.any(1)
        burst, step = (clues.usual + clues.spread * residual for residual in (clues.burst, clues.step))
        moved = c.STEP * clues.steady * (np.abs(step - mean) > c.OUTLYING * sd)
        weights, means, sds = np.empty((3, len(mean), BELL.stop + 3))
        weights[:, GUARDS] = np.array([doubt, c.BURST * (clues.burst > 1), moved]).T
        means[:, GUARDS] = np.array([clues.usual, burst, step]).T
        sds[:, GUARDS] = np.array([clues.spread, clues.spread * (1 + clues.burst) / 8, 1.5 * clues.spread]).T
        weights[:, BELL] = self.shape * (1 - weights[:, GUARDS].sum(1, keepdims=True))
        sds[:, BELL] = sd[:, None] * c.WIDTHS
        means[:, BELL] = mean[:, None] + sds[:, BELL] * self.skew
        zero += doubt * (self.zeros / 2 - zero)
        return Prior(sites.axis, c.ANYWHERE + sites.vague, zero, mean, sd, weights, means, sds)
