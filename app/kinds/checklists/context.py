"""Scoring checklists with what else is known: their observers' records, and other visits to their sites."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from operator import attrgetter

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from app.core.kind.protocol import Score
from app.core.models import versions
from app.core.observations import second_looks
from app.core.observers import profiles as observer_profiles
from app.inference.common import SECOND_LOOK, Floats
from app.inference.species.corrections import SecondLook, confirmed, names_others
from app.inference.species.judging import LISTS
from app.inference.species.model import ChecklistModel, Scores
from app.kinds.checklists import arrays, places, stored
from app.storage.database import among, fetch, fetch_as, update_many
from app.storage.tables.checklists import ListRow, checklists
from app.storage.tables.observations import KEY_BITS, LOOKED_AGAIN, Observation, observations
from app.storage.tables.observers import Observer, observers
from app.storage.tables.programs import Program

# A profile rests on so many of the lists that the model was trained on, on all that have come since, and on
# all with a verdict. So a new list only ever adds to it.
LATEST_LISTS = 200

_c = observations.c
_BY_OBSERVER = stored.BRIEF.where(among(checklists.c.observer_key), ~checklists.c.withdrawn)
_REVIEWED = sa.select(_c.checklist_key).where(among(_c.observer_key), _c.verdict.is_not(None)).distinct()
_NAMED = sa.union(
    sa.select(_c.true_species).where(among(_c.observer_key), _c.verdict.is_not(None)),
    sa.select(_c.species).where(among(_c.observer_key), LOOKED_AGAIN),
)
_LISTS_OF = sa.select(_c.checklist_key).where(among(_c.key)).distinct()
_OPEN = sa.select(_c.key).where(among(_c.checklist_key), _c.verdict.is_(None), ~_c.withdrawn)


def tuples_of(records: Sequence[Observation]) -> arrays.Records:
    return list(map(attrgetter(*arrays.RECORD), records))


def score(
    connection: Connection,
    program: Program,
    lists: Sequence[ListRow],
    records: arrays.Records,
    people: Sequence[Observer] = (),
    *,
    store: bool = False,
    fresh: bool = True,
) -> tuple[Scores, list[int]]:
    """The scores, and the keys of the records in their order. `people` is any observers already at hand.

    With `store`, the lists are new, and their observers' profiles take them in.
    """
    model: ChecklistModel = versions.active(connection, program)
    # Until it is trained, a model makes nothing of other visits.
    rows, visits = places.other_visits(connection, program, lists) if model.names else (list(lists), None)
    missing = {row.observer_key for row in lists} - {observer.key for observer in people}
    people = [*people, *observer_profiles.load(connection, missing)]
    known = observer_profiles.of(connection, program, people, store=store, fresh=fresh)

    theirs = arrays.records_of(connection, [row.key for row in rows[len(lists) :]])
    together, keys = arrays.build(rows, chain([records], theirs), people)
    if names_others(known, model.by_key):
        named = fetch(connection, _NAMED, among=[observer.key for observer in people])
        further = {one["true_species"] for one in named} - {None, *together.names}
        together = replace(together, names=[*together.names, *further])
    scores = model.score(together, known, len(lists), visits)
    if store:
        taken_in = [
            {"key": observer.key, "profile": profile.astype("<f8").tobytes()}
            for observer, profile in zip(people, scores.profiles, strict=True)
        ]
        update_many(connection, observers, taken_in, ["profile"])
    return scores, keys[: len(records)].tolist()


def rescore(connection: Connection, program: Program, keys: Sequence[int]) -> list[Score]:
    lists = _lists_of(connection, keys)
    records = list(chain.from_iterable(arrays.records_of(connection, [row.key for row in lists])))
    scores, scored = score(connection, program, lists, records)
    place = {key: index for index, key in enumerate(scored)}
    picked = [place[key] for key in keys]
    # The published rule gives classes, and no odds to lower.
    if program.method == "adaptive" and (looks := second_looks.confirmed(connection, keys)):
        trust = np.array([looks[key].trust if key in looks else 0 for key in scored])
        scores = replace(
            scores, judged=confirmed(scores.judged, np.pad(trust, (0, len(scores.priority) - len(trust))))
        )
    return paired(scores, picked)


def paired(scores: Scores, records: list[int]) -> list[Score]:
    return list(zip(scores.answers(records), scores.priority[records].tolist(), strict=True))


def affected(connection: Connection, program: Program, keys: Sequence[int]) -> set[int]:
    return affected_by_lists(connection, program, _lists_of(connection, keys))


def affected_by_lists(connection: Connection, program: Program, lists: Sequence[ListRow]) -> set[int]:
    """The unreviewed records of these lists, and of the visits to their sites before and after."""
    near = {other.key for row in lists for other in (row, *places.around(connection, program, row))}
    return {one["key"] for one in fetch(connection, _OPEN, among=near)}


def profiles(
    connection: Connection, program: Program, model: ChecklistModel, people: Sequence[Observer]
) -> Floats:
    keys = [observer.key for observer in people if not observer.is_new]
    reviewed = {one["checklist_key"] for one in fetch(connection, _REVIEWED, among=keys)}
    stored_lists = sorted(fetch_as(ListRow, connection, _BY_OBSERVER, among=keys), key=_newest_first)
    trained_on: Counter[int] = Counter()
    lists = []
    for row in stored_lists:
        is_later = row.key % (1 << KEY_BITS) > program.trained_sequence
        trained_on[row.observer_key] += not is_later
        if is_later or trained_on[row.observer_key] <= LATEST_LISTS or row.key in reviewed:
            lists.append(row)
    rows, visits = (
        places.other_visits(connection, program, lists) if model.profiles_read_visits else (lists, None)
    )
    record, _ = arrays.build(rows, arrays.records_of(connection, [row.key for row in rows]), people)
    made = model.profiles(record, arrays.labels_of(people), len(lists), visits, _looks(connection, people))
    sent = Counter(row.observer_key for row in stored_lists)
    made[:, LISTS] = [sent[observer.key] for observer in people]
    return made


def _looks(connection: Connection, people: Sequence[Observer]) -> Iterator[SecondLook]:
    place = {observer.key: index for index, observer in enumerate(people)}
    for look in second_looks.of_observers(connection, place).values():
        whose, name = place[look.observer_key], look.species or ""
        if look.first_species and look.verdict != "rejected":
            yield SecondLook(whose, name, look.first_species, SECOND_LOOK)
        if look.trust and not look.verdict:
            yield SecondLook(whose, name, name, SECOND_LOOK * look.trust)


def _lists_of(connection: Connection, keys: Sequence[int]) -> list[ListRow]:
    return stored.lists(
        connection, [one["checklist_key"] for one in fetch(connection, _LISTS_OF, among=keys)]
    )


def _newest_first(row: ListRow) -> tuple[float, int]:
    return -(row.observed_at or row.received_at), -row.key
