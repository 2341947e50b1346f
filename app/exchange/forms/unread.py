"""Submissions that could not be read: seeing them, trying them again, and discarding them."""

import time
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.fields import time_of
from app.common.problems import NotFound
from app.core.access import actions, apps
from app.core.programs import service as programs
from app.exchange.forms import receiving
from app.exchange.forms.submission import Submission
from app.storage.database import Database, Row, fetch
from app.storage.paging import fetch_page
from app.storage.tables.forms import unread
from app.storage.tables.programs import Program


def search(connection: Connection, program: Program, limit: int, cursor: str | None = None) -> dict[str, Any]:
    """Newest first."""
    query = unread.select().where(unread.c.program_id == program.id)
    return fetch_page(connection, query, unread.c.id, limit, cursor, lambda row: view(program, row))


def retry(database: Database, program_id: int) -> dict[str, int]:
    """Read them all again with today's mapping. Gives how many were `read`, and are still `unread`."""
    counts, after = {"read": 0, "unread": 0}, 0
    query = unread.select().where(unread.c.program_id == program_id).order_by(unread.c.id)
    while True:
        with database.write() as connection:
            program = programs.lock(connection, program_id)
            rows = _batch(fetch(connection, query.where(unread.c.id > after).limit(receiving.AT_ONCE)))
            if not rows:
                actions.record(connection, program.name, "unread submissions retried", **counts)
                return counts
            submissions = [Submission(**row["content"]) for row in rows]
            taken = receiving.receive(
                connection,
                program_id,
                rows[0]["service"],
                submissions,
                time.time(),
                app=apps.get(connection, rows[0]["app_id"]),
                again=True,
            )
            for row, one in zip(rows, taken, strict=True):
                change = unread.update().values(cause=one.cause) if one.cause else unread.delete()
                connection.execute(change.where(unread.c.id == row["id"]))
                counts["unread" if one.cause else "read"] += 1
        after = rows[-1]["id"]
        database.give_way()


def discard(connection: Connection, program: Program, id: int | None = None) -> int:
    """One, or else all. Gives how many. The same revision is not kept again."""
    programs.lock(connection, program.id)
    which = sa.true() if id is None else unread.c.id == id
    count = connection.execute(unread.delete().where(unread.c.program_id == program.id, which)).rowcount
    if id is not None and not count:
        raise NotFound(f"Program {program.name!r} has no unread submission {id}.")
    actions.record(connection, program.name, "unread submissions discarded", count=count)
    return count


def view(program: Program, row: Row) -> Row:
    return {
        **{name: row[name] for name in ("id", "service", "submission_id", "cause")},
        "answers": row["content"]["answers"]
        | {
            f"{path} ({place})": text
            for place, answers in row["content"].get("repeats", {}).items()
            for path, text in answers.items()
        },
        "received_at": time_of(row["received_at"], program.zone),
    }


def _batch(rows: list[Row]) -> list[Row]:
    """The first rows that can be taken together: of one service and app, and no id twice."""
    for place, row in enumerate(rows):
        repeated = any(row["submission_id"] == earlier["submission_id"] for earlier in rows[:place])
        if repeated or any(row[name] != rows[0][name] for name in ("service", "app_id")):
            return rows[:place]
    return rows
