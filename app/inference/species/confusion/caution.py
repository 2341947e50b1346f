"""The default search for confusions: MSOD, where the data can tell its pairs from shared habitat.

MSOD takes a species to be absent from a site, or present and found at one rate. On real lists it is scarce
here and plentiful there, and MSOD puts the difference down to mistakes.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from app.inference.common import Bools, Floats, Progress, no_progress
from app.inference.species.confusion.beliefs import Inference
from app.inference.species.confusion.data import Confusion, Pair, Surveys
from app.inference.species.confusion.model import Msod, refit, with_strengths
from app.inference.species.confusion.structure import Structure
from app.inference.species.confusion.terms import Kind
from app.inference.species.confusion.turns import MOST_VISITS, Turns, turns
from app.inference.species.confusion.weighing import UNLIKELY
from app.inference.species.names import genus_comes_first, lineage

TOGETHER = 3.0  # the z-score from which a pair shares more than its sites
UNRELATED = -3.0  # added to the log-odds of a pair that is not of one genus
UNRELATED_TURNS = 6.0  # the z-score at which such a pair is as likely as not. Seasons alone reach 5.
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
    structure.search(
        surveys.first_visits(surveys.site, MOST_VISITS), lambda done, step: progress(0.8 * done, step)
    )
    by_msod = {pair for pair, log_odds in structure.log_odds.items() if log_odds > 0}
    within, (related, _) = turns(surveys), _kinship(surveys)
    has_genera = any(" " in name for name in surveys.names)  # codes say nothing of kinship
    for pair, log_odds in structure.log_odds.items():
        if within.z[pair] > TOGETHER:
            structure.log_odds[pair] = min(log_odds, structure.prior_log_odds(pair))
        elif has_genera and not related[pair] and pair not in structure.corrections:
            structure.log_odds[pair] += UNRELATED
    kept = {
        term: values
        for term, values in structure.kept.items()
        if term.kind is not Kind.CROSS or structure.log_odds[term.pair] > UNLIKELY
    }
    leaks = np.minimum(MOST_LEAK, LEAK_SHARE * (surveys.reported.sum(axis=0) + 1) / (len(surveys.site) + 1))
    fits = refit(surveys, kept, inference, lambda done, step: progress(0.8 + 0.2 * done, step), leaks)
    _add_turns(structure, within)
    confusions = [
        replace(pair, unclear=not pair.selected and (pair.present, pair.reported) in by_msod)
        for pair in with_strengths(structure.confusions(), fits)
    ]
    return Cautious(confusions, fits, surveys, inference)


def plain_confusions(surveys: Surveys, corrections: Mapping[Pair, int]) -> list[Confusion]:
    """The pairs that need no fit to be selected: reviewers keep finding them, or they take turns."""
    structure = Structure(surveys, corrections, Inference.AUTO)
    _add_turns(structure, turns(surveys))
    return [pair for pair in structure.confusions() if pair.selected]


def _add_turns(structure: Structure, within: Turns) -> None:
    """Taking turns has no direction, so the commoner species is taken to be the one present."""
    reports, (related, same) = structure.surveys.reported.sum(axis=0), _kinship(structure.surveys)
    # One pair of relatives is expected to be real. Fitting its strength costs 1.
    prior = np.where(related, -np.log(related.sum() / 2 + 20) - 1, -(UNRELATED_TURNS**2) / 2)
    log_odds = prior + np.minimum(within.z, 0) ** 2 / 2 * ~same  # a species takes turns with its subspecies
    for present, reported in np.argwhere((log_odds > UNLIKELY) & (reports[:, None] > reports)).tolist():
        pair = present, reported
        if structure.log_odds.get(pair[::-1], UNLIKELY) > 0 or pair[::-1] in structure.corrections:
            pair = reported, present
        if log_odds[pair] > structure.log_odds.get(pair, -np.inf):
            structure.log_odds[pair], structure.strength[pair] = log_odds[pair], within.strength[pair]


def _kinship(surveys: Surveys) -> tuple[Bools, Bools]:
    """(species, species) each: relatives, and names of one species."""
    first = genus_comes_first(surveys.names)
    lines = [lineage(name, first) for name in surveys.names] or [
        (n, n) for n in map(str, range(surveys.n_species))
    ]
    genus, species = (np.unique(words, return_inverse=True)[1] for words in np.reshape(lines, (-1, 2)).T)
    same = species[:, None] == species
    return (genus[:, None] == genus) & ~same, same
