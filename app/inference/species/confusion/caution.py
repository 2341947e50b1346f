"""The default search for confusions: MSOD, where the data can tell its pairs from shared habitat.

MSOD takes a species to be absent from a site, or present and found at one rate. On real lists it is scarce
here and plentiful there, and MSOD puts the difference down to mistakes.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from app.inference.common import Bools, Floats, Progress, no_progress
from app.inference.species.confusion.beliefs import Inference
from app.inference.species.confusion.community import patchiness, ties
from app.inference.species.confusion.data import Confusion, Pair, Surveys
from app.inference.species.confusion.model import Msod, refit, with_strengths
from app.inference.species.confusion.structure import MAX_SPECIES, Structure
from app.inference.species.confusion.terms import Kind
from app.inference.species.confusion.turns import MOST_VISITS, Turns, turns
from app.inference.species.confusion.weighing import UNLIKELY
from app.inference.species.names import genus_comes_first, lineage

TOGETHER = 3.0  # the z-score from which a pair shares more than its sites
UNRELATED = -3.0  # added to the log-odds of a pair that is not of one genus
UNRELATED_TURNS = 6.0  # the z-score at which such a pair is as likely as not. Seasons alone reach 5.
RELATIVES_TURNS = 0.5  # at most, the z-score of the usual pair of relatives: they share more than their sites
EVEN = 0.05  # the patchiness that MSOD bears
# Ties. On real lists, relatives reach the first and no pair the second. The last is a unit of log-odds.
NOTABLE, OUTSTANDING, TIE_STEP = 0.1, 0.2, 0.02
MOST_LEAK, LEAK_SHARE = 0.01, 0.03  # of visits, and of a species' reports


@dataclass(frozen=True)
class Cautious(Msod):
    def occupancy(self, surveys: Surveys) -> Floats:
        """Two reports at a site are a presence, unless a selected pair may have caused them."""
        sure = surveys.reports >= 2
        for pair in self.confusions:
            sure[:, pair.reported] &= not pair.selected
        return np.where(sure, 1.0, super().occupancy(surveys))


def fit_cautious(
    surveys: Surveys,
    corrections: Mapping[Pair, int] | None = None,
    inference: Inference = Inference.AUTO,
    progress: Progress = no_progress,
) -> Cautious:
    structure = Structure(surveys, corrections or {}, inference)
    early = surveys.first_visits(surveys.site, MOST_VISITS)
    structure.search(early, lambda done, step: progress(0.8 * done, step))
    within = turns(surveys)
    suspect = _weigh_again(structure, early, within)
    kept = {
        term: values
        for term, values in structure.kept.items()
        if term.kind is not Kind.CROSS or structure.log_odds[term.pair] > UNLIKELY
    }
    leaks = np.minimum(MOST_LEAK, LEAK_SHARE * (surveys.reported.sum(axis=0) + 1) / (len(surveys.site) + 1))
    fits = refit(surveys, kept, inference, lambda done, step: progress(0.8 + 0.2 * done, step), leaks)
    _add_turns(structure, within)
    confusions = [
        replace(pair, unclear=not pair.selected and (pair.present, pair.reported) in suspect)
        for pair in with_strengths(structure.confusions(), fits)
    ]
    return Cautious(confusions, fits, surveys, inference)


def plain_confusions(surveys: Surveys, corrections: Mapping[Pair, int]) -> list[Confusion]:
    """The pairs that need no fit to be selected: reviewers keep finding them, or they take turns."""
    structure = Structure(surveys, corrections, Inference.AUTO)
    turning = _add_turns(structure, turns(surveys))
    selected = (pair for pair in structure.confusions() if pair.selected)
    return [replace(pair, takes_turns=(pair.present, pair.reported) in turning) for pair in selected]


def _weigh_again(structure: Structure, surveys: Surveys, within: Turns) -> set[Pair]:
    """Corrects MSOD's log-odds. Gives the pairs that it would select, or that are notably tied."""
    by_msod, suspect = dict(structure.log_odds), set()
    (related, same), tie = _kinship(surveys), ties(surveys, MAX_SPECIES)
    has_genera = any(" " in name for name in surveys.names)  # codes say nothing of kinship
    # A wrong model's Bayes factors grow with the data, so each report must pay for the misfit.
    misfit = max(patchiness(surveys) - EVEN, 0) * surveys.reported.sum(axis=0)
    for pair, log_odds in by_msod.items():
        tied = tie[pair] > NOTABLE and not same[pair] and log_odds >= by_msod.get(pair[::-1], -np.inf)
        if tied or log_odds > 0:
            suspect.add(pair)
        floor = min(log_odds, structure.prior_log_odds(pair))
        log_odds = floor if within.z[pair] > TOGETHER else max(log_odds - misfit[pair[1]], floor)
        if has_genera and not related[pair] and pair not in structure.corrections:
            log_odds += UNRELATED
        if tied and related[pair]:
            log_odds = max(log_odds, (tie[pair] - OUTSTANDING) / TIE_STEP)
        structure.log_odds[pair] = log_odds
    return suspect


def _add_turns(structure: Structure, within: Turns) -> set[Pair]:
    """Gives the pairs that this selects. Turns have no direction, so the commoner is taken to be present."""
    reports, (related, same) = structure.surveys.reported.sum(axis=0), _kinship(structure.surveys)
    # One pair of relatives is expected to be real. Fitting its strength costs 1.
    prior = np.where(related, -np.log(related.sum() / 2 + 20) - 1, -(UNRELATED_TURNS**2) / 2)
    of_relatives = within.z[related & (within.z != 0)]
    usual = np.clip(of_relatives.sum() / (len(of_relatives) + 20), 0, RELATIVES_TURNS)
    # A species takes turns with its subspecies, which is no mistake.
    log_odds = prior + np.minimum(within.z - usual * related, 0) ** 2 / 2 * ~same
    turning = set()
    for present, reported in np.argwhere((log_odds > UNLIKELY) & (reports[:, None] > reports)).tolist():
        pair = present, reported
        if structure.log_odds.get(pair[::-1], UNLIKELY) > 0 or pair[::-1] in structure.corrections:
            pair = reported, present
        if log_odds[pair] > min(structure.log_odds.get(pair, -np.inf), 0):
            structure.log_odds[pair] = max(log_odds[pair], structure.log_odds.get(pair, -np.inf))
            structure.strength[pair] = within.strength[pair]
        if log_odds[pair] > 0:
            turning.add(pair)
    return turning


def _kinship(surveys: Surveys) -> tuple[Bools, Bools]:
    """(species, species) each: relatives, and names of one species."""
    first = genus_comes_first(surveys.names)
    lines = [lineage(name, first) for name in surveys.names] or [
        (n, n) for n in map(str, range(surveys.n_species))
    ]
    genus, species = (np.unique(words, return_inverse=True)[1] for words in np.reshape(lines, (-1, 2)).T)
    same = species[:, None] == species
    return (genus[:, None] == genus) & ~same, same
