"""Knowing the rows of erased people when a file brings them again."""

from collections.abc import Sequence

import sqlalchemy as sa
from sqlalchemy import Connection

from app.core.kind.protocol import kind_of
from app.core.observers import erased
from app.exchange.forms import erasure
from app.files.submissions import Submission
from app.storage.database import among, fetch
from app.storage.tables.observers import observers
from app.storage.tables.programs import Program


def leave_out_erased(
    connection: Connection, program: Program, submissions: Sequence[Submission]
) -> list[Submission]:
    """The others. What an erased person had observed by then counts as a duplicate, stored or not."""
    if not erasure.has_any(connection, program):
        return list(submissions)
    table, sent = kind_of(program).SENT, [one.content.id for one in submissions]
    times = erasure.erased_at(connection, program, {one.content.observer for one in submissions})
    back = erased.stored(connection, program, observers, times)
    replaced = erased.replaced(connection, program, table, [*sent, *(one.plain_id for one in submissions)])
    query = sa.select(table.c.id, observers.c.id.label("observer")).join_from(table, observers)
    query = query.where(table.c.program_id == program.id, among(table.c.id), observers.c.erased)
    unnamed = {row["id"]: row["observer"] for row in fetch(connection, query, among=sent)}

    kept = []
    for one in submissions:
        id, observer, when = one.content.id, one.content.observer, one.content.observed_at
        before = observer in times and (when.timestamp() <= times[observer] if when else observer not in back)
        if before or id in replaced or one.plain_id in replaced or unnamed.get(id, observer) != observer:
            for entry in one.entries:
                entry["status"], entry["erased"] = "duplicate", True
        else:
            kept.append(one)
    return kept
