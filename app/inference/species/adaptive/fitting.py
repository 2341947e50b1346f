"""Fitting the default method by EM, in which each record without a verdict may be real or false."""

from collections import Counter
from dataclasses import replace

import numpy as np
from scipy.special import logit, softmax

from app.inference.common import Floats, Ints, Progress, Verdict
from app.inference.species.accumulation import NO_GROUPS, fit_skill_groups
from app.inference.species.adaptive.counts import Counts
from app.inference.species.adaptive.habitat import Habitat, by_fold
from app.inference.species.adaptive.method import Adaptive, chance_false, record_evidence
from app.inference.species.adaptive.mistakes import CARELESSNESS, Mistakes, Named
from app.inference.species.adaptive.sheet import Cells, Sheet, Sources
from app.inference.species.adaptive.visits import FEATURES, UNTRAINED
from app.inference.species.confusion import Confusion, Surveys, find_confusions
from app.inference.species.data import DAYS, Checklists
from app.inference.species.judging import CURVE
from app.inference.species.logistic import fit_logistic
from app.inference.species.sites import group_sites, sample_sites

MOST_SPECIES = 800  # rarer ones are judged like a species never seen
MOST_CELLS = 5_000_000  # lists × species. The emergent filter and the profiles use every list.
MOST_LISTS = 20_000
MOST_FOR_MSOD = 5_000  # lists; with 20,000 of 300 species it takes longer than all the rest
MOST_SILENCES = 100_000
FEWEST_COMPLETE = 20
LEVELS = 3  # skill matters here even where it falls into no clear groups
HABITAT_ROUNDS, SIGHTING_ROUNDS, MISTAKE_ROUNDS = 3, 3, 4
CALIBRATION_PENALTY = np.array([2.0, 10, 10, 10, 10, 2, 3, 10])


def fit_adaptive(
    lists: Checklists, profiles: Floats, progress: Progress, confusions: list[Confusion]
) -> Adaptive:
    """`lists.names` has the commonest species first and vague entries last."""
    size = min(int((~lists.vague).sum()), MOST_SPECIES)
    lists = sample_sites(lists, min(MOST_LISTS, MOST_CELLS // size))
    records = np.flatnonzero(lists.species < size)
    row, species = lists.checklist[records], lists.species[records]
    reported = np.zeros((len(lists), size), bool)
    reported[row, species] = True
    complete = lists.complete.sum()
    habitat = Habitat.prepare(lists, reported * 1.0, bool(complete < max(FEWEST_COMPLETE, len(lists) / 20)))
    sheet = Sheet.of(habitat, lists, np.arange(len(lists.names)))
    searched = lists.searched(*np.indices(reported.shape)) | habitat.shares_only
    silences = np.argwhere(searched & ~reported)
    kept = np.random.default_rng(0).permutation(len(silences))[:MOST_SILENCES]

    confused = np.zeros((size, size))
    for pair in confusions:
        confused[pair.present, pair.reported] = pair.credible_strength
    stands = records[~lists.wrong[records]]
    timed = int((profiles[:, CURVE.start] >= 1).sum())
    levels = fit_skill_groups(profiles[:, CURVE], LEVELS)[0] if timed >= 2 * LEVELS else NO_GROUPS
    membership = levels.membership(profiles[:, CURVE])
    model = Adaptive(
        levels,
        habitat,
        UNTRAINED,
        Mistakes.prepare(lists.names[:size], confused, membership.shape[1]),
        Counts.fit(lists.count[stands], lists.species[stands], sheet.fold[lists.checklist[stands]], size),
        np.zeros(len(CALIBRATION_PENALTY)),
    )
    state = _State(model, sheet, records, membership)
    for done in range(HABITAT_ROUNDS):
        progress(done / HABITAT_ROUNDS, "learning habitats and mistakes")
        truth = np.zeros(reported.shape)
        truth[row, species] = 1 - state.false
        habitat = habitat.fit(sheet.setting, sheet.fold, reported, truth, searched)
        state.model = replace(state.model, habitat=habitat)
        sources = sheet.sources(habitat, np.arange(len(lists)))
        cells, silent = sheet.cells(habitat, row, species), sheet.cells(habitat, *silences[kept].T)
        for _ in range(SIGHTING_ROUNDS):
            sighting = state.fit_sightings(sources, cells, silent, len(silences) / max(len(kept), 1))
            for _ in range(MISTAKE_ROUNDS):
                state.fit_mistakes(sources, cells, sighting)
    # Rounded, most pairs are alike, and the saved model is a tenth of the size.
    mistakes = state.model.mistakes
    return replace(state.model, mistakes=replace(mistakes, habit=np.exp(np.log(mistakes.habit).round(1))))


def calibrate(model: Adaptive, lists: Checklists, profiles: Floats) -> Adaptive:
    """Correct the scores by the verdicts, each predicted without itself.

    Reviewers see mostly flagged records. A flag depends on the score, and this fit conditions on it, so
    the selection does not bias it.
    """
    rows = np.unique(lists.checklist[lists.verdict != Verdict.NONE])[-MOST_LISTS:]
    if not len(rows):
        return model
    parts = model.read(lists, np.arange(len(lists.names))).judge_rows(rows, profiles)
    verdict = lists.verdict[lists.records_of(rows)]
    reviewed = verdict != Verdict.NONE
    offset = logit(np.concatenate([judged.error_probability for judged, _ in parts]))[reviewed]
    features = np.concatenate([features for _, features in parts])[reviewed]
    outcome = (verdict[reviewed] != Verdict.CORRECT) * 1.0
    return replace(model, calibration=fit_logistic(features, outcome, CALIBRATION_PENALTY, offset=offset))


def learn_confusions(lists: Checklists, progress: Progress) -> list[Confusion]:
    """MSOD on the complete lists as submitted, with reviewers' corrections as evidence."""
    size = min(int((~lists.vague).sum()), MOST_SPECIES)
    corrections = Counter(zip(*_corrections(lists, size)[1:].tolist(), strict=True))
    lists = sample_sites(lists[np.flatnonzero(lists.complete)], MOST_FOR_MSOD)
    reported = np.zeros((len(lists), len(lists.names)), bool)
    reported[lists.checklist, lists.species] = True
    site = group_sites(lists, split_named=True)
    first = np.unique(site, return_index=True)[1]
    angle = np.where(lists.day >= 0, 2 * np.pi * lists.day / DAYS, np.nan)
    of_sites = _filled([lists.latitude, lists.longitude, *list(lists.covariates.values())[:8]])[first]
    of_visits = _filled([np.log1p(lists.minutes), np.sin(angle), np.cos(angle)])
    searched = lists.searched(*np.indices((len(lists), size)))
    surveys = Surveys(
        site, reported[:, :size], of_sites, of_visits, names=lists.names[:size], searched=searched
    )
    return [pair for pair in find_confusions(surveys, corrections, progress) if pair.selected]


class _State:
    """The model so far, and what it believes of the records and observers."""

    def __init__(self, model: Adaptive, sheet: Sheet, records: Ints, membership: Floats) -> None:
        self.model, self.sheet, self.records, self.membership = model, sheet, records, membership
        lists = self.lists = sheet.lists
        self.false = lists.wrong[records] * 1.0
        self.carelessness = np.full(len(membership), model.mistakes.usual_carelessness)
        pairs = np.zeros(model.mistakes.habit.shape)
        corrected, present, reported = _corrections(lists, len(model.mistakes.names))
        rows = lists.checklist[corrected]
        np.add.at(pairs, (sheet.fold[rows], present, reported), 1)
        self.unnamed = ~np.isin(records, corrected)
        rejected, struck = np.zeros(pairs.shape[:2]), records[self.unnamed & lists.wrong[records]]
        np.add.at(rejected, (sheet.fold[lists.checklist[struck]], lists.species[struck]), 1)
        self.named = Named(pairs, int((lists.find(rows, present) >= 0).sum()), rejected)

    def fit_sightings(self, sources: Sources, cells: Cells, silent: Cells, weight: float) -> Floats:
        """Refit how habitat and other visits combine. Returns each record's logit of a real sighting."""
        rates = self._rates(sources)
        features = []
        for each in (cells, silent):
            carelessness = self.carelessness[self.lists.observer[each.reviewed.row]]
            false = rates[each.row, each.name, None] * carelessness
            features.append(each.reviewed.features(each.own, each.others, false))
        design, silences = np.concatenate(features), len(silent.row)
        change = fit_logistic(
            design,
            np.append(1 - self.false, np.zeros(silences)),
            np.full(FEATURES, 3.0),
            np.append(self.sheet.setting.whole[cells.row], np.full(silences, weight)),
            design @ UNTRAINED,
            self.model.sighting - UNTRAINED,
        )
        self.model = replace(self.model, sighting=UNTRAINED + change)
        return features[0] @ self.model.sighting

    def fit_mistakes(self, sources: Sources, cells: Cells, sighting: Floats) -> None:
        lists, records, model = self.lists, self.records, self.model
        rates, observer = self._rates(sources), lists.observer[cells.row]
        rate = rates[cells.row, cells.name]
        odds = rate * np.exp(-sighting.clip(-20, 20))

        evidence = np.zeros((len(self.membership), len(CARELESSNESS)))
        np.add.at(evidence, observer, record_evidence(lists, records, odds))
        np.add.at(evidence, lists.observer, -np.outer((rates * sources.open).sum(axis=1), CARELESSNESS))
        belief = softmax(model.mistakes.log_prior(self.membership) + evidence, axis=1)
        self.carelessness = belief @ CARELESSNESS
        unreviewed = lists.verdict[records] == Verdict.NONE
        self.false = np.where(unreviewed, chance_false(belief[observer], odds), lists.wrong[records])

        blame = np.zeros(rates.shape)
        blame[cells.row, cells.name] = self.unnamed * self.false / (rate + 1e-300)
        exposure = sources.open * self.carelessness[lists.observer, None]
        active = np.unique(lists.observer)
        mistakes = model.mistakes.update(sources, self.sheet.fold, blame, exposure, self.named)
        mistakes = mistakes.with_observers(evidence[active], self.membership[active])
        self.model = replace(model, mistakes=mistakes)

    def _rates(self, sources: Sources) -> Floats:
        mistakes = self.model.mistakes
        return by_fold(sources.listed + mistakes.unlisted * sources.unlisted, mistakes.rates, self.sheet.fold)


def _corrections(lists: Checklists, size: int) -> Ints:
    """Three rows: the record, the species that was present, and the one reported."""
    modelled = (lists.true_species >= 0) & (lists.true_species < size) & (lists.species < size)
    records = np.flatnonzero(lists.wrong & modelled)
    return np.array([records, lists.true_species[records], lists.species[records]])


def _filled(columns: list[Floats]) -> Floats:
    """Those that vary, with the mean in their gaps."""
    table = np.ma.masked_invalid(np.column_stack(columns))
    return np.asarray((table - table.mean(axis=0)).filled(0))[
        :, np.ma.filled(table.std(axis=0) > 1e-9, False)
    ]
