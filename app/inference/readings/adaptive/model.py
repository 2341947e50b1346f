"""The fitted model: profiles, scores and descriptions."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from app.inference.common import Floats, Ints, Verdict
from app.inference.readings.adaptive import features, plain, records, teaching
from app.inference.readings.adaptive.consensus import middles, with_consensus
from app.inference.readings.adaptive.features import Design, Recalled, Variety, Weights
from app.inference.readings.adaptive.leanings import Leanings
from app.inference.readings.adaptive.population import Population, Weighed
from app.inference.readings.adaptive.records import EXCUSED, EXPECTED, IMPRECISE, Entries, Profiles
from app.inference.readings.adaptive.tolerance import divided
from app.inference.readings.adaptive.ways import CAREFUL, Ways
from app.inference.readings.communities import Communities, named
from app.inference.readings.context import Context, Trust
from app.inference.readings.data import Characteristics, Qualifier, Quantity, Reach, Readings
from app.inference.readings.lines import Lines, is_right, was_right
from app.inference.readings.mixture import Mixture, log_sum, shares
from app.inference.readings.posterior import Posterior
from app.inference.readings.reasons import UNTRAINED, Notes, note
from app.inference.readings.scores import MixtureScores

FORMAT = 1
# Ranking by the chance alone spends reviews on trifles, and by the expected size alone finds few errors.
SIZE_POWER = 0.2
_BLOCK = 1024  # rows at a time, which bounds memory
_USUAL_RATES_WORTH = 5.0  # in readings, against an observer's own


@dataclass(frozen=True)
class AdaptiveModel:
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

    @property
    def ways(self) -> Ways:
        return self.population.ways

    @property
    def reach(self) -> Reach | None:
        return self.trust.reach

    @cached_property
    def context(self) -> Context:
        """Its components' kinds are ways, until `_typed` makes them error types."""
        return Context(self.ways.scale, self.population.prior, len(self.ways) - 1, self.tolerance, self.trust)

    @cached_property
    def type_of_outcome(self) -> Ints:
        unknown = self.lines.unknown
        imprecise = unknown - 1 if any(self.tolerance) else unknown
        return np.array([*range(len(self.ways) - 2), unknown, unknown, imprecise, 0])

    @cached_property
    def _layout(self) -> np.dtype[Any]:
        return records.layout(len(self.ways), len(self.communities.names))

    def profiles(self, record: Readings, characteristics: Characteristics) -> Floats:
        result = np.zeros((len(characteristics), self._layout.itemsize // 8))
        profiles = self.unpacked(result)
        profiles["leaning"] = self.leanings.of(characteristics, len(self.ways))
        profiles["community"] = self.communities.log_prior(characteristics)
        if len(record):
            record = with_consensus(record, self.ways) if self.by_consensus else record
            record = record[(record.observer < len(result)) & (record.qualifier != Qualifier.AT_LEAST)]
            ordered = ~(np.isnan(record.time) & np.isnan(record.selection))
            records.enter(profiles, record.observer, self.entries(record), ordered)
        return result

    def unpacked(self, profiles: Floats) -> Profiles:
        return np.ascontiguousarray(profiles).view(self._layout)[:, 0]

    def entries(self, readings: Readings) -> Entries:
        ways, population = self.ways, self.population
        distinct, back = np.unique(readings.value, return_inverse=True)
        chances, place = np.empty((len(distinct), len(ways))), np.empty(len(distinct))
        roundness = np.empty(len(distinct), np.int64)
        for rows in _blocks(len(distinct)):
            weighed = population.weigh(distinct[rows])
            of_value = features.of_value(population, weighed, distinct[rows])
            chances[rows] = shares(self.weights.for_newcomers(weighed, of_value))
            place[rows], roundness[rows] = weighed.place, weighed.roundness
        chances, place = chances[back], place[back]

        outcome, residual, true_place = np.full(len(back), -1), np.zeros(len(back)), place.copy()
        rejected = readings.verdict == Verdict.REJECTED
        outcome[rejected] = 1 + chances[rejected, 1:].argmax(1)
        known = (readings.verdict != Verdict.NONE) & ~np.isnan(readings.true_value)
        if known.any():
            value, true = ways.tamed(readings.value[known]), ways.tamed(readings.true_value[known])
            way, outcome[known] = self._outcomes(value, true)
            off = ways.residual(value, true).clip(-5, 5)
            residual[known] = np.where(way == ways.scattered, off + 1e-6 * (off == 0), 0)
            true_place[known] = population.rank(ways.scale.forward(true))
        return Entries(place, roundness[back], chances, outcome, residual, true_place)

    def _outcomes(self, value: Floats, true: Floats) -> tuple[Ints, Ints]:
        """The likeliest way of each verified reading, and its outcome."""
        ways, outcomes = self.ways, len(self.ways) + 2
        way, right = ways.log_joint(value, true).argmax(1), is_right(value, true, self.tolerance)
        way = np.where(right & (way != CAREFUL), ways.scattered, way)
        outcome = np.where(right & (way != CAREFUL), outcomes + EXCUSED, way)
        return way, np.where(~right & (way == CAREFUL), outcomes + IMPRECISE, outcome)

    def classify(self, readings: Readings) -> list[str]:
        _, outcome = self._outcomes(self.ways.tamed(readings.value), self.ways.tamed(readings.true_value))
        return [
            self.lines.names[kind]
            for kind in np.where(was_right(readings, self.tolerance), 0, self.type_of_outcome[outcome])
        ]

    def recall(self, readings: Readings, profiles: Floats) -> Recalled:
        """What is known of each reading's observer from their other readings."""
        strangers = readings.observer >= len(profiles)
        if strangers.any():
            own = np.repeat(self.profiles(readings[:0], [{}]), len(readings), axis=0)
            own[~strangers] = profiles[readings.observer[~strangers]]
        else:
            own = profiles[readings.observer]
        mine = self.unpacked(own)
        if readings.verdict.any():
            rows = np.flatnonzero(
                (readings.verdict != Verdict.NONE) & (readings.qualifier != Qualifier.AT_LEAST)
            )
            records.strike(mine, rows, self.entries(readings[rows]))
        if (
            self.by_consensus
        ):  # the reading may be in the window, judged by the very readings that are its context
            place = self.population.rank(self.ways.scale.forward(readings.value))
            judged = (readings.event >= 0) & (readings.verdict == Verdict.NONE)
            records.forget(mine, (mine["place"] == place[:, None]) & (mine["code"] > 0) & judged[:, None])
        return Recalled.of(mine, self.variety)

    def design(self, value: Floats, recalled: Recalled, near: Floats | None = None) -> tuple[Weighed, Design]:
        bias, spread = self.variety.noise(recalled.total, recalled.profiles["leaning"])
        weighed = self.population.weigh(value, bias, spread, near)
        return weighed, features.design(self.population, weighed, value, recalled)

    def alone(
        self, readings: Readings, profiles: Floats, near: Floats | None
    ) -> tuple[Mixture, Mixture, Floats]:
        """From each reading and its observer: its posterior, its likelihood, and the observer's community."""
        if len(readings) > _BLOCK:
            blocks = [
                self.alone(readings[rows], profiles, None if near is None else near[rows])
                for rows in _blocks(len(readings))
            ]
            posteriors, likelihoods, memberships = zip(*blocks, strict=True)
            return _stacked(posteriors), _stacked(likelihoods), np.concatenate(memberships)
        recalled = self.recall(readings, profiles)
        weighed, design = self.design(readings.value, recalled, near)
        # The regression tilts how common each way is, for this reading and for what it tells others.
        log_rates = weighed.log_shares + (design.logits(self.weights) - design.offset)
        log_rates -= log_sum(log_rates)[:, None]
        posterior, likelihood = weighed.posterior, weighed.likelihood
        posterior = replace(posterior, log_weight=posterior.log_weight + log_rates[:, self.population.kinds])
        likelihood = replace(likelihood, log_weight=likelihood.log_weight + log_rates)
        membership = self.communities.membership(recalled.profiles["community"], self.tally(recalled))
        return posterior, likelihood, membership

    def gathered(self, readings: Readings, profiles: Floats, count: int) -> tuple[Mixture, Any, Floats]:
        """The first `count` rows' own posteriors and communities, and a way to get any rows' likelihoods."""
        near, size = None, np.ones(len(readings))
        if not self.ways.exact and len(readings) > 2:
            middle, size = middles(readings, self.ways)
            near = middle[:, None]
        posterior, likelihoods, membership = self.alone(
            readings[:count], profiles, near if near is None else near[:count]
        )

        def likelihood(rows: Ints) -> Mixture:
            if rows.max() < count:
                said = likelihoods[rows]
            else:
                said = self.alone(readings[rows], profiles, near if near is None else near[rows])[1]
            # Readers who share part of their error are worth fewer than their number.
            said.variance *= 1 + self.ways.noise.shared * (size[rows, None] - 1)
            return said

        return posterior, likelihood, membership

    def score(self, readings: Readings, profiles: Floats, count: int | None = None) -> MixtureScores:
        count = len(readings) if count is None else count
        alone, likelihood, membership = self.gathered(readings, profiles, count)
        scored = readings if count == len(readings) else readings[:count]
        mixture, from_context = self.context.mixture(readings, alone, likelihood)
        posterior = Posterior.of(self._typed(mixture, scored), self.ways.scale)

        def notes() -> Notes:
            return from_context() + note(np.full(count, not self.report["trained"]), UNTRAINED)

        names = self.communities.names
        return MixtureScores(
            scored, posterior, self.quantity, self.lines, names, membership, notes, SIZE_POWER
        )

    def _typed(self, mixture: Mixture, readings: Readings) -> Mixture:
        kinds = self.type_of_outcome[: len(self.ways)]
        if not any(self.tolerance) and self.ways.exact:
            return replace(mixture, kind=kinds[mixture.kind])
        beyond = np.append(self.type_of_outcome[IMPRECISE], kinds[1:])
        return divided(mixture, readings, self.tolerance, self.ways, beyond)

    def event(self, readings: Readings, profiles: Floats) -> dict[str, Any]:
        readings = replace(readings, event=np.zeros(len(readings), np.int64))
        return self.context.event(readings, self.gathered(readings, profiles, len(readings))[1])

    @cached_property
    def _to_types(self) -> Floats:
        return np.eye(len(self.lines))[self.type_of_outcome]

    def tally(self, recalled: Recalled) -> Floats:
        """(observers, error types): their verdicts, in the proportions of all their readings.

        Reviewers mostly see flagged readings, so the verdicts alone would make everyone look careless.
        """
        shown = recalled.total[:, :EXPECTED] @ self._to_types
        unverified, ways = recalled.profiles["unverified"], len(self.ways)
        if not unverified.any():
            return shown
        due = recalled.total[:, [EXPECTED]] * self.ways.share / (1 - self.ways.share[CAREFUL])
        guessed = unverified * (1 + recalled.total[:, :ways]) / (1 + due)
        guessed[:, CAREFUL] = unverified[:, CAREFUL]
        guessed *= unverified.sum(1, keepdims=True) / (guessed.sum(1, keepdims=True) + 1e-300)
        guessed = guessed @ self._to_types[:ways]
        count = shown.sum(1, keepdims=True)
        # Whether a careful reading is within the tolerance is the same, verified or not.
        imprecise = recalled.total[:, ways] / (recalled.total[:, ways] + recalled.total[:, CAREFUL] + 1)
        guessed[:, self.type_of_outcome[IMPRECISE]] += guessed[:, 0] * imprecise
        guessed[:, 0] *= 1 - imprecise
        return (shown + guessed) * count / (count + guessed.sum(1, keepdims=True) + 1e-300)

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
        recalled = Recalled.of(self.unpacked(profiles), self.variety)
        tally, shown = self.tally(recalled), recalled.total[:, :EXPECTED] @ self._to_types
        membership = self.communities.membership(recalled.profiles["community"], tally)
        rates = tally + _USUAL_RATES_WORTH * membership @ self.communities.rates
        rates /= rates.sum(1, keepdims=True)
        bias = self.variety.noise(recalled.total, recalled.profiles["leaning"])[0][:, 0]
        result = []
        for row in range(len(profiles)):
            biased = (
                teaching.bias_in_words(self.ways, bias[row], self.quantity.unit)
                if shown[row].sum() > 4
                else ""
            )
            habits, message = teaching.lesson(self.lines, rates[row], shown[row], biased)
            community = named(self.communities.names, membership[row])
            types = named(self.lines.names, rates[row])
            result.append(
                {"community": community, "error_types": types, "habits": habits, "message": message}
            )
        return result

    def save(self) -> dict[str, Any]:
        return {"method": "adaptive", "format": FORMAT, **plain.dump(self)}

    @classmethod
    def load(cls, saved: dict[str, Any]) -> "AdaptiveModel":
        if saved["format"] != FORMAT:
            raise ValueError(
                f"The model is in format {saved['format']}, and this release reads format {FORMAT}."
            )
        return plain.build(cls, saved)


def _blocks(size: int) -> list[slice]:
    return [slice(start, start + _BLOCK) for start in range(0, size, _BLOCK)]


def _stacked(mixtures: tuple[Mixture, ...]) -> Mixture:
    return Mixture(
        *(np.concatenate(part) for part in zip(*(mixture.parts() for mixture in mixtures), strict=True))
    )
