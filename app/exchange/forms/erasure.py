"""Erasing a person from what form servers have sent, and from what they will send again."""

from collections.abc import Callable, Collection, Iterable

import sqlalchemy as sa
from sqlalchemy import Connection

from app.core.observers.erased import stored
from app.exchange.forms import seen, service
from app.exchange.forms.mapping import Visit
from app.exchange.forms.servers import SERVERS
from app.exchange.forms.submission import Submission
from app.files.spool import batched
from app.files.values import read_id
from app.storage.database import Row, among, fetch, update_many
from app.storage.tables.forms import form_erasures, form_submissions, unread
from app.storage.tables.observations import Observation, observations
from app.storage.tables.observers import observers
from app.storage.tables.programs import Program

_ERASED = sa.select(observers.c.key).where(observers.c.erased, among(observers.c.key))


def erase(connection: Connection, program: Program, observer: str, now: float) -> None:
    """Needs the program's lock. What the person submits after now is taken as a newcomer's."""
    this = {"program_id": program.id, "digest": _digest(program, observer)}
    connection.execute(form_erasures.delete().filter_by(**this))
    connection.execute(form_erasures.insert().values(**this, erased_at=now))
    if theirs := [{"gone": row["id"]} for row in unread_of(connection, program, observer)]:
        connection.execute(unread.delete().where(unread.c.id == sa.bindparam("gone")), theirs)
    # With the database in hand, a name could be tried against the marks of their readings.
    whose = (observers.c.program_id == program.id) & (observers.c.id == observer)
    ids = connection.scalars(sa.select(observations.c.id).join(observers).where(whose)).all()
    for part in batched(ids, 1_000):
        rows = fetch(connection, form_submissions.select().where(seen.behind(program, part)))
        for row in rows:
            row["readings"] = dict.fromkeys(row["readings"])
        update_many(connection, form_submissions, rows, ["readings"])


def has_any(connection: Connection, program: Program) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(form_erasures.c.program_id == program.id))))


def erased_at(connection: Connection, program: Program, ids: Iterable[str]) -> dict[str, float]:
    """When each was last erased, for those of these observers' ids that ever were."""
    times = _times(connection, program)
    return {id: times[digest] for id in (ids if times else ()) if (digest := _digest(program, id)) in times}


def gone(connection: Connection, program: Program, ids: Iterable[str]) -> set[str]:
    """Those that were erased, and that no observer has taken since."""
    erased = erased_at(connection, program, ids)
    return erased.keys() - stored(connection, program, observers, erased)


def unread_of(connection: Connection, program: Program, observer: str) -> list[Row]:
    """The person's unread submissions."""
    mappings = {name: service.mapping_of(service.find(connection, program.id, name)) for name in SERVERS}
    theirs = []
    for row in fetch(connection, unread.select().where(unread.c.program_id == program.id)):
        submission = Submission(**row["content"])
        sender = Visit(submission, mappings[row["service"]], program).observer()
        # The mapping may be wrong, so a name counts in any answer. A number could be a mere value.
        if observer in _senders(submission, sender if observer.isdigit() else None):
            theirs.append(row)
    return theirs


class Erased:
    """The erased people of a program, for one batch of submissions and its stored observations."""

    def __init__(self, connection: Connection, program: Program, stored: Iterable[Observation]) -> None:
        self._program, self._times = program, _times(connection, program)
        self._keys = {
            row["key"] for row in fetch(connection, _ERASED, among={row.observer_key for row in stored})
        }

    def covers(
        self, submission: Submission, observer: Callable[[], str | None], stored: Iterable[Observation]
    ) -> bool:
        if any(row.observer_key in self._keys for row in stored):
            return True
        return bool(self._times) and any(
            submission.submitted_at <= self._times.get(_digest(self._program, sender), 0)
            for sender in _senders(submission, observer())
        )


def _times(connection: Connection, program: Program) -> dict[str, float]:
    """When each was last erased, by the digest of their id."""
    query = sa.select(*form_erasures.c["digest", "erased_at"]).filter_by(program_id=program.id)
    return dict(connection.execute(query).all())


def _senders(submission: Submission, observer: str | None) -> Collection[str]:
    """Where the mapping cannot tell who sent it, any of its answers may be their name."""
    return [observer] if observer else {read_id(text) for text in submission.texts()}


def _digest(program: Program, observer: str) -> str:
    return program.hashed(observer, 16, b"erased")
