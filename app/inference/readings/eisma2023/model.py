"""Scoring with the published model."""

import math
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from app.inference.common import Bools, Floats, Ints, Verdict
from app.inference.readings.communities import TOO_EARLY, Communities, advise, named
from app.inference.readings.context import Context, Trust
from app.inference.readings.data import Characteristics, Quantity, Reach, Readings, Visit
from app.inference.readings.lines import Lines, was_right
from app.inference.readings.mixture import NEVER, Mixture, Scale, shares
from app.inference.readings.posterior import Posterior
from app.inference.readings.reasons import UNTRAINED, Notes, note
from app.inference.readings.scores import MixtureScores

METHOD = "eisma2023"
FORMAT = 1
WILD = 1e-5  # the share of unknown errors that follow no line at all, such as 4500 for 45


def scale_of(quantity: Quantity) -> Scale:
    return Scale(quantity.minimum, quantity.maximum, grain=(quantity.maximum - quantity.minimum) / 2000)


@dataclass
class PublishedModel:
    """A profile is the log prior of each community, then the count of verified readings of each type."""

    quantity: Quantity
    tolerance: tuple[float, float]
    prior: tuple[float, float]  # the true value's mean and variance
    lines: Lines
    communities: Communities
    trust: Trust = field(default_factory=Trust)
    verified: int = 0  # how many readings it learned from
    evidence: dict[str, list[dict[str, float]]] = field(default_factory=dict)

    @property
    def reach(self) -> Reach | None:
        return self.trust.reach

    own, periods = 0, (1, 1)

    def swayed(self, series: Readings, changed: Bools) -> Bools:
        return changed

    def links(self, sites: Ints, inward: bool = False) -> Ints:
        return sites[:0]

    def surprise(self, readings: Readings, rows: Ints, step: float) -> Floats:
        return np.zeros(0)

    @cached_property
    def context(self) -> Context:
        prior = Mixture.of(0.0, *self.prior)
        return Context(scale_of(self.quantity), prior, self.lines.unknown, self.tolerance, self.trust)

    def profiles(self, record: Readings, characteristics: Characteristics) -> Floats:
        counts = np.zeros((len(characteristics), len(self.lines)))
        if record.verdict.any():
            judged = record[record.verdict > 0]
            np.add.at(counts, judged.observer, self._types(judged))
        return np.concatenate([self.communities.log_prior(characteristics), counts], axis=1)

    def score(
        self, readings: Readings, profiles: Floats, count: int | None = None, visit: Visit | None = None
    ) -> MixtureScores:
        targets = readings if count in (None, len(readings)) else readings[:count]
        membership = self._membership(targets, profiles)
        alone = self._likelihood(targets, membership).times(self.context.prior, self.context.scale)
        mixture, context_notes = self.context.mixture(
            readings, alone, lambda rows: self._testimony(readings[rows], profiles), visit
        )

        def notes() -> Notes:
            if not self.verified:
                return context_notes() + [(row, UNTRAINED) for row in range(len(targets))]
            counts = profiles[targets.observer, len(self.communities.names) :]
            careless = counts[:, 1:].sum(1) >= np.maximum(3, 0.15 * counts.sum(1))
            return context_notes() + note(
                careless, "This observer's verified readings have often been wrong."
            )

        posterior, names = Posterior.of(mixture, self.context.scale), self.communities.names
        return MixtureScores(readings, posterior, self.quantity, self.lines, names, membership, notes)

    def expected(self, readings: Readings, count: int, share: float) -> Floats:
        return np.empty((0, 2))

    def usual(self, site: Ints, time: Floats) -> None:
        return None

    def event(self, readings: Readings, profiles: Floats) -> dict[str, Any]:
        return self.context.event(readings, lambda rows: self._testimony(readings[rows], profiles))

    def classify(self, readings: Readings) -> list[str]:
        return [self.lines.names[kind] for kind in self._types(readings).argmax(1).tolist()]

    def describe(self) -> dict[str, Any]:
        return {
            "method": METHOD,
            "trained": self.verified > 0,
            "verified_readings": self.verified,
            "scale": "linear",
            "tolerance": self.tolerance[0],
            "relative_tolerance": self.tolerance[1],
            "reach": self.reach and asdict(self.reach),
            "error_types": self.lines.describe(self.communities.share @ self.communities.rates),
            **self.communities.describe(self.lines),
            "evidence": {"communities": [], "error_types": []} | self.evidence,
        }

    def describe_observers(self, profiles: Floats) -> list[dict[str, Any]]:
        communities = self.communities
        log_prior, counts = np.hsplit(profiles, [len(communities.names)])
        described = []
        for membership, seen in zip(communities.membership(log_prior, counts), counts, strict=True):
            rates = membership @ communities.rates
            # What to teach rests on the person's own record: their community may err where they never have.
            habits, message = advise(self.lines, seen / seen.sum()) if seen.sum() >= 5 else ([], TOO_EARLY)
            described.append(
                {
                    "community": named(communities.names, membership),
                    "error_types": named(self.lines.names, rates),
                    "habits": habits,
                    "message": message,
                }
            )
        return described

    def save(self) -> dict[str, Any]:
        return {
            "method": METHOD,
            "format": FORMAT,
            "quantity": asdict(self.quantity),
            "tolerance": list(self.tolerance),
            "prior": list(self.prior),
            "lines": self.lines.save(),
            "communities": self.communities.save(),
            "trust": self.trust.save(),
            "verified": self.verified,
            "evidence": self.evidence,
        }

    @classmethod
    def load(cls, saved: dict[str, Any]) -> "PublishedModel":
        if saved["format"] != FORMAT:
            raise ValueError(f"This release cannot open a model saved in format {saved['format']}.")
        return cls(
            Quantity(**saved["quantity"]),
            tuple(saved["tolerance"]),
            tuple(saved["prior"]),
            Lines.load(saved["lines"]),
            Communities.load(saved["communities"]),
            Trust.load(saved["trust"]),
            saved["verified"],
            saved["evidence"],
        )

    def _membership(self, readings: Readings, profiles: Floats) -> Floats:
        """Each reading's observer's community, leaving out the reading's own verdict."""
        own, split = profiles[readings.observer], len(self.communities.names)
        counts = own[:, split:]
        if readings.verdict.any():
            judged = readings.verdict > 0
            counts[judged] = np.maximum(counts[judged] - self._types(readings[judged]), 0)
        return self.communities.membership(own[:, :split], counts)

    def _testimony(self, readings: Readings, profiles: Floats) -> Mixture:
        return self._likelihood(readings, self._membership(readings, profiles))

    def _likelihood(self, readings: Readings, membership: Floats) -> Mixture:
        log_rates = np.log(membership @ self.communities.rates)
        scale, unknown = self.context.scale, self.lines.unknown
        wild = Mixture.flat(scale, log_rates[:, unknown, None] + math.log(WILD / scale.span), unknown)
        place = scale.forward(readings.value)
        likelihood = self.lines.likelihood(place, log_rates).plus(wild)
        if self.tolerance[1]:  # one precision cannot serve a tolerance that grows with the value
            likelihood.variance[:, 0] = (
                np.maximum(self.tolerance[0], self.tolerance[1] * np.abs(place)) / 3
            ) ** 2
        return likelihood

    def _types(self, judged: Readings) -> Floats:
        """(readings, types): the chance of each, given the verdict. A rejection is `unknown`."""
        scale, unknown = self.context.scale, self.lines.unknown
        place, truth = scale.forward(judged.value), scale.forward(np.nan_to_num(judged.true_value))
        log_chance = self.lines.log_density(place, truth, scale.speck)
        log_chance[:, unknown] = np.logaddexp(log_chance[:, unknown], math.log(WILD / scale.span))
        log_chance += np.log(self.communities.share @ self.communities.rates)
        log_chance[:, 0] = np.where(was_right(judged, self.tolerance), -NEVER, NEVER)
        log_chance[judged.verdict == Verdict.REJECTED, unknown] = -NEVER
        return shares(log_chance)
