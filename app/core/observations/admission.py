"""What the ways in of both kinds share: whether an id may be used, and what its repeat means."""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import zip_longest
from typing import TypeVar

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.problems import Conflict, Refusal
from app.core.access.apps import App, reaches
from app.core.kind.protocol import kind_of
from app.core.kind.submissions import History, Outcome
from app.core.observers import erased
from app.storage.database import insert_many
from app.storage.tables.checklists import ListRow
from app.storage.tables.imports import repeats
from app.storage.tables.observations import Observation
from app.storage.tables.programs import Program

Held = TypeVar("Held", Observation, ListRow)


def admit(
    connection: Connection,
    program: Program,
    ids: Sequence[str | None],
    taken: Mapping[str, Held],
    senders: Sequence[App | None],
    history: History | None,
    dry_run: bool,
    accept: Callable[[int, Held | None, App | None], Outcome],
) -> list[Outcome]:
    """Pass each submission's place, what its id holds, and its app to `accept`, which may refuse it too."""
    table = kind_of(program).SENT
    barred = set() if history else erased.barred(connection, program, table, filter(None, ids))
    outcomes, repeated = [], []
    for place, (id, app) in enumerate(zip_longest(ids, senders)):
        held = taken.get(id) if id else None
        try:
            if held and not reaches(app, held):
                raise Conflict(f"id: {id!r} is taken by another sender", field="id")
            if id in barred:
                raise erased.refusal()
            outcomes.append(accept(place, held, app))
        except Refusal as refusal:
            outcomes.append(Outcome("refused", refusal=refusal))
        else:
            repeated += [(held.key, held.import_id)] if held and not dry_run else []
    note_repeats(connection, table, repeated, history.import_id if history else None)
    return outcomes


def note_repeats(
    connection: Connection, table: sa.Table, rows: Collection[tuple[int, int | None]], import_id: int | None
) -> None:
    """These rows, each a key and the import that stored it, have come again from an import or a call."""
    again = {"table_name": table.name, "import_id": import_id}
    insert_many(connection, repeats, [again | {"key": key} for key, first in rows if first != import_id])
