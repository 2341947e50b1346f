"""From stored checklists to the arrays that models take."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import orjson
import sqlalchemy as sa
from sqlalchemy import Connection

from app.core.observations.flags import is_future
from app.inference.common import VERDICT_CODES, Floats, Ints
from app.inference.species.data import Checklists, key_of
from app.kinds.checklists.schemas import MOST_COVARIATES
from app.kinds.checklists.stored import BRIEF
from app.storage.database import among, fetch_as
from app.storage.prepared import Prepared
from app.storage.tables.checklists import ListRow, checklists
from app.storage.tables.observations import observations
from app.storage.tables.observers import Observer, observers
from app.storage.tables.programs import Program

# A record is a tuple of these. A list's records are many, so they are never made into dicts.
RECORD = ("checklist_key", "key", "species", "value", "verdict", "true_species")
Records = Sequence[Sequence[Any]]

LISTS_AT_ONCE = 2_500
_LABELS = {"expert": 1.0, "novice": -1.0}
_RECORDS = Prepared(
    sa.select(*observations.c[RECORD]).where(among(observations.c.checklist_key), ~observations.c.withdrawn)
)


@dataclass(frozen=True)
class Stored:
    """A whole program, less what was withdrawn."""

    lists: Checklists
    rows: list[ListRow]  # a row of the table for each list
    keys: Ints  # each record's observation
    observers: list[Observer]  # as `lists.observer` numbers them


def of_program(connection: Connection, program: Program) -> Stored:
    query = BRIEF.where(checklists.c.program_id == program.id, ~checklists.c.withdrawn)
    rows = fetch_as(ListRow, connection, query.order_by(checklists.c.key))
    everyone = sa.select(*observers.c["key", "program_id", "id", "characteristics"]).filter_by(
        program_id=program.id
    )
    people = fetch_as(Observer, connection, everyone.order_by(observers.c.key))
    lists, keys = build(rows, records_of(connection, [row.key for row in rows]), people)
    return Stored(lists, rows, keys, people)


def records_of(connection: Connection, list_keys: Collection[int]) -> Iterator[Records]:
    """A part at a time."""
    listed = list(list_keys)
    for start in range(0, len(listed), LISTS_AT_ONCE):
        yield _RECORDS.run(connection, {"among": listed[start : start + LISTS_AT_ONCE]})[1]


def labels_of(people: Sequence[Observer]) -> Floats:
    """An observer whose characteristic `expertise` is `expert` or `novice` is known to be one."""
    return np.array([_LABELS.get(one.characteristics.get("expertise", "").lower(), 0.0) for one in people])


def build(
    rows: Sequence[ListRow], records: Iterable[Records], people: Sequence[Observer]
) -> tuple[Checklists, Ints]:
    """The lists in this order, and their records' keys. Observers who are not in `people` follow its end."""
    place = {row.key: index for index, row in enumerate(rows)}
    names: dict[str | None, int] = defaultdict(count().__next__, {None: -1})
    parts, counts = [np.empty((5, 0), np.int64)], [np.empty(0)]
    for part in filter(None, records):
        list_key, key, species, value, verdict, true_species = zip(*part, strict=True)
        coded = ((place, list_key), (names, species), (VERDICT_CODES, verdict), (names, true_species))
        parts.append(np.array([key, *(list(map(codes.__getitem__, given)) for codes, given in coded)]))
        counts.append(np.array(value, float))
    table = np.concatenate(parts, axis=1)
    order = np.lexsort(table[:2])
    keys, checklist, kinds, verdicts, true_kinds = table[:, order]

    observer = defaultdict(count(len(people)).__next__, {one.key: index for index, one in enumerate(people)})
    site: dict[str | None, int] = defaultdict(count().__next__, {None: -1})
    numbers = [
        (
            None if is_future(row.observed_at, row.received_at) else row.observed_at,
            row.latitude,
            row.longitude,
            row.duration_minutes,
        )
        for row in rows
    ]
    time, latitude, longitude, minutes = np.array(numbers, float).reshape(-1, 4).T
    covariates = [orjson.loads(row.covariates) for row in rows]
    commonest = Counter(name for given in covariates for name in given).most_common(MOST_COVARIATES)
    lists = Checklists.of(
        [name for name in names if name is not None],
        {name: np.array([given.get(name) for given in covariates], float) for name, _ in commonest},
        observer=[observer[row.observer_key] for row in rows],
        key=[key_of(row.id) for row in rows],
        site=[site[row.site] for row in rows],
        time=time,
        latitude=latitude,
        longitude=longitude,
        minutes=minutes,
        complete=[row.complete for row in rows],
        counted=[row.counted for row in rows],
        checklist=checklist,
        species=kinds,
        count=np.concatenate(counts)[order],
        verdict=verdicts,
        true_species=true_kinds,
    )
    return lists, keys
