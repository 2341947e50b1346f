"""How a reading comes from the true value: carefully, along a line, by a fault, nearly, or wildly."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.inference.common import Bools, Floats
from app.inference.readings.adaptive import digits
from app.inference.readings.adaptive.constants import ODD_DIGITS, TRACE
from app.inference.readings.adaptive.noise import Noise
from app.inference.readings.lines import is_right
from app.inference.readings.mixture import Mixture, Scale

CAREFUL, FALSE_ZERO, STUCK, SEVERAL_DAYS, WRONG_DAY, NEAR, WILD = 0, -6, -5, -4, -3, -2, -1
LINES, FAULTS = slice(1, FALSE_ZERO), slice(FALSE_ZERO, NEAR)
IMPOSSIBLE = -200.0  # a log density
_ROOT_2PI = float(np.sqrt(2 * np.pi))
_BLIND = 1e3  # in widths of the range: a Gaussian so wide that it says nothing


@dataclass(frozen=True)
class Ways:
    """Reading = slope × careful reading + offset + noise of `sd`, in the program's unit.

    A way with slope 0 says nothing of the true value: a stock value, a fault, or the wild way.
    `noise` is that of a careful reading or, where those are exact, of a near miss.
    """

    scale: Scale
    exact: bool
    step: float  # to which most readings are written
    written: Floats  # the share of true values in each class of roundness
    noise: Noise
    slope: Floats
    offset: Floats
    sd: Floats
    share: Floats
    at_zero: Floats  # how much likelier each way is when the true value is 0
    near_width: float  # in sds of the noise
    true_step: float = 0.0  # of which every true value is a multiple, if there is one
    odd_digits: float = ODD_DIGITS[0]

    def __len__(self) -> int:
        return len(self.slope)

    @property
    def scattered(self) -> int:
        """The way that `noise` describes."""
        return len(self) + NEAR if self.exact else CAREFUL

    def step_at(self, value: Floats) -> Floats:
        """The step on the model's scale."""
        return self.step / (1 + np.maximum(value, 0)) if self.scale.log else np.full_like(value, self.step)

    def written_step(self, value: Floats) -> Floats:
        """The width of true values that are written as each of these: round numbers draw more."""
        width = (self.written / digits.NUMBERS)[digits.roundness(value)]
        return np.where(
            (value == 0) | (value == TRACE * self.step),
            self.step,
            np.minimum(np.maximum(width, self.step / 10), 2 * self.step),
        )

    def log_shares(self, value: Floats) -> Floats:
        """(readings, ways): log π. A slipped decimal point turns round numbers into odd ones."""
        return self._log_shares[digits.roundness(value)]

    @cached_property
    def _log_shares(self) -> Floats:
        classes, power = np.arange(digits.CLASSES)[:, None], np.log10(np.where(self.slope > 0, self.slope, 1))
        power = np.where(np.abs(power - power.round()) < 1e-9, power.round(), 0)
        source = np.clip(classes + digits.PER_DECADE * power.astype(int), 0, digits.CLASSES - 1)
        width = self.written / digits.NUMBERS
        return np.log(
            self.share * (1 + np.minimum(width[source] / width[classes] * 10**power, self.odd_digits)) / 2
        )

    @cached_property
    def _noisiness(self) -> Floats:
        times = np.where(self.slope == 0, 0.0, float(not self.exact))
        times[NEAR] = self.near_width
        return times

    def wild_density(self, value: Floats) -> Floats:
        """Half Cauchy around the program's values, and half even over the range."""
        scale, z = self.scale, (self.tamed(value) - self.offset[WILD]) / self.sd[WILD]
        return (
            1 / (np.pi * self.sd[WILD] * (1 + z * z))
            + ~scale.outside(value) / (scale.maximum - scale.minimum)
        ) / 2

    def likelihood(
        self, value: Floats, bias: Floats | float = 0, spread: Floats | float = 1, near: Floats | None = None
    ) -> Mixture:
        """P(reading | true value, way) as a function of the true value, one component a way.

        `bias` and `spread` are the observers', as columns, in sds of the noise. The noise is taken at
        `near` (a column on the scale, where not NaN) or else at the value that each way implies.
        Faults that only a series can show are impossible here.
        """
        scale, noise, noisy, blind = self.scale, self.noise, self._noisiness > 0, self.slope == 0
        divisor = self.slope + blind
        undone = (self.tamed(value)[:, None] - self.offset) / divisor
        careful, rate = undone, 1 / np.abs(divisor)
        if scale.log:  # below 0, where no true value lies, the scale goes on straight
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
        idle = np.abs(undone[:, LINES] - value[:, None]) < self.step / 100
        log_height[:, LINES][idle] = IMPOSSIBLE

        width = self.sd[blind]
        density = np.exp(np.maximum(-((undone[:, blind] / width) ** 2) / 2, IMPOSSIBLE)) / (width * _ROOT_2PI)
        density[:, FALSE_ZERO + 1 : WILD] = np.exp(IMPOSSIBLE)  # the near way is not among these columns
        density[:, FALSE_ZERO + 1] += (value == 0) / self.step
        density[:, WILD] = self.wild_density(value)
        centre[:, blind], sd[:, blind] = scale.low, _BLIND * scale.span
        log_height[:, blind] = np.log(density * (_BLIND * scale.span * _ROOT_2PI))
        return Mixture.of(log_height, centre, sd * sd, np.arange(len(self)))

    def log_joint(self, value: Floats, true: Floats) -> Floats:
        """(readings, ways): log P(way, reading | true value)."""
        x = self.scale.forward(true)[:, None]
        fit = self.likelihood(value, near=x)
        variance = fit.variance + self.scale.speck**2
        density = fit.log_weight - ((fit.mean - x) ** 2 / variance + np.log(2 * np.pi * variance)) / 2
        right = same(value, true)
        density[right, FALSE_ZERO] = IMPOSSIBLE
        if self.exact:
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
