"""Learns which pairs are confused: narrows the candidates, then weighs each connected group of them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import combinations

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.special import expit

from app.inference.common import Progress, no_progress
from app.inference.species.confusion.beliefs import Inference
from app.inference.species.confusion.data import Confusion, Pair, Surveys
from app.inference.species.confusion.fitting import Group
from app.inference.species.confusion.habitat import Habitat
from app.inference.species.confusion.screening import candidates
from app.inference.species.confusion.terms import Coefficients
from app.inference.species.confusion.weighing import weigh

MIN_REPORTS = 5  # and as many visits without one
MAX_PARTNERS = 5  # a species' table doubles with each species that it is paired with
MAX_GROUP = 8  # species that are fitted together: time grows faster than their number
MAX_SPECIES = 400  # the commonest are searched
MAX_VISITS = 20_000
MAX_WORK = 100 * MAX_VISITS  # candidate pairs × visits
# At 1, each species is expected to be mistaken for one other. Real surveys are never quite as the model has
# them, and the more pairs are tried, the more of that is taken for confusion.
CAUTION = 1.5
PROMISING = -1.0  # the log-odds of a pair alone that earn it a place in a group
TOLERANCE = 0.15


def find_confusions(
    surveys: Surveys, corrections: Mapping[Pair, int] | None = None, progress: Progress = no_progress
) -> list[Confusion]:
    """Every pair that was worth weighing, the most probable first.

    `corrections` counts, for (present, reported), how often reviewers found that it had happened.
    """
    structure = Structure(surveys, corrections or {}, Inference.AUTO)
    structure.search(surveys, progress)
    return structure.confusions()


def informative(surveys: Surveys) -> list[int]:
    """The species whose reports vary enough to show a confusion."""
    reports = surveys.reported.sum(axis=0)
    return np.flatnonzero(np.minimum(reports, len(surveys.site) - reports) >= MIN_REPORTS).tolist()


class Structure:
    def __init__(self, surveys: Surveys, corrections: Mapping[Pair, int], inference: Inference) -> None:
        inference.solver(surveys.n_species)
        self.surveys = surveys
        self.corrections = {pair: n for pair, n in corrections.items() if n > 0 and pair[0] != pair[1]}
        self.corrected: Counter[int] = Counter()
        for (_, reported), count in self.corrections.items():
            self.corrected[reported] += count
        self.inference = inference
        self.log_odds = {pair: self.prior_log_odds(pair) for pair in self.corrections}
        self.strength: dict[Pair, float] = {}
        self.kept: Coefficients = {}

    def confusions(self) -> list[Confusion]:
        found = []
        for pair in sorted(self.log_odds, key=lambda pair: (-self.log_odds[pair], pair)):
            # Corrections are confusions that certainly happened, so they set a floor, low if visits are few.
            count = self.corrections.get(pair, 0)
            chances = int(self.surveys.visits[self.surveys.reports[:, pair[0]] > 0].sum())
            strength = max(self.strength.get(pair, 0.0), count / (chances + count + 10))
            log_odds = self.log_odds[pair]
            found.append(Confusion(*pair, float(strength), float(expit(log_odds)), bool(log_odds > 0)))
        return found

    def search(self, surveys: Surveys, progress: Progress) -> None:
        """In these visits, which may be only some of the survey's."""
        surveys = _sample(surveys)
        reports = surveys.reported.sum(axis=0)
        species = sorted(sorted(informative(surveys), key=lambda one: -reports[one])[:MAX_SPECIES])
        if len(species) < 2 or surveys.visits.max() < 2:  # only repeats tell confusion from habitat
            return
        habitat = Habitat(surveys)

        @cache
        def weigh_together(*pairs: Pair) -> Coefficients:
            partners = defaultdict(list)
            for one, another in pairs:
                partners[one].append(another)
                partners[another].append(one)
            evidence = {one: habitat.evidence(one, partners[one]) for one in sorted(partners)}
            group = Group(evidence, self.inference, TOLERANCE)
            weighed = weigh(group, pairs, self.prior_log_odds)
            self.log_odds |= weighed.log_odds
            self.strength |= weighed.strength
            return weighed.kept

        promising = list(combinations(species, 2))
        if len(species) > MAX_PARTNERS + 1:
            room = min(max(len(species) // 2, 30), MAX_WORK // len(surveys.site))
            corrected = sorted(self.corrections, key=lambda pair: -self.prior_log_odds(pair))[: room // 2]
            pairs = [(min(pair), max(pair)) for pair in corrected if set(pair) <= set(species)]
            pairs += candidates(habitat, species, lambda done, step: progress(0.2 * done, step))
            pairs = list(dict.fromkeys(pairs))[:room]
            for done, pair in enumerate(pairs):
                progress(0.2 + 0.6 * done / len(pairs), "Weighing pairs of species")
                weigh_together(pair)
            best = {pair: max(self.log_odds[pair], self.log_odds[pair[::-1]]) for pair in pairs}
            promising = _few_partners(p for p in sorted(best, key=lambda p: -best[p]) if best[p] > PROMISING)
        groups = connected(promising)
        for done, pairs in enumerate(groups):
            progress(0.8 + 0.2 * done / len(groups), "Weighing groups of species")
            self.kept |= weigh_together(*pairs)

    def prior_log_odds(self, pair: Pair) -> float:
        """From the number of species and the reviewers' corrections alone."""
        log_odds = -CAUTION * np.log(self.surveys.n_species)
        count = self.corrections.get(pair, 0)
        # A slip may name any species, also one that is not on a short list.
        by_chance = self.corrected[pair[1]] / max(self.surveys.n_species, 50)
        if count > by_chance:
            log_odds += count * np.log(count / by_chance) - count + by_chance
        return float(log_odds)


def _sample(surveys: Surveys) -> Surveys:
    """At most MAX_VISITS, as whole sites. A site with very many visits keeps a few, so that there is room."""
    rng = np.random.default_rng(0)
    rank = rng.permutation(surveys.n_sites)[surveys.site]
    order = np.lexsort((rng.random(len(rank)), rank))
    if len(order) > MAX_VISITS:
        nth_visit = np.arange(len(order)) - np.searchsorted(rank[order], rank[order])
        order = order[nth_visit < max(10, MAX_VISITS // surveys.n_sites)][:MAX_VISITS]
    return surveys.of_visits(np.isin(np.arange(len(rank)), order))


def connected(pairs: Sequence[Pair]) -> list[list[Pair]]:
    """The pairs in groups that share no species."""
    sets = DisjointSet(species for pair in pairs for species in pair)
    for pair in pairs:
        sets.merge(*pair)
    groups: dict[int, list[Pair]] = {}
    for pair in pairs:
        groups.setdefault(sets[pair[0]], []).append(pair)
    return list(groups.values())


def _few_partners(pairs: Iterable[Pair]) -> list[Pair]:
    """Keeps pairs in turn while both species have room for another partner, and their group for them."""
    kept: list[Pair] = []
    partners: Counter[int] = Counter()
    groups = DisjointSet()
    for pair in pairs:
        for species in pair:
            groups.add(species)
        small = len(groups.subset(pair[0]) | groups.subset(pair[1])) <= MAX_GROUP
        if small and all(partners[species] < MAX_PARTNERS for species in pair):
            kept.append(pair)
            partners.update(pair)
            groups.merge(*pair)
    return kept
