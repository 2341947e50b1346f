"""The fitted model: profiles, scores and descriptions."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from app.inference.common import Floats, Ints, Verdict
from app.inference.readings.adaptive import features, plain, records, teaching
from app.inference.readings.adaptive.consensus import middles, with_consensus
from app.inference.readings.adaptive.entries import BLOCK, blocks, entries_of, outcomes
from app.inference.readings.adaptive.features import Design, Weights
from app.inference.readings.adaptive.habits import Leanings, Variety, settle
from app.inference.readings.adaptive.population import Population, Weighed
from app.inference.readings.adaptive.records import IMPRECISE, Entries, Profiles
from app.inference.readings.adaptive.tolerance import divided
from app.inference.readings.adaptive.ways import Ways
from app.inference.readings.communities import Communities
from app.inference.readings.context import Context, Trust
from app.inference.readings.data import Characteristics, Qualifier, Quantity, Reach, Readings
from app.inference.readings.lines import Lines, was_right
from app.inference.readings.mixture import Mixture, log_sum
from app.inference.readings.posterior import Posterior
from app.inference.readings.reasons import NO_VERDICTS, UNTRAINED, Notes, note
from app.inference.readings.scores import MixtureScores

FORMAT = 1
# Ranking by the chance alone spends reviews on trifles, and by the expected size alone finds few errors.
SIZE_POWER = 0.2


@dataclass
class AdaptiveModel:
    """Never changed once made: `replace` gives a new one, with its caches empty."""

    quantity: Quantity
    tolerance: tuple[float, float]
    population: Population
    lines: Lines  # `none`, the ways' lines in order, `imprecise` if there is a tolerance, and `unknown`
    weights: Weights
    variety: Variety
    leanings: Leanings
    communities: Communities
    trust: Trust
    by_consensus: bool  # whether the other readings of an event stand in for verdicts
    seeds: Floats  # the starter's lines, which every later version leans on: slope, offset, sd and share
    typical_priorities: Floats
    report: dict[str, Any]  # how the training went

    def __post_init__(self) -> None:
        self.ways: Ways = self.population.ways
        self.reach: Reach | None = self.trust.reach
        # Its components' kinds are ways, until `_typed` makes them error types.
        self.context = Context(
            self.ways.scale, self.population.prior, len(self.ways) - 1, self.tolerance, self.trust
        )
        unknown = self.lines.unknown
        imprecise = unknown - 1 if any(self.tolerance) else unknown
        self.type_of_outcome = np.array([*range(len(self.ways) - 2), unknown, unknown, imprecise, 0])
        self._layout = records.layout(len(self.ways), len(self.communities.names))

    def profiles(self, record: Readings, characteristics: Characteristics) -> Floats:
        if not len(record) and len(characteristics) == 1:
            return self._newcomer(frozenset(characteristics[0].items())).copy()
        return self._profiles(record, characteristics)

    @cached_property
    def _newcomer(self) -> Callable[[frozenset[tuple[str, str]]], Floats]:
        return lru_cache(1024)(lambda known: self._profiles(Readings.of([], []), [dict(known)]))

    def _profiles(self, record: Readings, characteristics: Characteristics) -> Floats:
        result = np.zeros((len(characteristics), self._layout.itemsize // 8))
        profiles = self.unpacked(result)
        profiles["leaning"] = self.leanings.of(characteristics, len(self.ways))
        profiles["background"] = self.communities.log_prior(characteristics)
        if len(record) and len(result):
            record = with_consensus(record, self.ways) if self.by_consensus else record
            usable = (record.observer < len(result)) & (record.qualifier != Qualifier.AT_LEAST)
            record = record if usable.all() else record[usable]
            ordered = ~(np.isnan(record.time) & np.isnan(record.selection))
            records.enter(profiles, record.observer, self.entries(record), ordered)
        for rows in blocks(len(profiles)):
            self._settle(profiles[rows])
        return result

    def _settle(self, profiles: Profiles) -> None:
        settle(profiles, self.ways.share, self.variety)
        profiles["community"] = self.communities.membership(profiles["background"], self.tally(profiles))

    def unpacked(self, profiles: Floats) -> Profiles:
        return np.ascontiguousarray(profiles).view(self._layout)[:, 0]

    def entries(self, readings: Readings) -> Entries:
        return entries_of(readings, self.population, self.weights, self.tolerance)

    def tally(self, profiles: Profiles) -> Floats:
        return teaching.tally(profiles, self.ways.share, self.type_of_outcome)

    def classify(self, readings: Readings) -> list[str]:
        value, true = self.ways.tamed(readings.value), self.ways.tamed(readings.true_value)
        kinds = self.type_of_outcome[outcomes(self.ways, value, true, self.tolerance)[1]]
        return [self.lines.names[kind] for kind in np.where(was_right(readings, self.tolerance), 0, kinds)]

    def recall(self, readings: Readings, profiles: Floats) -> Profiles:
        """What is known of each reading's observer from their other readings."""
        strangers = readings.observer >= len(profiles)
        if strangers.any():
            own = np.repeat(self._newcomer(frozenset()), len(readings), axis=0)
            own[~strangers] = profiles[readings.observer[~strangers]]
        else:
            own = profiles[readings.observer]
        result, judged = self.unpacked(own), readings.verdict != Verdict.NONE
        rows = (judged | (readings.event >= 0) if self.by_consensus else judged).nonzero()[0]
        rows = rows[readings.qualifier[rows] != Qualifier.AT_LEAST]
        if len(rows):
            mine, entries = self.unpacked(own[rows]), self.entries(readings[rows])
            records.strike(mine, entries)
            if self.by_consensus:  # it may be in the window, judged by the very readings that are its context
                same = (np.abs(mine["place"] - entries.place[:, None]) < 1e-6) & (mine["code"] > 0)
                records.forget(mine, same & ~judged[rows, None])
            self._settle(mine)
            result[rows] = mine
        return result

    def design(self, value: Floats, own: Profiles, near: Floats | None = None) -> tuple[Weighed, Design]:
        if self.ways.exact:
            weighed = self.population.weigh_usual(value)
        else:
            weighed = self.population.weigh(value, own["noise"][:, :1], own["noise"][:, 1:], near)
        return weighed, features.design(self.population, weighed, own)

    def _alone(
        self, readings: Readings, profiles: Floats, near: Floats | None
    ) -> tuple[Mixture, Mixture, Floats]:
        """From each reading and its observer: its posterior, its likelihood, and the observer's community."""
        if len(readings) > BLOCK:
            parts = [self._alone(readings[rows], profiles, _at(near, rows)) for rows in blocks(len(readings))]
            posteriors, likelihoods, memberships = zip(*parts, strict=True)
            return _stacked(posteriors), _stacked(likelihoods), np.concatenate(memberships)
        own = self.recall(readings, profiles)
        weighed, design = self.design(readings.value, own, near)
        # The regression tilts how common each way is, for this reading and for what it tells others.
        tilt = design.tilt(self.weights)
        log_rates = weighed.log_shares + np.maximum(tilt, tilt[:, :1] + own["least_tilt"])
        log_rates -= log_sum(log_rates)[:, None]
        posterior = _weighted(weighed.posterior, log_rates[:, self.population.kinds])
        return posterior, _weighted(weighed.likelihood, log_rates), own["community"].copy()

    def gathered(
        self, readings: Readings, profiles: Floats, count: int
    ) -> tuple[Mixture, Callable[[Ints], Mixture], Floats]:
        """The first `count` rows' own posteriors, a way to get any rows' likelihoods, and the communities."""
        near, inflation = None, None
        if not self.ways.exact and len(readings) > 2 and readings.event.max() >= 0:
            middle, size = middles(readings, self.ways)
            near = middle[:, None]
            inflation = 1 + self.ways.noise.shared * (size - 1)  # who share an error are worth fewer
        scored = readings if count == len(readings) else readings[:count]
        posterior, likelihoods, membership = self._alone(scored, profiles, _at(near, slice(count)))

        def likelihood(rows: Ints) -> Mixture:
            known = rows.max() < count
            said = likelihoods[rows] if known else self._alone(readings[rows], profiles, _at(near, rows))[1]
            return (
                said if inflation is None else replace(said, variance=said.variance * inflation[rows, None])
            )

        return posterior, likelihood, membership

    def score(self, readings: Readings, profiles: Floats, count: int | None = None) -> MixtureScores:
        count = len(readings) if count is None else count
        alone, likelihood, membership = self.gathered(readings, profiles, count)
        scored = readings if count == len(readings) else readings[:count]
        mixture, from_context = self.context.mixture(readings, alone, likelihood)
        posterior = Posterior.of(self._typed(mixture, scored), self.ways.scale)

        def notes() -> Notes:
            # Only a training reports on consensus.
            caveat = NO_VERDICTS if "by_consensus" in self.report else UNTRAINED
            return from_context() + ([] if self.report["trained"] else note(np.ones(count, bool), caveat))

        names = self.communities.names
        return MixtureScores(
            readings,
            posterior,
            self.quantity,
            self.lines,
            names,
            membership,
            notes,
            SIZE_POWER,
            self.ways.step,
        )

    def _typed(self, mixture: Mixture, readings: Readings) -> Mixture:
        kinds = self.type_of_outcome[: len(self.ways)]
        if not any(self.tolerance):
            return Mixture(mixture.log_weight, mixture.mean, mixture.variance, kinds[mixture.kind])
        beyond = np.append(self.type_of_outcome[IMPRECISE], kinds[1:])
        return divided(mixture, readings, self.tolerance, self.ways, beyond)

    def event(self, readings: Readings, profiles: Floats) -> dict[str, Any]:
        readings = replace(readings, event=np.zeros(len(readings), np.int64))
        return self.context.event(readings, self.gathered(readings, profiles, len(readings))[1])

    def describe(self) -> dict[str, Any]:
        return {
            "method": "adaptive",
            "scale": "log1p" if self.ways.scale.log else "linear",
            "tolerance": self.tolerance[0],
            "relative_tolerance": self.tolerance[1],
            "reach": self.reach and asdict(self.reach),
            "error_types": self.lines.describe(self.communities.share @ self.communities.rates),
            **self.communities.describe(self.lines),
            **self.report,
        }

    def describe_observers(self, profiles: Floats) -> list[dict[str, Any]]:
        own = self.unpacked(profiles)
        return teaching.lessons(
            own, self.ways, self.lines, self.communities, self.type_of_outcome, self.quantity.unit
        )

    def save(self) -> dict[str, Any]:
        return {"method": "adaptive", "format": FORMAT, **plain.dump(self)}

    @classmethod
    def load(cls, saved: dict[str, Any]) -> "AdaptiveModel":
        if saved["format"] != FORMAT:
            raise ValueError(f"The model is in format {saved['format']}, and this release reads {FORMAT}.")
        return plain.build(cls, saved)


def _at(near: Floats | None, rows: Ints | slice) -> Floats | None:
    return None if near is None else near[rows]


def _weighted(mixture: Mixture, log_factor: Floats) -> Mixture:
    return Mixture(mixture.log_weight + log_factor, mixture.mean, mixture.variance, mixture.kind)


def _stacked(mixtures: tuple[Mixture, ...]) -> Mixture:
    return Mixture(*map(np.concatenate, zip(*(mixture.parts() for mixture in mixtures), strict=True)))
