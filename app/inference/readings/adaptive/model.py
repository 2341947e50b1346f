"""The fitted model: profiles, scores and descriptions."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from app.inference.common import Bools, Floats, Ints
from app.inference.readings.adaptive import constants as c
from app.inference.readings.adaptive import plain, teaching, words
from app.inference.readings.adaptive.consensus import middles
from app.inference.readings.adaptive.network import Network, Seen, blocks
from app.inference.readings.adaptive.observers import Observers, outcomes
from app.inference.readings.adaptive.pool import Pool, best_values
from app.inference.readings.adaptive.profiles import IMPRECISE
from app.inference.readings.adaptive.surroundings import swayed
from app.inference.readings.adaptive.tolerance import divided
from app.inference.readings.adaptive.weighing import bell
from app.inference.readings.communities import Communities
from app.inference.readings.context import Context, Trust
from app.inference.readings.data import Characteristics, Quantity, Reach, Readings, Usual, Visit
from app.inference.readings.lines import Lines, was_right
from app.inference.readings.mixture import Mixture
from app.inference.readings.posterior import Posterior
from app.inference.readings.reasons import NO_VERDICTS, UNTRAINED, Notes, note
from app.inference.readings.scores import MixtureScores

FORMAT = 2


@dataclass
class AdaptiveModel:
    """Never changed once made: `replace` gives a new one, with its caches empty."""

    quantity: Quantity
    network: Network
    observers: Observers
    lines: Lines  # the error types
    communities: Communities
    trust: Trust  # in outside estimates
    seeds: Floats  # the starter's lines, which every later version leans on: slope, offset, sd and share
    report: dict[str, Any]  # how the training went

    def __post_init__(self) -> None:
        self.ways, self.tolerance = self.network.ways, self.observers.tolerance
        self.reach = Reach(c.FURTHEST, self.network.sites.window, c.NEAREST)
        self.own, self.periods = c.OWN, self.network.sites.periods
        names, lines = self.lines.names, len(self.ways) - 6
        faults = [names.index(x.name) if x.name in names else self.lines.unknown for x in words.FAULTS]
        imprecise = self.lines.unknown - any(self.tolerance)
        self.type_of_outcome = np.array([*range(lines), *faults, *[self.lines.unknown] * 2, imprecise, 0])

    @cached_property
    def context(self) -> Context:
        """For events, outside estimates and impossible values. Its components' kinds are ways."""
        scale, prior = self.ways.scale, self.network.anywhere(1)
        (mean,), (variance,), zero = *bell(prior, scale), float(prior.zero[0])
        shares, means = [0.8 * (1 - zero), 0.2 * (1 - zero), zero + 1e-200], [mean, mean, scale.forward(0.0)]
        broad = Mixture.of(np.log(shares), np.array(means), [variance, (scale.span / 2.5) ** 2, 0.0])
        return Context(scale, broad, len(self.ways) - 1, self.tolerance, self.trust, bounded=True)

    def links(self, sites: Ints, inward: bool = False) -> Ints:
        table = self.network.sites.table
        if inward:
            return table.key[np.isin(table.links[:-1], sites).any(1)]
        links = table.links[table.rows(sites)]
        return links[links >= 0]

    def swayed(self, series: Readings, changed: Bools) -> Bools:
        return swayed(series, changed, self.network.sites, best_values(series, self.ways.step))

    def surprise(self, readings: Readings, rows: Ints, step: float) -> Floats:
        pool, network = self.network.pool(readings), self.network
        density = np.concatenate(
            [network.densities(pool, network.see(pool, part)) @ self.ways.share for part in blocks(rows)]
        )
        chance = density * np.where(
            (readings.value[rows] == 0) | (readings.side[rows] != 0), self.ways.step, step
        )
        return -np.log(chance.clip(c.ANYWHERE, 1))

    def expected(self, readings: Readings, count: int, share: float) -> Floats:
        prior = self.network.see(self.network.pool(readings), np.arange(count)).prior
        return prior.quantiles(np.array([1 - share, 1 + share]) / 2)

    def usual(self, site: Ints, time: Floats) -> Usual | None:
        sites = self.network.sites
        if sites.totals or not self.report["trained"]:
            return None
        row = sites.table.rows(site)
        mean, spread = sites.usual(row, time)
        return Usual(
            sites.axis.forward,
            sites.axis.back,
            mean,
            np.hypot(spread, sites.between * (row == len(sites.table.key))),
        )

    def profiles(self, record: Readings, characteristics: Characteristics) -> Floats:
        return self.observers.profiles(self.network, record, self.communities.log_prior(characteristics))

    def classify(self, readings: Readings) -> list[str]:
        kinds = self.type_of_outcome[outcomes(self.ways, readings, self.tolerance)[1]]
        return [self.lines.names[kind] for kind in np.where(was_right(readings, self.tolerance), 0, kinds)]

    def _said(
        self, readings: Readings, profiles: Floats, near: Floats, rows: Ints
    ) -> tuple[Mixture, Floats, Any]:
        """For these rows: each way's likelihood, its log rate, and the observer's profile."""
        some = readings[rows]
        own = self.observers.recall(self.network, some, profiles, len(self.communities.names))
        likelihood = self.ways.likelihood(
            some.value, own["noise"][:, :1], own["noise"][:, 1:], near[rows, None]
        )
        return likelihood, self.observers.log_rates(self.ways, some.value, own), own

    def _testimony(self, readings: Readings, profiles: Floats) -> tuple[Floats, Callable[[Ints], Mixture]]:
        """Each event's middle, and a way to get what any rows tell the rest of their event."""
        near, inflation = np.full(len(readings), np.nan), np.ones(len(readings))
        if not self.ways.exact and len(readings) > 2 and readings.event.max() >= 0:
            near, size = middles(readings, self.ways)
            inflation += self.ways.noise.shared * (size - 1)  # who share an error are worth fewer

        def testimony(rows: Ints) -> Mixture:
            parts = [self._said(readings, profiles, near, part)[:2] for part in blocks(rows)]
            said = _stacked([replace(x, log_weight=x.log_weight + log_rates) for x, log_rates in parts])
            return replace(said, variance=said.variance * inflation[rows, None])

        return near, testimony

    def score(
        self, readings: Readings, profiles: Floats, count: int | None = None, visit: Visit | None = None
    ) -> MixtureScores:
        count = len(readings) if count is None else count
        pool, (near, testimony) = self.network.pool(readings), self._testimony(readings, profiles)
        parts, memberships, seen = [], [], []
        for rows in blocks(np.arange(count)):
            likelihood, log_rates, own = self._said(readings, profiles, near, rows)
            seen.append(self.network.see(pool, rows))
            alone = self.network.weigh(pool, seen[-1], likelihood).posterior
            alone.log_weight += np.take_along_axis(log_rates, alone.kind, axis=1)
            parts.append(alone)
            memberships.append(self._membership(own))
        scored = readings if count == len(readings) else readings[:count]
        if self.network.sites.totals:
            days = np.concatenate([*(part.days for part in seen), readings.days[count:]])
            readings = replace(readings, days=np.where(np.isnan(days), readings.days, days))
        mixture, from_context = self.context.mixture(readings, _stacked(parts), testimony, visit)
        posterior = Posterior.of(self._typed(mixture, scored), self.ways.scale)

        def notes() -> Notes:
            taught = self.report["verified_readings"] or self.observers.by_consensus
            caveat = note(np.full(count, not taught), NO_VERDICTS if self.report["trained"] else UNTRAINED)
            return [line for part in seen for line in words.hints(pool, part)] + from_context() + caveat

        evidence = partial(self._evidence, pool, seen)
        names, membership = self.communities.names, np.concatenate(memberships)
        return MixtureScores(
            readings,
            posterior,
            self.quantity,
            self.lines,
            names,
            membership,
            notes,
            c.SIZE_POWER,
            self.ways.step,
            evidence,
        )

    def _evidence(self, pool: Pool, seen: list[Seen], row: int) -> list[str]:
        return words.evidence(pool, seen[row // c.BLOCK], row % c.BLOCK, self.quantity)

    def _membership(self, own: Any) -> Floats:
        if len(self.communities.names) == 1:
            return np.ones((len(own), 1))
        return self.communities.membership(own["background"], self.tally(own))

    def tally(self, own: Any) -> Floats:
        return teaching.tally(own, self.ways.share, self.type_of_outcome)

    def _typed(self, mixture: Mixture, readings: Readings) -> Mixture:
        kinds = self.type_of_outcome[: len(self.ways)]
        if not any(self.tolerance):
            return replace(mixture, kind=kinds[mixture.kind])
        beyond = np.append(self.type_of_outcome[IMPRECISE], kinds[1:])
        return divided(mixture, readings, self.tolerance, self.ways, beyond)

    def event(self, readings: Readings, profiles: Floats) -> dict[str, Any]:
        readings = replace(readings, event=np.zeros(len(readings), np.int64))
        return self.context.event(readings, self._testimony(readings, profiles)[1])

    def describe(self) -> dict[str, Any]:
        return {
            "method": "adaptive",
            "scale": "log1p" if self.ways.scale.log else "linear",
            "tolerance": self.tolerance[0],
            "relative_tolerance": self.tolerance[1],
            "reach": asdict(self.reach),
            "error_types": self.lines.describe(self.communities.share @ self.communities.rates),
            **self.communities.describe(self.lines),
            **self.report,
        }

    def describe_observers(self, profiles: Floats) -> list[dict[str, Any]]:
        own = self.observers.unpacked(profiles, len(self.communities.names))
        described = self.ways, self.lines, self.communities, self.type_of_outcome, self.quantity.unit
        return teaching.lessons(own, self._membership(own), *described)

    def save(self) -> dict[str, Any]:
        return {"method": "adaptive", "format": FORMAT, **plain.dump(self)}

    @classmethod
    def load(cls, saved: dict[str, Any]) -> "AdaptiveModel":
        if saved["format"] != FORMAT:
            raise ValueError(f"The model is in format {saved['format']}, and this release reads {FORMAT}.")
        return plain.build(cls, saved)


def _stacked(mixtures: list[Mixture]) -> Mixture:
    if len(mixtures) == 1:
        return mixtures[0]
    return Mixture(*map(np.concatenate, zip(*(mixture.parts() for mixture in mixtures), strict=True)))
