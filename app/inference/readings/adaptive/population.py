"""What a reading's value says by itself: each way's likelihood, weighed by what true values are like."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.inference.common import Floats, Ints
from app.inference.readings.adaptive import digits
from app.inference.readings.adaptive.ways import CAREFUL, Ways
from app.inference.readings.mixture import NEVER, Mixture, log_sum

_LOWEST = -60.0  # log odds
_TABLED = 2100  # values
_BUMPS = np.linspace(0, 1, 11)  # in ranks
_CLASS = np.eye(digits.CLASSES)
_DECADE = np.eye(digits.CLASSES // digits.PER_DECADE + 1)[np.arange(digits.CLASSES) // digits.PER_DECADE]
# The group of each of the regression's features of a value.
VALUE_GROUPS = ["base", "special values", "special values", *["size"] * len(_BUMPS)]
VALUE_GROUPS += ["last digit"] * digits.CLASSES + ["digits"] * _DECADE.shape[1] * 2


@dataclass(frozen=True)
class Weighed:
    likelihood: Mixture  # one component a way, without the prior
    posterior: Mixture  # a Gaussian for each way, then each point for each way
    log_shares: Floats  # (readings, ways): how common each way is; in neither of the above yet
    log_odds: Floats  # (readings, ways): from all three, against a careful reading
    place: Floats  # the value's rank among usual values, from 0 to 1
    roundness: Ints
    implied: Floats  # (readings, ways): the rank of the true value that each way implies
    telling: Floats  # (readings, ways): the part of the log odds that the regression may play up or down
    features: Floats  # see VALUE_GROUPS

    def __getitem__(self, rows: Ints) -> "Weighed":
        return Weighed(*(part[rows] for part in vars(self).values()))


@dataclass(frozen=True)
class Population:
    ways: Ways
    prior: Mixture  # of the true value, with its points last
    at_points: Floats  # (ways,): the log of how much likelier each way is when the true value is a point
    written: Floats  # the share of true values in each class of roundness
    landmarks: Floats  # evenly spaced quantiles of usual values on the axis, from one end of it to the other

    @classmethod
    def of(
        cls, ways: Ways, prior: Mixture, at_points: Floats, values: Floats, written: Floats
    ) -> "Population":
        """`values` are usual readings, and `written` true values as people round them."""
        scale, places = ways.scale, ways.scale.forward(values)
        places = places[~np.isin(places, prior.mean[prior.variance == 0])]
        middle = np.quantile(places, np.linspace(0, 1, 21)[1:-1]) if len(places) else places
        landmarks = np.unique(np.r_[scale.low, middle, scale.high])
        return cls(ways, prior, at_points, digits.class_shares(written), landmarks)

    @cached_property
    def points(self) -> Floats:
        return self.prior.mean[0, self.prior.variance[0] == 0]

    @cached_property
    def kinds(self) -> Ints:
        """The way of each component of a posterior."""
        ways = np.arange(len(self.ways))
        return np.append(ways, np.repeat(ways, len(self.points)))

    @cached_property
    def _ranks(self) -> Floats:
        return np.linspace(0, 1, len(self.landmarks))

    @cached_property
    def _log_shares(self) -> Floats:
        """(classes of roundness, ways). A slipped decimal point turns round numbers into odd ones."""
        slope, classes = self.ways.slope, np.arange(digits.CLASSES)[:, None]
        power = np.log10(np.where(slope > 0, slope, 1))
        power = np.where(np.abs(power - power.round()) < 1e-9, power.round(), 0)
        source = np.clip(classes + digits.PER_DECADE * power.astype(int), 0, digits.CLASSES - 1)
        popularity = np.log(self.written) - digits.LOG_NUMBERS
        gain = np.exp(popularity[source] - popularity[classes]) * 10**power
        return np.log(self.ways.share * (1 + np.minimum(gain, 100)) / 2)

    def rank(self, place: Floats) -> Floats:
        return np.interp(place, self.landmarks, self._ranks)

    @cached_property
    def _table(self) -> tuple[Floats, Weighed]:
        """The values that people usually write, weighed once and for all."""
        scale, step = self.ways.scale, self.ways.step
        step = step / 10 if scale.maximum - scale.minimum < _TABLED * step / 10 else step
        first = np.ceil(scale.minimum / step)
        values = (np.arange(first, min(first + _TABLED, scale.maximum / step + 1)) * step).round(9)
        return values, self.weigh(values)

    def weigh_usual(self, value: Floats) -> Weighed:
        """For an observer with the usual noise."""
        values, weighed = self._table
        rows = values[:-1].searchsorted(value)
        if len(values) and (values[rows] == value).all():
            return weighed[rows]
        distinct, back = np.unique(value, return_inverse=True)
        return self.weigh(distinct)[back]

    def weigh(
        self, value: Floats, bias: Floats | float = 0, spread: Floats | float = 1, near: Floats | None = None
    ) -> Weighed:
        """The arguments are those of `Ways.likelihood`."""
        ways, scale, points = self.ways, self.ways.scale, len(self.points)
        value = ways.tamed(value)
        place = scale.forward(value)
        likelihood = ways.likelihood(value, bias, spread, near)
        shape = len(value), len(ways), self.prior.width
        log_weight, mean, variance, _ = (
            x.reshape(shape) for x in likelihood.times(self.prior, scale).parts()
        )

        # The Gaussians of one way become one, so that answers stay short.
        smooth = np.s_[..., : self.prior.width - points]
        total = log_sum(log_weight[smooth].astype(float, copy=False))
        share = np.exp(log_weight[smooth] - total[..., None])
        gap = mean[smooth] - mean[..., :1]
        shift = (share * gap).sum(2)
        spread_out = (share * (variance[smooth] + (gap - shift[..., None]) ** 2)).sum(2)
        parts = Mixture(total, mean[..., 0] + shift, spread_out, likelihood.kind)
        log_evidence = parts.log_mass(scale)
        if points:
            at_points: Floats = log_weight[..., -points:] + self.at_points[:, None]
            if ways.exact:  # where the reading is the point, a mistake cannot have led to it
                log_evidence[:, CAREFUL] = total[:, CAREFUL] = np.where(
                    log_evidence[:, CAREFUL] > NEVER / 2,
                    np.logaddexp(total[:, CAREFUL], log_sum(at_points[:, CAREFUL])),
                    NEVER,
                )
                at_points[:, CAREFUL] = NEVER
                at_points += NEVER * (place[:, None] == self.points)[:, None]
            log_evidence = np.logaddexp(log_evidence, log_sum(at_points))
            kinds = self.kinds[len(ways) :]
            parts = parts.plus(
                Mixture.of(
                    at_points.reshape(len(value), len(kinds)), np.tile(self.points, len(ways)), 0, kinds
                )
            )

        roundness = digits.roundness(value)
        log_shares = self._log_shares[roundness]
        joint = log_evidence + log_shares
        log_odds = np.maximum(joint - joint.max(1, keepdims=True), _LOWEST)
        log_odds -= log_odds[:, :1]
        telling = np.minimum(np.maximum(log_odds + 4, -4), 4)
        telling[:, CAREFUL] = 0
        rank, implied = self.rank(place), self.rank(parts.mean[:, : len(ways)])
        at_point, decade = (place[:, None] == self.points).any(1), _DECADE[roundness]
        # A point's effect can be far larger than the others'.
        special = np.array([np.ones(len(value)), 4 * at_point, value < 0]).T
        size = np.exp(-50 * (rank[:, None] - _BUMPS) ** 2)
        features = np.hstack([special, size, _CLASS[roundness], decade, decade * (2 * rank[:, None] - 1)])
        return Weighed(likelihood, parts, log_shares, log_odds, rank, roundness, implied, telling, features)
