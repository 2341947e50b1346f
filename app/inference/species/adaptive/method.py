"""A record's odds of being false are its rate of false reports over its chance of a real sighting."""

from dataclasses import dataclass, fields

import numpy as np
from scipy.special import expit, logit, softmax

from app.inference.common import Floats, Ints, Verdict
from app.inference.species.accumulation import SkillGroups
from app.inference.species.adaptive.counts import Counts
from app.inference.species.adaptive.habitat import Habitat, by_fold
from app.inference.species.adaptive.mistakes import CARELESSNESS, Mistakes
from app.inference.species.adaptive.sheet import Cells, Sheet
from app.inference.species.adaptive.visits import Visits
from app.inference.species.data import Checklists
from app.inference.species.frequency import Rates
from app.inference.species.judging import CURVE, EVIDENCE, LABEL, Judged

LISTS_AT_ONCE = 128
LEAST_ALTERNATIVE = 0.02
# A label counts as a short record: a known expert made none of three mistakes, a known novice made two.
_LABELLED = np.array([0 * CARELESSNESS, -3 * CARELESSNESS, 2 * np.log(CARELESSNESS) - CARELESSNESS])


@dataclass(frozen=True)
class Adaptive:
    levels: SkillGroups  # of finding species, which foretells carelessness
    habitat: Habitat
    sighting: Floats  # the coefficients of `Visits.features`
    mistakes: Mistakes
    counts: Counts
    calibration: Floats  # what verdicts add to the logit, by the features in `_judge`

    def read(self, lists: Checklists, column: Ints) -> "AdaptiveReader":
        return AdaptiveReader(self, Sheet.of(self.habitat, lists, column))

    def expertise(self, profiles: Floats) -> Floats:
        """An expert misnames species at less than about two thirds of the program's rate."""
        expert = expit(-4 * np.log(CARELESSNESS / (self.mistakes.usual_carelessness * 2 / 3)))
        return softmax(self.belief(profiles), axis=1) @ expert

    def belief(self, profiles: Floats) -> Floats:
        """(observers, CARELESSNESS), as logs that are not normalized."""
        labelled = _LABELLED[profiles[:, LABEL].astype(int)]
        return (
            self.mistakes.log_prior(self.levels.membership(profiles[:, CURVE]))
            + profiles[:, EVIDENCE]
            + labelled
        )


def record_evidence(lists: Checklists, records: Ints, odds: Floats) -> Floats:
    """(records, CARELESSNESS): each one's log-likelihood, up to a constant."""
    evidence = np.log1p(odds[:, None] * CARELESSNESS)
    evidence[lists.verdict[records] != Verdict.NONE] = 0
    evidence[lists.wrong[records]] = np.log(CARELESSNESS)
    return evidence


def chance_false(belief: Floats, odds: Floats) -> Floats:
    """`belief` is normalized, a row a record, and already holds that the record was made."""
    return (belief * (1 - 1 / (1 + odds[:, None] * CARELESSNESS))).sum(axis=1)


@dataclass(frozen=True)
class _Part:
    """The records of a few lists, before anything is known of their observers."""

    records: Ints
    place: Ints  # each record's list, among the few
    cells: Cells
    source: Floats  # (lists, species)
    rate: Floats  # of false reports of each record's species, at a carelessness of 1
    exposure: Floats  # each list's expected number of false records, likewise


class AdaptiveReader:
    def __init__(self, model: Adaptive, sheet: Sheet) -> None:
        self.model, self.sheet, self.lists = model, sheet, sheet.lists
        self._last: tuple[Ints, _Part, Floats] | None = None

    def evidence(self, rows: Ints) -> Floats:
        evidence = np.empty((len(rows), len(CARELESSNESS)))
        for few in _few(len(rows)):
            part, odds = self._part(rows[few])
            evidence[few] = -np.outer(part.exposure, CARELESSNESS)
            np.add.at(evidence[few], part.place, record_evidence(self.lists, part.records, odds))
        return evidence

    def pairs(self, rows: Ints, profiles: Floats) -> Floats:
        lists, belief = self.lists, softmax(self.model.belief(profiles), axis=1)
        pairs = []
        for few in _few(len(rows)):
            part, odds = self._part(rows[few])
            observer = lists.observer[part.cells.row]
            false = chance_false(belief[observer], odds)
            verdict, named = lists.verdict[part.records], lists.true_species[part.records] >= 0
            false = np.where(verdict == Verdict.NONE, false, lists.wrong[part.records] & ~named)
            reported = self.sheet.column[part.cells.name]
            for index, [(present, chance), *_] in self._instead(part, false * (false > 0.5)).items():
                pairs.append((observer[index], present, reported[index], chance))
        return np.array(pairs).reshape(-1, 4)

    def judge(self, count: int, rates: Rates, profiles: Floats) -> Judged:
        parts = [judged for judged, _ in self.judge_rows(np.arange(count), profiles)]
        if len(parts) == 1:
            return parts[0]
        columns = (np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(Judged)[:-1])
        return Judged(*columns, {k: v for part in parts for k, v in part.instead.items()})  # type: ignore[call-arg, arg-type]

    def judge_rows(self, rows: Ints, profiles: Floats) -> list[tuple[Judged, Floats]]:
        """A few lists at a time, each with the features by which verdicts calibrate it."""
        belief = self.model.belief(profiles)
        return [self._judge(rows[few], belief) for few in _few(len(rows))]

    def _judge(self, rows: Ints, beliefs: Floats) -> tuple[Judged, Floats]:
        lists, model = self.lists, self.model
        part, first_odds = self._part(rows)
        cells, observer = part.cells, lists.observer[part.cells.row]
        # Its own verdict is in the profile: put in its place what the record says without one.
        unreviewed = np.log1p(first_odds[:, None] * CARELESSNESS)
        belief = beliefs[observer] - record_evidence(lists, part.records, first_odds)
        own = softmax(belief + unreviewed, axis=1) @ CARELESSNESS
        visitor = lists.observer[cells.reviewed.row]
        theirs = (softmax(beliefs, axis=1) @ CARELESSNESS)[visitor]
        odds, sighting = self._odds(
            part, cells.reviewed, np.where(visitor == observer[:, None], own[:, None], theirs)
        )
        false = chance_false(softmax(belief + np.log1p(odds[:, None] * CARELESSNESS), axis=1), odds)

        species, fold = self.sheet.column[cells.name], self.sheet.fold[cells.row]
        count = lists.count[part.records]
        too_high = model.counts.too_high(count, species, fold)
        error = logit((1 - (1 - false) * (1 - too_high)).clip(1e-6, 1 - 1e-6))
        seen = (cells.reviewed.reported | cells.reviewed.confirmed).sum(axis=1)
        of_record = [np.ones(len(error)), error / 2, sighting.clip(-8, 4) / 4, np.log(own) / 2, seen > 0]
        of_count = [too_high, count == 1, model.counts.excess(count, species, fold).clip(-3, 3)]
        features = np.column_stack(of_record + of_count)
        probability = expit(error + features @ model.calibration).clip(1e-5, 0.999)
        instead = self._instead(part, probability * false / (false + too_high + 1e-12))
        judged = Judged(
            probability,
            expit(cells.own),
            seen,
            cells.reviewed.missed.sum(axis=1),
            cells.reviewed.confirmed.sum(axis=1) > 0,
            too_high,
            np.exp(model.counts.mean[fold, species]),
            {int(part.records[index]): species for index, species in instead.items()},
        )
        return judged, features

    def _part(self, rows: Ints) -> tuple[_Part, Floats]:
        """With odds that read no verdict and no profile, so that a list's evidence stays the same."""
        if self._last and np.array_equal(self._last[0], rows):
            return self._last[1:]
        lists, sheet, mistakes = self.lists, self.sheet, self.model.mistakes
        records = lists.records_of(rows)
        place = np.repeat(np.arange(len(rows)), lists.starts[rows + 1] - lists.starts[rows])
        cells = sheet.cells(self.model.habitat, lists.checklist[records], lists.species[records])
        sources = sheet.sources(self.model.habitat, rows)
        source = sources.listed + mistakes.unlisted * sources.unlisted
        rates = by_fold(source, mistakes.rates, sheet.fold[rows])
        species = sheet.column[cells.name]
        rate = rates[place, species]
        if len(new := np.flatnonzero(species < 0)):
            rate[new] = (source[place[new]] * self._rates_into(cells, new)).sum(axis=1)
        rate[lists.vague[cells.name]] = 0
        part = _Part(records, place, cells, source, rate, (rates * sources.open).sum(axis=1))
        self._last = rows, part, self._odds(part, cells.submitted, mistakes.usual_carelessness)[0]
        return self._last[1:]

    def _odds(self, part: _Part, visits: Visits, carelessness: Floats | float) -> tuple[Floats, Floats]:
        """That each record is false, at a carelessness of 1; and its logit of a real sighting."""
        cells = part.cells
        sighting = (
            visits.features(cells.own, cells.others, part.rate[:, None] * carelessness) @ self.model.sighting
        )
        return part.rate * np.exp(-sighting.clip(-20, 20)), sighting

    def _instead(self, part: _Part, false: Floats) -> dict[int, list[tuple[int, float]]]:
        """For the records that may be false, up to three species that they may have been."""
        doubted = np.flatnonzero(false >= LEAST_ALTERNATIVE)
        blame = part.source[part.place[doubted]] * self._rates_into(part.cells, doubted)
        blame *= (false[doubted] / (blame.sum(axis=1) + 1e-300))[:, None]
        # Where no species stands out, naming the first of many would mislead.
        least = np.maximum(0.1 * false[doubted], LEAST_ALTERNATIVE)
        found = (
            (index, [(int(species), float(shares[species])) for species in top if shares[species] >= bar])
            for index, shares, top, bar in zip(doubted, blame, np.argsort(-blame)[:, :3], least, strict=True)
        )
        return {int(index): species for index, species in found if species}

    def _rates_into(self, cells: Cells, index: Ints) -> Floats:
        """(index, present)."""
        name, mistakes = cells.name[index], self.model.mistakes
        species = self.sheet.column[name]
        rates = mistakes.rates[self.sheet.fold[cells.row[index]], :, species]
        if (new := species < 0).any():
            rates[new] = mistakes.rates_of_new([self.lists.names[each] for each in name[new]])
        return rates


def _few(size: int) -> list[slice]:
    return [slice(start, start + LISTS_AT_ONCE) for start in range(0, max(size, 1), LISTS_AT_ONCE)]
