"""Learns which pairs are confused: narrows the candidates, then weighs each connected group of them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.special import expit

from app.inference.common import Progress, no_progress
from app.inference.species.confusion.beliefs import Inference
from app.inference.species.confusion.data import Confusion, Pair, Surveys, standardized
from app.inference.species.confusion.fitting import Group
from app.inference.species.confusion.habitat import Habitat
from app.inference.species.confusion.likelihood import Evidence
from app.inference.species.confusion.terms import Coefficients
from app.inference.species.confusion.weighing import weigh

MIN_REPORTS = 5  # and as many visits without one
MAX_PARTNERS = 5  # a species' table doubles with each species that it is paired with
MIN_ASSOCIATION = 2.0  # a z-score
PROMISING = -4.0  # the log-odds of a pair alone that earn it a place in a group
TOLERANCE = 0.1


def find_confusions(
    surveys: Surveys, corrections: Mapping[Pair, int] | None = None, progress: Progress = no_progress
) -> list[Confusion]:
    """Every pair that was worth weighing, the most probable first.

    `corrections` counts, for (present, reported), how often reviewers found that it had happened.
    """
    return Structure(surveys, corrections or {}, Inference.AUTO, progress).confusions()


def informative(surveys: Surveys) -> list[int]:
    """The species whose reports vary enough to show a confusion."""
    reports = surveys.reported.sum(axis=0)
    return np.flatnonzero(np.minimum(reports, len(surveys.site) - reports) >= MIN_REPORTS).tolist()


class Structure:
    def __init__(
        self, surveys: Surveys, corrections: Mapping[Pair, int], inference: Inference, progress: Progress
    ) -> None:
        inference.solver(surveys.n_species)
        self.surveys = surveys.of_visits(np.ones(len(surveys.site), dtype=bool))
        self.corrections = {pair: n for pair, n in corrections.items() if n > 0 and pair[0] != pair[1]}
        self.corrected: Counter[int] = Counter()
        for (_, reported), count in self.corrections.items():
            self.corrected[reported] += count
        self.inference = inference
        self.log_odds = {pair: self._prior_log_odds(pair) for pair in self.corrections}
        self.strength: dict[Pair, float] = {}
        self.kept: Coefficients = {}
        if len(usable := informative(surveys)) > 1:
            self.habitat = Habitat(self.surveys)
            self.list_length = self.surveys.reported.sum(axis=1)
            self._search(usable, progress)

    def confusions(self) -> list[Confusion]:
        found = []
        for pair in sorted(self.log_odds, key=lambda pair: (-self.log_odds[pair], pair)):
            # Corrections are confusions that certainly happened, so they set a floor.
            count = self.corrections.get(pair, 0)
            chances = self.surveys.visits @ (self.surveys.reports[:, pair[0]] > 0)
            strength = max(self.strength.get(pair, 0.0), count / (chances + count + 1))
            log_odds = self.log_odds[pair]
            found.append(Confusion(*pair, float(strength), float(expit(log_odds)), log_odds > 0))
        return found

    def _search(self, usable: list[int], progress: Progress) -> None:
        promising = list(combinations(usable, 2))
        if len(usable) > MAX_PARTNERS + 1:
            candidates = self._candidates(set(usable))
            for done, pair in enumerate(candidates):
                progress(0.8 * done / len(candidates), "Weighing pairs of species")
                self._weigh([pair])
            best = {pair: max(self.log_odds[pair], self.log_odds[pair[::-1]]) for pair in candidates}
            promising = _few_partners(p for p in sorted(best, key=lambda p: -best[p]) if best[p] > PROMISING)
        groups = connected(promising)
        for done, pairs in enumerate(groups):
            progress(0.8 + 0.2 * done / len(groups), "Weighing groups of species")
            self.kept |= self._weigh(pairs)

    def _prior_log_odds(self, pair: Pair) -> float:
        """Before any correction, a species is expected to be mistaken for about one other."""
        log_odds = -np.log(self.surveys.n_species)
        count = self.corrections.get(pair, 0)
        # A slip may name any species, also one that is not on a short list.
        by_chance = self.corrected[pair[1]] / max(self.surveys.n_species, 50)
        if count > by_chance:
            log_odds += count * np.log(count / by_chance) - count + by_chance
        return float(log_odds)

    def _candidates(self, usable: set[int]) -> list[Pair]:
        scores = self.habitat.associations()
        ranked = sorted((pair for pair in scores if usable.issuperset(pair)), key=lambda pair: -scores[pair])
        associated = [pair for pair in ranked[: max(len(usable), 30)] if scores[pair] > MIN_ASSOCIATION]
        corrected = sorted(self.corrections, key=lambda pair: -self._prior_log_odds(pair))[: len(usable)]
        return list(dict.fromkeys(associated + [(min(p), max(p)) for p in corrected if usable.issuperset(p)]))

    def _weigh(self, pairs: Sequence[Pair]) -> Coefficients:
        members = sorted({species for pair in pairs for species in pair})
        group = Group(self._evidence(members), self.inference, TOLERANCE)
        weighed = weigh(group, pairs, self._prior_log_odds)
        self.log_odds |= weighed.log_odds
        self.strength |= weighed.strength
        return weighed.kept

    def _evidence(self, members: Sequence[int]) -> dict[int, Evidence]:
        surveys, site = self.surveys, self.surveys.site
        # A long list for its site marks a good day or a good observer, which favours every species.
        others = np.log1p(self.list_length - surveys.reported[:, members].sum(axis=1))
        others -= (np.bincount(site, others) / surveys.visits)[site]
        occupancy = np.column_stack([np.ones(surveys.n_sites), standardized(surveys.site_covariates)])
        detection = np.column_stack([np.ones(len(site)), standardized(surveys.visit_covariates), others])
        return {
            species: Evidence(
                site,
                surveys.reported[:, species],
                np.column_stack([occupancy, index]),
                np.column_stack([detection, index[site]]),
            )
            for species, index in zip(members, self.habitat.indexes(members).T, strict=True)
        }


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
    """Keeps pairs in turn while both species have room for another partner."""
    kept: list[Pair] = []
    partners: Counter[int] = Counter()
    for pair in pairs:
        if all(partners[species] < MAX_PARTNERS for species in pair):
            kept.append(pair)
            partners.update(pair)
    return kept
