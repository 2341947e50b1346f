"""What has been seen of each submission, so that each revision is taken once and never an older over a newer.

Answers are remembered only as keyed hashes, called marks.
"""

from collections.abc import Collection, Iterable
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from app.exchange.forms.schemas import Service
from app.exchange.forms.submission import Submission
from app.storage.database import Row, among, fetch, to_json, update_many
from app.storage.tables.forms import form_submissions
from app.storage.tables.programs import Program

KEPT = 100  # revisions of one submission

_c = form_submissions.c
_NOTED = ("revision", "digests", "versions", "serial", "removed", "readings", "withdrawn")
_BY_ID = form_submissions.select().where(_c.program_id == sa.bindparam("program_id"), among(_c.id))
_TOGETHER = ({"value", "qualifier"}, {"latitude", "longitude"})


def load(connection: Connection, program: Program, source: Service, ids: Collection[str]) -> dict[str, Row]:
    """With a blank row for each that is new."""
    blank = {"program_id": program.id, "service": source, "revision": 0, "serial": None, "removed": False}
    lists: Row = {"digests": [], "versions": [], "withdrawn": []}
    found = {row["id"]: row for row in fetch(connection, _BY_ID, among=ids, program_id=program.id)}
    return {id: found.get(id) or blank | lists | {"id": id, "readings": {}} for id in ids}


def save(connection: Connection, rows: Collection[Row]) -> None:
    update_many(connection, form_submissions, [row for row in rows if "key" in row], _NOTED)
    if first := [row for row in rows if "key" not in row]:
        connection.execute(form_submissions.insert(), first)


def behind(program: Program, observation_ids: Iterable[str]) -> sa.ColumnElement[bool]:
    """The submissions that these may have come from: a reading's id starts with its submission's."""
    starts = {id.rsplit("/", cuts)[0] for id in observation_ids for cuts in range(id.count("/") + 1)}
    return (_c.program_id == program.id) & _c.id.in_(starts)


def is_news(program: Program, submission: Submission, seen: Row) -> bool:
    """Note this revision, and say whether it brings anything. Approving one does not."""
    if _is_overtaken(program, submission, seen):
        return False
    said = sorted(item for item in submission.answers.items() if not item[0].startswith("__"))
    digest = _mark(program, [said, submission.repeats, sorted(submission.photos)], 8)
    # The server's latest may well return to what an earlier revision said.
    is_latest = submission.polled or submission.revision > seen["revision"]
    known = seen["digests"][-1:] if is_latest else seen["digests"]
    is_new = digest not in known and _mark(program, said, 8) not in known  # the second is release 0.1.0's
    news = is_new or submission.removed != seen["removed"]
    if is_new:
        seen["digests"] = [*seen["digests"], digest][-KEPT:]
    named = [_mark(program, one) for one in (submission.replaces, submission.version) if one]
    seen["versions"] = [*(one for one in seen["versions"] if one not in named), *named][-KEPT:]
    seen["revision"], seen["removed"] = max(submission.revision, seen["revision"]), submission.removed
    return news


def marks_of(program: Program, fields: Row) -> dict[str, str]:
    return {name: _mark(program, value) for name, value in fields.items() if value not in (None, {})}


def changes(program: Program, fields: Row, before: dict[str, str]) -> Row:
    """Only what the server has changed, so that an edit made here to another field stands."""
    now = marks_of(program, fields)
    names = {name for name in now.keys() | before.keys() if now.get(name) != before.get(name)}
    names = names.union(*(group for group in _TOGETHER if group & names))
    return {name: fields.get(name) for name in names}


def _is_overtaken(program: Program, submission: Submission, seen: Row) -> bool:
    if not submission.polled:
        # Edits form a chain: one that follows an old version is older than the last but one.
        versions = seen["versions"]
        own, replaced = (_mark(program, one) for one in (submission.version, submission.replaces))
        if own in versions[:-1] or replaced in versions[:-2]:
            older = [own, replaced] if submission.replaces else [own]
            seen["versions"] = [*(one for one in older if one not in versions), *versions][-KEPT:]
            return True
    elif seen["service"] == "kobo":
        return False  # its revisions only tell an edit from an original, and its own copy is the latest
    return submission.revision < seen["revision"]


def _mark(program: Program, content: Any, size: int = 5) -> str:
    return program.hashed(to_json(content), size)
