"""Making profiles, whose columns are named in `judging`."""

from collections import defaultdict

import numpy as np

from app.inference.common import Floats, Ints
from app.inference.species.accumulation import curve_sums
from app.inference.species.data import Checklists
from app.inference.species.judging import CURVE, EVIDENCE, LABEL, LISTS, OWN_GUESSES, SPECIES, WIDTH, Reader


def blank_profiles(labels: Floats) -> Floats:
    profiles = np.zeros((len(labels), WIDTH))
    profiles[:, LABEL] = labels
    return profiles


def tally(profiles: Floats, lists: Checklists, rows: Ints) -> Floats:
    """The profiles with the plain counts of these lists added. None depends on a verdict."""
    profiles, size = profiles.copy(), len(profiles)
    records = lists.records_of(rows)
    observer, by = lists.observer[rows], lists.observer[lists.checklist[records]]
    profiles[:, LISTS] += np.bincount(observer, minlength=size)
    # Which species were counted before is not kept, so this is a floor until the profile is next rebuilt.
    distinct = np.unique(by * len(lists.names) + lists.species[records]) // max(len(lists.names), 1)
    profiles[:, SPECIES] = np.maximum(profiles[:, SPECIES], np.bincount(distinct, minlength=size))
    found = np.bincount(lists.checklist[records], ~lists.vague[lists.species[records]], len(lists))[rows]
    profiles[:, CURVE] += curve_sums(observer, np.where(lists.complete, lists.minutes, 0)[rows], found, size)
    return profiles


def with_lists(profiles: Floats, lists: Checklists, rows: Ints, reader: Reader) -> Floats:
    """The profiles once these lists are in them."""
    if not len(rows):
        return profiles
    profiles = tally(profiles, lists, rows)
    np.add.at(profiles[:, EVIDENCE], lists.observer[rows], reader.evidence(rows))
    return profiles


def commonest_guesses(guesses: Floats, observers: int) -> Floats:
    """The GUESSES columns of the profiles."""
    times: dict[tuple[float, ...], float] = defaultdict(float)
    for *pair, probability in guesses.tolist():
        times[tuple(pair)] += probability
    table, filled = np.zeros((observers, OWN_GUESSES, 3)), np.zeros(observers, int)
    for (whose, *pair), total in sorted(times.items(), key=lambda item: -item[1]):
        if filled[observer := int(whose)] < OWN_GUESSES:
            table[observer, filled[observer]] = *pair, total
            filled[observer] += 1
    return table.reshape(observers, 3 * OWN_GUESSES)
