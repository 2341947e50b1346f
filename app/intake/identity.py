"""The ids that an import makes, and knowing the rows that it has met before."""

from collections.abc import Sequence
from hashlib import blake2b

import sqlalchemy as sa
from sqlalchemy import Connection

from app.checklists.tables import checklists
from app.database import among, fetch_among
from app.intake.forms import erasure
from app.intake.submissions import Submission
from app.observations.tables import observations
from app.observers.erasure import ids
from app.observers.tables import observers
from app.programs.service import Program


def keyed(program: Program, plain: str, size: int) -> str:
    """Anyone with a list of names could work out a plain hash of what a row says."""
    return blake2b(plain.encode(), key=program.secret, person=b"import", digest_size=size).hexdigest()


def adopt(connection: Connection, program: Program, submissions: Sequence[Submission]) -> None:
    """Release 0.1.0 stored rows under the plain hash, and such a row keeps its id."""
    made = [one for one in submissions if one.plain_id]
    held = ids.stored(connection, program, _table(program), (one.plain_id for one in made))
    for one in made if held else ():
        if one.plain_id in held:
            one.content.id = one.plain_id


def leave_out_erased(
    connection: Connection, program: Program, submissions: Sequence[Submission]
) -> list[Submission]:
    """The others. What an erased person had observed by then counts as a duplicate, stored or not."""
    if not erasure.has_any(connection, program):
        return list(submissions)
    table, sent = _table(program), [one.content.id for one in submissions]
    times = erasure.erased_at(connection, program, {one.content.observer for one in submissions})
    back = ids.stored(connection, program, observers, times)
    replaced = ids.replaced(connection, program, table, [*sent, *(one.plain_id for one in submissions)])
    query = sa.select(table.c.id, observers.c.id.label("observer")).join_from(table, observers)
    query = query.where(table.c.program_id == program.id, among(table.c.id), observers.c.erased)
    unnamed = {row["id"]: row["observer"] for row in fetch_among(connection, query, sent)}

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


def _table(program: Program) -> sa.Table:
    return observations if program.kind == "reading" else checklists
