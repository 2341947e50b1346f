"""The ways in which a reading comes from the true value: carefully, along a line, nearly, or wildly."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.inference.common import Bools, Floats
from app.inference.readings.adaptive.noise import Noise
from app.inference.readings.lines import is_right
from app.inference.readings.mixture import Mixture, Scale

CAREFUL, NEAR, WILD = 0, -2, -1
LINES = slice(1, -2)
_ROOT_2PI = float(np.sqrt(2 * np.pi))
IMPOSSIBLE = -200.0  # a log density
BLIND = 1e3  # in widths of the range: a Gaussian so wide that it says nothing


@dataclass(frozen=True)
class Ways:
    """Reading = slope × careful reading + offset + noise of `sd`, in the program's unit.

    A way with slope 0 ignores the true value. The wild one does: it is half Cauchy, half even over the range.
    `noise` is that of a careful reading or, where those are exact, of a near miss.
    """

    scale: Scale
    exact: bool
    step: float  # to which readings are written
    noise: Noise
    slope: Floats
    offset: Floats
    sd: Floats
    share: Floats
    near_width: float  # in sds of the noise
    true_step: float = 0.0  # of which every true value is a multiple, if there is one

    def __len__(self) -> int:
        return len(self.slope)

    @property
    def scattered(self) -> int:
        """The way that `noise` describes."""
        return len(self) + NEAR if self.exact else CAREFUL

    def step_at(self, value: Floats) -> Floats:
        """The step on the model's scale."""
        return self.step / (1 + np.maximum(value, 0)) if self.scale.log else np.full_like(value, self.step)

    @cached_property
    def _noisiness(self) -> Floats:
        times = np.where(self.slope == 0, 0.0, float(not self.exact))
        times[NEAR] = self.near_width
        return times

    @cached_property
    def _divisor(self) -> Floats:
        return np.where(self.slope == 0, 1, self.slope)

    def likelihood(
        self, value: Floats, bias: Floats | float = 0, spread: Floats | float = 1, near: Floats | None = None
    ) -> Mixture:
        """P(reading | true value, way) as a function of the true value, one component a way.

        `bias` and `spread` are the observers', as columns, in sds of the noise. The noise is taken at
        `near` (a column on the axis, where not NaN) or else at the value that each way implies.
        """
        scale, noise, noisy = self.scale, self.noise, self._noisiness > 0
        undone = (self.tamed(value)[:, None] - self.offset) / self._divisor
        careful, rate = undone, 1 / np.abs(self._divisor)
        if scale.log:  # below 0, where no true value lies, the axis goes on straight
            above = np.maximum(undone, 0)
            careful, rate = np.log1p(above) + (undone - above), rate / (1 + above)
        at = noise.unbiased(careful)
        if near is not None:
            at = np.where(np.isnan(near), at, near)
        scatter = noise.sd_at(at)
        stretch = np.where(noisy, np.interp(at, noise.knots, noise.stretch), 1)
        centre = np.where(noisy, noise.unbiased(careful - bias * scatter), careful)
        sd = np.hypot(self._noisiness * scatter * spread, self.sd * rate) / stretch
        log_height = np.log(rate / stretch)
        # A line through the true value itself makes no error there.
        log_height[:, LINES][np.abs(undone[:, LINES] - value[:, None]) < self.step / 100] = IMPOSSIBLE

        blind = self.slope == 0
        width = self.sd[blind]
        squares = (undone[:, blind] / width) ** 2
        density = np.exp(np.maximum(-squares / 2, IMPOSSIBLE)) / (width * _ROOT_2PI)
        density[:, WILD] = 0.5 / (np.pi * width[WILD] * (1 + squares[:, WILD]))
        density[:, WILD] += ~scale.outside(value) * (0.5 / (scale.maximum - scale.minimum))
        centre[:, blind], sd[:, blind] = scale.low, BLIND * scale.span
        log_height[:, blind] = np.log(density * (BLIND * scale.span * _ROOT_2PI))
        return Mixture.of(log_height, centre, sd * sd, np.arange(len(self)))

    def log_joint(self, value: Floats, true: Floats) -> Floats:
        """(readings, ways): log P(way, reading | true value)."""
        x = self.scale.forward(true)[:, None]
        fit = self.likelihood(value, near=x)
        variance = fit.variance + self.scale.speck**2
        density = fit.log_weight - ((fit.mean - x) ** 2 / variance + np.log(2 * np.pi * variance)) / 2
        if self.exact:
            right = same(value, true)
            density[right] = -np.inf
            density[:, CAREFUL] = np.where(right, -np.log(self.step), -np.inf)
        return density + np.log(self.share)

    def tamed(self, value: Floats) -> Floats:
        """With absurd values drawn in, to where they are still absurd but can be squared."""
        far = 1e4 * (abs(self.scale.minimum) + abs(self.scale.maximum) + 1)
        return np.minimum(np.maximum(value, -far), far)

    def residual(self, value: Floats, true: Floats) -> Floats:
        """How far each reading is from the expected one, in sds of the noise."""
        x = self.scale.forward(true)
        expected = x + np.interp(x, self.noise.knots, self.noise.bias)
        return (self.scale.forward(value) - expected) / self.noise.sd_at(x)


def same(value: Floats, other: Floats) -> Bools:
    return is_right(value, other, (0, 0))
