"""From what a reading says alone to what is believed, given all else that is known.

Other readings of the event, neighbours and an outside estimate work alike. Each is a likelihood of
the true value, Gaussian bumps plus a flat part for being wrong, that multiplies the reading's mixture.
"""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from app.inference.common import Floats, Ints, Verdict
from app.inference.readings import neighbours
from app.inference.readings.data import Reach, Readings, Visit
from app.inference.readings.events import event_factors
from app.inference.readings.lines import is_right
from app.inference.readings.mixture import NEVER, Mixture, Scale, log_sum
from app.inference.readings.posterior import Posterior
from app.inference.readings.reasons import Notes

NEAR = Reach(kilometres=15.0, seconds=6 * 3600.0, count=8)
_LADDER = 0.6 ** np.arange(9)  # bumps that tile the way from a bound to the range's end
_FALSE_BOUND = 0.02
_SHOULDER = 4.0  # in its sds: how far off an outside estimate is when it is poor, but not unrelated
_AGREEING, _UNDOUBTED = 1.5, 0.005  # in a measurement's sds, and as a chance of error
_MOST = 128  # components kept after each source
_LOST = -25.0  # the log mass of a mistake that no error type explains
_VERBS = (
    ("do not speak against it", "point to a lower value", "point to a higher value"),
    ("does not speak against it", "points to a lower value", "points to a higher value"),
)


@dataclass(frozen=True)
class Trust:
    """How far outside information is believed. The defaults are cautious, for want of data."""

    reach: Reach | None = NEAR
    strength: tuple[float, ...] = tuple(neighbours.UNFITTED.ravel().tolist())
    outside_stretch: float = 1.0  # by how much an outside estimate understates its sd
    outside_doubt: float = 0.05  # how often it is unrelated to the true value
    outside_shoulder: float = 0.05  # and how often, if it is related, it is poor

    def save(self) -> dict[str, Any]:
        return asdict(self) | {"strength": list(self.strength)}

    @classmethod
    def load(cls, saved: dict[str, Any]) -> "Trust":
        reach = saved["reach"] and Reach(**saved["reach"])
        saved = {"outside_shoulder": 0.0} | saved  # release 0.1.0's models had none
        return replace(cls(**saved), reach=reach, strength=tuple(saved["strength"]))


@dataclass(frozen=True)
class Context:
    scale: Scale
    prior: Mixture  # of the true value; one row
    unknown: int  # the index of the error type `unknown`
    tolerance: tuple[float, float]
    trust: Trust
    bounded: bool = False  # whether a reading's own posterior already heeds a bound within the range

    @cached_property
    def _strength(self) -> Floats:
        return np.reshape(self.trust.strength, neighbours.CAUTIOUS.shape)

    def mixture(
        self,
        readings: Readings,
        alone: Mixture,
        likelihood: Callable[[Ints], Mixture],
        visit: Visit | None = None,
    ) -> tuple[Mixture, Callable[[], Notes]]:
        """The unpruned posterior of the first `len(alone)` readings, and a way to say what moved it.

        `alone` is each one's posterior from its own value and observer, the prior included.
        `likelihood` gives any rows' mixtures without the prior. It is asked only about rows in events.
        """
        count, scale = len(alone), self.scale
        mixture = self._qualified(alone, readings, slice(count), self.prior, self.bounded)
        if (readings.confirmed[:count] > 0).any():
            against = np.log1p(-np.nan_to_num(readings.confirmed[:count]))[:, None] * (mixture.kind != 0)
            mixture = replace(mixture, log_weight=mixture.log_weight + against)
        sources = self._sources(readings, count)
        if readings.event[:count].max(initial=-1) >= 0:
            mates = event_factors(readings, count, lambda rows: self._said(readings, rows, likelihood), scale)
            if mates:
                sources.append((mates[0], mates[1], "The other readings of this event"))
        ruled = visit.notes if visit else []
        if visit and ruled:
            against = np.log(visit.leeway)[:, None] * (mixture.kind == 0)
            mixture = replace(mixture, log_weight=mixture.log_weight + against)
        if visit and len(rows := self._open_to(visit, mixture, readings.value[:count])):
            factor = outside_factor(visit.mean[rows], visit.sd[rows], Trust(), scale)
            sources.append((rows, factor, "The visit's other quantities"))
        if not sources:
            return mixture, lambda: ruled
        steps = []
        for rows, factor, source in sources:
            before = mixture[rows]
            after = before.fused(factor, scale, _MOST, depth=25)
            mixture = after if len(rows) == count else mixture.replacing(rows, after)
            steps.append((rows, factor, source, before, after))
        mixture = self._judged(mixture, readings, count)
        return mixture, lambda: ruled + [line for step in steps for line in self._notes(readings, *step)]

    def event(self, readings: Readings, likelihood: Callable[[Ints], Mixture]) -> dict[str, Any]:
        """The `true_value` of the event that these readings are of. It has no error type but `none`."""
        scale, everyone = self.scale, np.arange(len(readings))
        # The event as seen by one more observer, who says nothing.
        joined = readings[np.r_[0, everyone]]
        joined = replace(joined, event=np.zeros(len(joined), np.int64), observer=np.r_[-1, readings.observer])
        joined.verdict[0], joined.true_value[0] = Verdict.REJECTED, np.nan
        mates = event_factors(
            joined, 1, lambda rows: self._said(readings, np.maximum(rows - 1, 0), likelihood), scale
        )
        assert mates
        mixture = self.prior.fused(mates[1], scale, _MOST)
        if outside := self._outside(joined, 1):
            mixture = mixture.fused(outside[1], scale, _MOST)
        return Posterior.of(mixture, scale).true_values(["none"])[0]

    def _said(self, readings: Readings, rows: Ints, likelihood: Callable[[Ints], Mixture]) -> Mixture:
        """A value outside the range may be a code for none, so it says nothing to its event."""
        nothing = Mixture.flat(self.scale, -math.log(self.scale.span))
        said = self._qualified(likelihood(rows), readings, rows, nothing)
        mute = self.scale.outside(readings.value[rows]) & (readings.side[rows] == 0)
        return said.replacing(mute, nothing) if mute.any() else said

    def _qualified(
        self, mixture: Mixture, readings: Readings, rows: Ints | slice, prior: Mixture, bounded: bool = False
    ) -> Mixture:
        """Mend the rows that are bounds or lie outside the range."""
        scale, value, side = self.scale, readings.value[rows], readings.side[rows]
        outside = scale.outside(value)
        bounds = (side != 0) & (outside | (not bounded))
        if not (outside | bounds).any():
            return mixture
        anything = replace(prior, kind=np.full_like(prior.kind, self.unknown))
        if bounds.any():
            place = scale.clip(scale.forward(value[bounds]))[:, None]
            step = (np.where(side[bounds, None] > 0, scale.high, scale.low) - place) * _LADDER
            beyond = Mixture.of(np.log(np.abs(step) + scale.speck), place + step, (step / 3.5) ** 2)
            beyond = _blend(beyond.times(prior, scale), anything, math.log(_FALSE_BOUND), scale)
            mixture = mixture.replacing(bounds, beyond)
        if outside.any():
            wrong = mixture[outside]
            # A bound beyond the range is suspect, but it still says at which end the true value is.
            wrong.kind[bounds[outside]] = self.unknown
            wrong.log_weight[wrong.kind == 0] = NEVER
            mixture = mixture.replacing(outside, _blend(wrong, anything, _LOST, scale))
        return mixture

    def _sources(self, readings: Readings, count: int) -> list[tuple[Ints, Mixture, str]]:
        """The rows that neighbours and an outside estimate bear on, with their likelihoods."""
        sources = []
        trust = self.trust
        if trust.reach and (nearby := neighbours.find(readings, np.arange(count), trust.reach, self.scale)):
            factor = neighbours.factor(nearby, self._strength, self.prior, self.scale)
            sources.append((nearby.rows, factor, "Nearby readings at about the same time"))
        if outside := self._outside(readings, count):
            sources.append((*outside, "The outside estimate"))
        return sources

    def _open_to(self, visit: Visit, mixture: Mixture, value: Floats) -> Ints:
        """The rows whose visit says something. It need not back a reading that nothing else doubts."""
        rows = np.flatnonzero(np.isfinite(visit.sd))
        agrees = np.abs(value[rows] - visit.mean[rows]) < _AGREEING * visit.sd[rows]
        return rows[~agrees | (_log_right(mixture[rows], self.scale) < math.log1p(-_UNDOUBTED))]

    def _outside(self, readings: Readings, count: int) -> tuple[Ints, Mixture] | None:
        """A row's own outside estimate, or else its event's sharpest. One source never counts twice."""
        given = np.isfinite(readings.prior_mean + readings.prior_sd).nonzero()[0]
        if not len(given):
            return None
        source = np.full(len(readings), -1)
        shared = given[readings.event[given] >= 0]
        if len(shared):
            shared = shared[
                np.lexsort([x[shared] for x in (readings.prior_mean, readings.prior_sd, readings.event)])
            ]
            first = shared[np.searchsorted(readings.event[shared], readings.event).clip(max=len(shared) - 1)]
            source = np.where(readings.event[first] == readings.event, first, -1)
        source[given] = given
        rows = (source[:count] >= 0).nonzero()[0]
        if not len(rows):
            return None
        mean, sd = readings.prior_mean[source[rows]], readings.prior_sd[source[rows]]
        return rows, outside_factor(mean, sd, self.trust, self.scale)

    def _judged(self, mixture: Mixture, readings: Readings, count: int) -> Mixture:
        """Where context pins the true value to a point, the tolerance alone says if the reading is right."""
        value = readings.value[:count, None]
        pinned = (mixture.variance == 0) & (readings.side[:count, None] == 0)
        place = self.scale.clip(mixture.mean)
        right = is_right(value, self.scale.back(place), self.tolerance) & ~self.scale.outside(value)
        judged = np.where(right, 0, np.where(mixture.kind == 0, self.unknown, mixture.kind))
        return replace(mixture, kind=np.where(pinned, judged, mixture.kind))

    def _notes(
        self, readings: Readings, rows: Ints, factor: Mixture, source: str, before: Mixture, after: Mixture
    ) -> Notes:
        """Whether a source backs each reading. Its values stay unsaid: they are other people's."""
        scale = self.scale
        place = scale.clip(scale.forward(readings.value[rows]))[:, None]
        centres = scale.clip(factor.mean)
        variance = factor.variance + max(scale.grain / 2, 1e-4 * scale.span) ** 2
        height = factor.log_weight - 0.5 * np.log(variance)
        # A source's last component is its fallback, and not what it points to.
        peak = (height - 0.5 * (centres - factor.mean) ** 2 / variance)[:, :-1]
        fits = (height - 0.5 * (place - factor.mean) ** 2 / variance).max(1) > peak.max(1) - 1.5
        if not fits.all():  # a divided source may peak elsewhere, and yet make the reading likelier
            fits |= _log_right(after, scale) > np.maximum(_log_right(before, scale), math.log(0.5))
        higher = centres[np.arange(len(rows)), peak.argmax(1)] > place[:, 0]
        texts = [f"{source} {verb}." for verb in _VERBS[source.endswith("estimate")]]
        return [
            (row, texts[i])
            for row, i in zip(rows.tolist(), np.where(fits, 0, 1 + higher).tolist(), strict=True)
        ]


def outside_factor(mean: Floats, sd: Floats, trust: Trust, scale: Scale) -> Mixture:
    """An outside estimate as a noisy measurement of the true value."""
    sd = np.minimum(sd, 1e3 * (scale.maximum - scale.minimum)) * trust.outside_stretch
    place = scale.forward(mean)
    if scale.log:
        sd = np.log1p(sd / np.exp(np.maximum(place, 0)))
    sd = np.maximum(sd, 1e-6 * scale.span)
    log_shares = np.log([1 - trust.outside_shoulder, trust.outside_shoulder + 1e-300]) + math.log1p(
        -trust.outside_doubt
    )
    bumps = Mixture.of(log_shares, place[:, None], (sd[:, None] * [1, _SHOULDER]) ** 2)
    # A vague estimate is no likelier than a sharp one to be unrelated.
    return bumps.plus(Mixture.flat(scale, np.log(trust.outside_doubt / (scale.span + 2.5 * sd[:, None]))))


def _log_right(mixture: Mixture, scale: Scale) -> Floats:
    mass = mixture.log_mass(scale)
    return log_sum(np.where(mixture.kind == 0, mass, NEVER)) - log_sum(mass)


def _blend(main: Mixture, other: Mixture, log_share: float, scale: Scale) -> Mixture:
    """`main` scaled to a mass of 1, if it has any, with a share of `other`."""
    mass = log_sum(main.log_mass(scale))[:, None]
    main = replace(main, log_weight=np.where(mass > NEVER / 2, main.log_weight - mass, NEVER))
    return main.plus(replace(other, log_weight=other.log_weight - log_sum(other.log_mass(scale)) + log_share))
