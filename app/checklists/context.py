"""Scoring checklists with what else is known: their observers' records, and other visits to their sites."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import itemgetter

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from app.checklists import arrays, places
from app.checklists.tables import checklists
from app.database import Row, among, fetch_among, update_many
from app.inference.common import Floats
from app.inference.species.judging import LISTS
from app.inference.species.model import ChecklistModel, Scores
from app.observations.tables import KEY_BITS, observations
from app.observers import profiles as observer_profiles
from app.observers.tables import observers
from app.prepared import Prepared
from app.programs.service import Program
from app.training import versions

LATEST_LISTS = 200  # an observer's profile rests on these, and on every list of theirs with a verdict
SETTLED_BELOW = 0.002  # one more visit cannot make a record this safe worth a review

_c = observations.c
_BY_KEY = Prepared(places.STORED.where(among(checklists.c.key)))
_BY_OBSERVER = places.STORED.where(among(checklists.c.observer_key), ~checklists.c.withdrawn)
_REVIEWED = sa.select(_c.checklist_key).where(among(_c.observer_key), _c.verdict.is_not(None)).distinct()
_LISTS_OF = sa.select(_c.key, _c.checklist_key, _c.touched).where(among(_c.key))
_OPEN = sa.select(_c.key).where(
    among(_c.checklist_key),
    _c.verdict.is_(None),
    _c.flag_reason.is_not(None) | (_c.error_probability > SETTLED_BELOW),
)


@dataclass
class Picked:
    """Some of the scored records, as `app.kinds.Scores`."""

    priority: Floats
    said: list[Row]

    @property
    def error_probability(self) -> Floats:
        return np.array([answer["error_probability"] for answer in self.said])

    def answers(self) -> list[Row]:
        return self.said


def tuples_of(records: Sequence[Row]) -> arrays.Records:
    return list(map(itemgetter(*arrays.RECORD), records))


def stored(connection: Connection, keys: Collection[int]) -> list[Row]:
    return fetch_among(connection, _BY_KEY, keys)


def score(
    connection: Connection,
    program: Program,
    lists: Sequence[Row],
    records: arrays.Records,
    people: Sequence[Row] = (),
    *,
    store: bool = False,
    fresh: bool = True,
) -> tuple[Scores, list[int]]:
    """The scores, and the keys of the records in their order. `people` is any observers already at hand.

    With `store`, the lists are new, and their observers' profiles take them in.
    """
    model: ChecklistModel = versions.active(connection, program)
    # Until it is trained, a model makes nothing of other visits.
    others = places.other_visits(connection, program, lists) if model.names else []
    own = {row["observer_key"] for row in lists}
    missing = (own | {row["observer_key"] for row in others}) - {observer["key"] for observer in people}
    people = [*people, *observer_profiles.load(connection, missing)]
    authors = [observer for observer in people if observer["key"] in own]
    observer_profiles.of(connection, program, authors, store=store, fresh=fresh)
    # Another visitor's profile only weighs their reports, so a stale one will do.
    known = observer_profiles.of(connection, program, people, store=store, fresh=False)

    theirs = arrays.records_of(connection, [row["key"] for row in others])
    together, keys = arrays.build([*lists, *others], chain([records], theirs), people)
    scores = model.score(together, known, len(lists))
    if store:
        taken_in = [
            {"key": observer["key"], "profile": profile.astype("<f8").tobytes()}
            for observer, profile in zip(people, scores.profiles, strict=True)
            if observer["key"] in own
        ]
        update_many(connection, observers, taken_in, ["profile"])
    return scores, keys[: len(records)].tolist()


def rescore(connection: Connection, program: Program, keys: Sequence[int]) -> Picked:
    list_keys = {row["checklist_key"] for row in fetch_among(connection, _LISTS_OF, keys)}
    records = list(chain.from_iterable(arrays.records_of(connection, list_keys)))
    if gone := set(keys) - {record[1] for record in records}:
        withdrawn = fetch_among(connection, sa.select(*_c[arrays.RECORD]).where(among(_c.key)), gone)
        records += tuples_of(withdrawn)
    scores, scored = score(connection, program, stored(connection, list_keys), records)
    place = {key: index for index, key in enumerate(scored)}
    picked = [place[key] for key in keys]
    return Picked(scores.priority[picked], scores.answers(picked))


def affected(connection: Connection, program: Program, keys: Sequence[int]) -> set[int]:
    """The open records of other visits to these records' sites, and of their own lists if those changed."""
    rows = fetch_among(connection, _LISTS_OF, keys)
    lists = stored(connection, {row["checklist_key"] for row in rows})
    due = {row["checklist_key"] for row in rows if row["touched"] != row["key"] % (1 << KEY_BITS)}
    for row in lists:
        due |= {other["key"] for other in places.other_visits(connection, program, [row])}
    return open_records(connection, due)


def open_records(connection: Connection, list_keys: Collection[int]) -> set[int]:
    return {row["key"] for row in fetch_among(connection, _OPEN.where(~_c.withdrawn), list_keys)}


def profiles(
    connection: Connection, program: Program, model: ChecklistModel, people: Sequence[Row]
) -> Floats:
    keys = [observer["key"] for observer in people if "new" not in observer]
    reviewed = {row["checklist_key"] for row in fetch_among(connection, _REVIEWED, keys)}
    sent: Counter[int] = Counter()
    lists = []
    for row in sorted(fetch_among(connection, _BY_OBSERVER, keys), key=_newest_first):
        sent[row["observer_key"]] += 1
        if sent[row["observer_key"]] <= LATEST_LISTS or row["key"] in reviewed:
            lists.append(row)
    rows = [*lists, *(places.other_visits(connection, program, lists) if model.names else [])]
    record, _ = arrays.build(rows, arrays.records_of(connection, [row["key"] for row in rows]), people)
    made = model.profiles(record, arrays.labels_of(people), len(lists))
    made[:, LISTS] = [sent[observer["key"]] for observer in people]
    return made


def _newest_first(row: Row) -> tuple[float, int]:
    return -(row["observed_at"] or row["received_at"]), -row["key"]
