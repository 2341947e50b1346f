"""A record's odds of being false are its rate of false reports over its odds of a real sighting."""

from dataclasses import dataclass, fields

import numpy as np
from scipy.special import expit, logit, softmax

from app.inference.common import Floats, Ints, Verdict
from app.inference.species import corrections
from app.inference.species.adaptive import constants as c
from app.inference.species.adaptive.batch import Batch
from app.inference.species.adaptive.counts import Counts
from app.inference.species.adaptive.mistakes import Mistakes, Sources, total
from app.inference.species.adaptive.observers import Observers, list_evidence, record_evidence
from app.inference.species.adaptive.sightings import Regression, from_list
from app.inference.species.adaptive.tallies import Tallies
from app.inference.species.adaptive.visits import Visits
from app.inference.species.data import Checklists
from app.inference.species.frequency import Rates
from app.inference.species.judging import EVIDENCE, Judged

VERDICT_FEATURES = (
    "intercept",
    "logit",
    "sighting",
    "repeat",
    "count too high",
    "count of 1",
    "count's excess",
)


@dataclass(frozen=True)
class Adaptive:
    tallies: Tallies
    from_list: Regression
    with_visits: Regression
    mistakes: Mistakes
    observers: Observers
    counts: Counts
    by_verdicts: Floats  # what they add to the logit, by VERDICT_FEATURES
    objective: list[float]  # after each round of the fit, for each record
    calibration: list[dict[str, float]]  # as `checking.bands`

    def read(self, lists: Checklists, column: Ints, others: Ints) -> "AdaptiveReader":
        return AdaptiveReader(self, lists, column, others)

    def expertise(self, profiles: Floats) -> Floats:
        return self.observers.expertise(self.belief(profiles))

    def belief(self, profiles: Floats) -> Floats:
        """(observers, CARELESSNESS), as logs that are not normalized."""
        return self.observers.log_prior(profiles) + profiles[:, EVIDENCE]


def alone(tallies: Tallies, regression: Regression, batch: Batch) -> tuple[Floats, Floats]:
    """The logits of a real sighting of the records and of their suspects, without other visits."""
    size = len(batch.records)
    swapped = np.append(np.zeros(size), np.ones(len(batch.suspects.row)))
    logits = regression.logit(*from_list(tallies, batch, batch.both, swapped))
    return logits[:size], logits[size:]


@dataclass(frozen=True)
class _Part:
    """A few lists, each read by itself. This much goes into a profile, so it needs no other list."""

    rows: Ints
    batch: Batch
    logits: tuple[Floats, Floats]
    odds: Floats  # that each record is false, at a carelessness of 1
    blame: Floats  # each suspect's share of those odds

    def suspicious(self) -> Floats:
        """Rows of observer, present, reported, odds and share, for the open records with one main suspect."""
        batch, record = self.batch, self.batch.behind[0]
        is_open = batch.lists.verdict[batch.records[record]] == Verdict.NONE
        chosen = is_open & (self.blame > 0.5) & (self.odds[record] * c.CARELESSNESS[-1] > 1)
        observer = batch.lists.observer[batch.suspects.row]
        columns = (
            observer,
            batch.suspects.species,
            batch.reported.species[record],
            self.odds[record],
            self.blame,
        )
        known = batch.reported.species[record] < len(batch.sources) - batch.new
        return np.column_stack(columns)[chosen & known]


class AdaptiveReader:
    def __init__(self, model: Adaptive, lists: Checklists, column: Ints, others: Ints) -> None:
        self.model, self.lists, self.column, self.others = model, lists, column, others
        self._last: _Part | None = None
        self._suspicious: list[Floats] = []

    def evidence(self, rows: Ints) -> Floats:
        evidence = []
        for part in map(self._part, _few(rows)):
            evidence.append(list_evidence(part.batch, part.odds, self.model.mistakes.expected(part.batch)))
            self._suspicious.append(part.suspicious())
        return np.vstack(evidence)

    def guesses(self, profiles: Floats) -> Floats:
        observer, present, reported, odds, share = np.vstack([np.empty((0, 5)), *self._suspicious]).T
        odds = odds * (softmax(self.model.belief(profiles), axis=1) @ c.CARELESSNESS)[observer.astype(int)]
        return np.column_stack([observer, present, reported, share * odds / (1 + odds)])[odds > 1]

    def judge(self, count: int, rates: Rates, profiles: Floats) -> Judged:
        return self.judge_rows(np.arange(count), profiles)[0]

    def judge_rows(self, rows: Ints, profiles: Floats) -> tuple[Judged, Floats]:
        """The records of these lists, and their VERDICT_FEATURES."""
        belief = self.model.belief(profiles)
        judged, features = zip(
            *(self._judge(self._part(few), profiles, belief) for few in _few(rows)), strict=True
        )
        columns = (np.concatenate([getattr(part, field.name) for part in judged]) for field in fields(Judged))
        return Judged(*columns), np.vstack(features)

    def _part(self, rows: Ints) -> _Part:
        if self._last is None or not np.array_equal(self._last.rows, rows):
            model = self.model
            batch = Batch.of(self.lists[rows], self.column, model.tallies.bins, model.tallies.kinship)
            logits = alone(model.tallies, model.from_list, batch)
            rates = model.mistakes.rates(batch, Sources.of(batch, *logits))
            rate = total(batch, rates)
            blame = rates[0].sum(axis=0) / rate[batch.behind[0]]
            self._last = _Part(rows, batch, logits, rate * np.exp(-logits[0]), blame)
        return self._last

    def _judge(self, part: _Part, profiles: Floats, beliefs: Floats) -> tuple[Judged, Floats]:
        model, batch, size = self.model, part.batch, len(part.batch.records)
        visits = Visits.of(self.lists, self.others[part.rows], batch, batch.both)
        logits = model.with_visits.logit(*visits.features(np.concatenate(part.logits)))
        sighting = logits[:size]
        rates = model.mistakes.rates(batch, Sources.of(batch, sighting, logits[size:]))
        rate = total(batch, rates)
        repeats = corrections.repeats(batch.lists, batch.records, profiles)

        # The profile holds this record and its verdict, so they are taken out of it.
        belief = beliefs[batch.lists.observer[batch.reported.row]] - record_evidence(batch, part.odds)
        by_carelessness = rate[:, None] * c.CARELESSNESS
        odds = (by_carelessness + repeats.rate[:, None]) * np.exp(-sighting)[:, None]
        belief = softmax(belief, axis=1)
        usual = rate * (belief @ c.CARELESSNESS)
        false = 1 - 1 / (1 + (belief * odds).sum(axis=1))

        cell = model.tallies.column(batch.reported.species), batch.fold[batch.reported.row]
        count = batch.lists.count[batch.records]
        too_high = model.counts.too_high(count, *cell, visits.seen[:size], visits.plenty[:size])
        error = logit((1 - (1 - false) * (1 - too_high)).clip(1e-6, 1 - 1e-6))
        features = np.column_stack(
            [
                np.ones(size),
                error / 2,
                sighting.clip(-8, 4) / 4,
                np.log1p(repeats.rate / usual) * false / (false + too_high + 1e-12),
                too_high,
                count == 1,
                model.counts.excess(count, *cell).clip(-3, 3),
            ]
        )
        probability = expit(error + features @ model.by_verdicts).clip(1e-5, 0.999)
        misnamed = probability * false / (false + too_high + 1e-12)
        repeated = repeats.rate / (usual + repeats.rate)
        blame = rates[0].sum(axis=0) * (misnamed * (1 - repeated) / rate)[batch.behind[0]]

        judged = Judged.plain(np.full(len(batch.lists.species), 1e-5))
        high = model.counts.unusual(count, *cell)
        rarity = self._rarity(batch, np.where(visits.seen[:size], 1, expit(part.logits[0]))) * (
            visits.confirmed[:size] == 0
        )
        found = {
            "error_probability": probability,
            "worth": c.RARITY_WORTH * np.maximum(rarity, high / 2),
            "rare": rarity > 0,
            "high_count": high,
            "by_habitat": expit(part.logits[0]),
            "seen": visits.seen[:size],
            "missed": visits.missed[:size],
            "confirmed": visits.confirmed[:size] > 0,
            "repeated": misnamed * repeated,
            "too_high": too_high,
            "typical_count": np.exp(model.counts.mean[cell[::-1]]),
            "instead": _instead(batch, misnamed, blame, repeats.present, misnamed * repeated, model.tallies),
        }
        for name, values in found.items():
            getattr(judged, name)[batch.records] = values
        spread = np.zeros((len(batch.lists.species), len(VERDICT_FEATURES)))
        spread[batch.records] = features
        return judged, spread

    def _rarity(self, batch: Batch, on_such_lists: Floats) -> Floats:
        """1 for a species never reported, a half at RARE, and 0 for one that is no rarity."""
        tallies = self.model.tallies
        column, fold = tallies.column(batch.reported.species), batch.fold[batch.reported.row]
        lifts = tallies.lifts(batch, batch.reported)
        here = tallies.share[fold, column] * tallies.mean_length * np.exp(lifts["season"] + lifts["region"])
        anywhere = np.append(tallies.totals.sum(axis=0), 0)[column] / tallies.lists.sum()
        frequency = np.minimum.reduce([anywhere, here, on_such_lists])
        return ((frequency < c.RARE) | (here < c.RARE_HERE)) / (1 + frequency / c.RARE)


def _instead(
    batch: Batch, misnamed: Floats, blame: Floats, again: Ints, repeated: Floats, tallies: Tallies
) -> np.ndarray:
    """For each record, up to three names that it may have been, with their probabilities."""
    names, record = tallies.kinship.names, batch.behind[0]
    instead = np.full(len(misnamed), None)
    starts = np.searchsorted(record, np.arange(len(misnamed) + 1))
    for index in np.flatnonzero(misnamed >= c.LEAST_ALTERNATIVE).tolist():
        own = slice(starts[index], starts[index + 1])
        chances = dict(zip([names[s] for s in batch.suspects.species[own]], blame[own].tolist(), strict=True))
        key = int(again[index])
        if repeated[index] and (name := tallies.kinship.by_key.get(key) or batch.lists.by_key.get(key)):
            chances[name] = chances.get(name, 0) + float(repeated[index])
        # Where no species stands out, naming the first of many would mislead.
        least = max(0.1 * misnamed[index], c.LEAST_ALTERNATIVE)
        top = sorted(chances.items(), key=lambda item: -item[1])[:3]
        instead[index] = {name: chance for name, chance in top if chance >= least}
    return instead


def _few(rows: Ints) -> list[Ints]:
    return [rows[start : start + c.LISTS_AT_ONCE] for start in range(0, max(len(rows), 1), c.LISTS_AT_ONCE)]
