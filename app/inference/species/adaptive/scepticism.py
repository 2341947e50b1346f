"""Which pairs have earned a rate of their own. Left free, such a rate would soak up all shared habitat."""

import numpy as np
from scipy.special import gammainc

from app.inference.common import Bools, Floats, Verdict
from app.inference.species.adaptive import constants as c
from app.inference.species.adaptive.batch import Batch
from app.inference.species.adaptive.mistakes import Earned, Mistakes, Sources, total
from app.inference.species.confusion import Confusion


def blamed(batch: Batch) -> Bools:
    """A row a suspect: a correction clears all but the species that it names."""
    return _named(batch) | ~_corrected(batch)[batch.behind[0]]


def earned(
    batch: Batch,
    logits: Floats,
    sources: Sources,
    routes: Floats,
    carelessness: Floats,
    pairs: list[Confusion],
) -> Earned:
    """From verdicts that the common routes did not foresee, and from the `pairs` that take turns."""
    lists, (record, _) = batch.lists, batch.behind
    size = len(batch.sources)
    rates = Mistakes(routes, np.zeros(batch.sources.shape), np.zeros(size)).rates(batch, sources)
    rate = total(batch, rates)
    odds = rate * carelessness[batch.reported.row] * np.exp(-logits)
    foreseen = odds / (1 + odds) * (lists.verdict != Verdict.NONE)
    by_suspect = (rates[0].sum(axis=0) + rates[1][0][record] / size) * (foreseen / rate)[record]
    most = _unforeseen(batch.by_pair(_named(batch)), batch.by_pair(by_suspect))
    reports = np.bincount(lists.species, minlength=size)
    for pair in (one for one in pairs if one.takes_turns):
        column = batch.sources[pair.reported] == pair.present
        shown = c.TURNS_MARGIN * pair.strength * reports[pair.present]
        most[pair.reported, column] = np.maximum(most[pair.reported, column], shown)
    rejected = np.bincount(lists.species, lists.wrong & ~_corrected(batch), size)
    return Earned(most, _unforeseen(rejected, np.bincount(lists.species, foreseen, size)))


def _unforeseen(found: np.ndarray, expected: np.ndarray) -> Floats:
    """A first verdict counts as far as the program's other unforeseen mistakes tend to come again."""
    found = found * (gammainc(found + 1e-9, expected) < c.BY_CHANCE)  # Poisson's upper tail
    again = (found[found > 1].sum() + 1) / (found.sum() + 2)
    return c.UNREVIEWED * (found - 1 + again**2) * (found > 0)


def _corrected(batch: Batch) -> Bools:
    return batch.lists.corrected(len(batch.sources))


def _named(batch: Batch) -> Bools:
    record = batch.behind[0]
    return _corrected(batch)[record] & (batch.lists.true_species[record] == batch.suspects.species)
