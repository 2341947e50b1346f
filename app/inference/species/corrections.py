"""An observer's own mistakes, as reviewers or they found them. They are in the profile, and count at once."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from app.inference.common import Floats, Ints, Verdict
from app.inference.species.data import Checklists, key_of
from app.inference.species.judging import LISTS, OWN_PAIRS, PAIRS, Judged

UNNAMED = -1  # in place of the `key_of` a name, where a record was rejected
PRIOR_LISTS = 10  # without the mistake: one correction may be a slip, and no habit
REVIEWED = 1 / 2  # the share of an observer's mistakes that reviewers are taken to have found
UNKNOWN_ODDS = 0.25  # of a real sighting, before any training


class Repeats(NamedTuple):
    """A row a record."""

    rate: Floats  # at which its observer reports this species falsely on a list
    present: Ints  # the `key_of` the name that it most often was


class SecondLook(NamedTuple):
    """An observer's own correction or, with the same name twice, their confirmation."""

    observer: int
    present: str
    reported: str
    worth: float  # in verdicts


def tabulate(lists: Checklists, rows: Ints, observers: int, looks: Iterable[SecondLook] = ()) -> Floats:
    """The PAIRS columns of the profiles: each one's most frequent mistakes on these lists."""
    records = lists.records_of(rows)
    records = records[lists.verdict[records] != Verdict.NONE]
    found = zip(
        lists.observer[lists.checklist[records]].tolist(),
        *(keys.tolist() for keys in _keys(lists, records)),
        lists.wrong[records].tolist(),
        strict=True,
    )
    wrong: dict[tuple[int, int, int], float] = defaultdict(float)
    right: dict[tuple[int, int], float] = defaultdict(float)
    for look in looks:
        is_same = look.present == look.reported
        wrong[look.observer, key_of(look.present), key_of(look.reported)] += look.worth * (not is_same)
        right[look.observer, key_of(look.reported)] += look.worth * is_same
    for observer, present, reported, was_wrong in found:
        wrong[observer, present, reported] += was_wrong
        right[observer, reported] += not was_wrong
    table, filled = np.zeros((observers, OWN_PAIRS, 4)), np.zeros(observers, int)
    for (observer, present, reported), times in sorted(wrong.items(), key=lambda item: (-item[1], item[0])):
        if times and filled[observer] < OWN_PAIRS:
            table[observer, filled[observer]] = present, reported, times, right[observer, reported]
            filled[observer] += 1
    return table.reshape(observers, 4 * OWN_PAIRS)


def repeats(lists: Checklists, records: Ints, profiles: Floats) -> Repeats:
    """Each record's own verdict is left out."""
    observer = lists.observer[lists.checklist[records]]
    if not profiles[:, PAIRS].any():
        return Repeats(np.zeros(len(records)), np.full(len(records), UNNAMED))
    present, reported, times, right = profiles[observer, PAIRS].reshape(-1, OWN_PAIRS, 4).transpose(2, 0, 1)
    own_present, own_reported = (keys[:, None] for keys in _keys(lists, records))
    was_wrong = lists.wrong[records]
    times = np.maximum(times - was_wrong[:, None] * (present == own_present), 0) * (reported == own_reported)
    was_right = (lists.verdict[records] != Verdict.NONE) & ~was_wrong
    wrong, right = times.sum(axis=1), np.maximum((right * (times > 0)).max(axis=1) - was_right, 0)
    rate = (
        wrong
        / np.maximum(wrong + right, 1)
        * wrong
        / (wrong + PRIOR_LISTS + REVIEWED * profiles[observer, LISTS])
    )
    commonest = present[np.arange(len(records)), times.argmax(axis=1)]
    return Repeats(rate, np.where(wrong > 0, commonest, UNNAMED).astype(np.int64))


def names_others(profiles: Floats, known: Mapping[int, str]) -> bool:
    """Whether a reviewer named a species that is not known. To suggest it, `lists.names` must have it."""
    return bool(set(profiles[:, PAIRS][:, ::4].ravel().tolist()) - {0, UNNAMED} - known.keys())


def before_training(judged: Judged, lists: Checklists, profiles: Floats, by_key: Mapping[int, str]) -> Judged:
    """With no model of what is seen where, an observer's own mistakes are all that there is to go on."""
    rate, present = repeats(lists, np.arange(len(judged.error_probability)), profiles)
    repeated = rate / (rate + UNKNOWN_ODDS)
    instead = judged.instead.copy()
    for record in np.flatnonzero(repeated).tolist():
        if name := by_key.get(present[record]) or lists.by_key.get(present[record]):
            instead[record] = {name: float(repeated[record])}
    error = np.maximum(judged.error_probability, repeated)
    return replace(judged, error_probability=error, repeated=repeated, instead=instead)


def confirmed(judged: Judged, trust: Floats) -> Judged:
    """`trust` is by how much its observer's confirmation lowers each record's odds of being wrong."""
    scale = (1 - trust) / (1 - trust * judged.error_probability)
    instead = judged.instead.copy()
    for record in np.flatnonzero(trust).tolist():
        instead[record] = {
            name: chance * scale[record].item() for name, chance in (instead[record] or {}).items()
        }
    lowered = {name: getattr(judged, name) * scale for name in ("error_probability", "repeated", "too_high")}
    return replace(judged, instead=instead, **lowered)


def _keys(lists: Checklists, records: Ints) -> tuple[Ints, Ints]:
    """Of the names that were present and reported. Unlike a species' number, a key needs no training."""
    keys = np.array([*lists.name_keys, UNNAMED])
    return keys[lists.true_species[records]], keys[lists.species[records]]
