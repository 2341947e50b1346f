"""The observers of one batch of submissions: found, created on first sight, and described."""

from collections.abc import Collection, Mapping

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common import limits
from app.common.problems import NotFound, Refusal
from app.core.access.apps import App
from app.core.observers import profiles
from app.core.programs import service as programs
from app.storage.database import among, fetch_as, update_many
from app.storage.prepared import Prepared
from app.storage.tables.observations import observations
from app.storage.tables.observers import Observer, observers
from app.storage.tables.programs import Program

Levels = Mapping[str, str | None]

_LATEST = sa.select(sa.func.max(observations.c.observed_at)).where(
    observations.c.observer_key == observers.c.key,
    observations.c.observed_at <= sa.bindparam("now"),
    ~observations.c.withdrawn,
)
_FIND = Prepared(
    sa.select(observers, _LATEST.scalar_subquery().label("latest_at")).where(
        observers.c.program_id == sa.bindparam("program_id"), among(observers.c.id)
    )
)
_INSERT = observers.insert().returning(observers.c.id, observers.c.key)
_INSERTED = [str(column.name) for column in observers.c[1:]]


def characteristics_for(app: App | None, observer: Observer) -> dict[str, str]:
    """An app is told only what it has said itself."""
    if app is None:
        return observer.characteristics
    return {name: level for id in app.ids for name, level in observer.described.get(str(id), {}).items()}


class Roster:
    def __init__(
        self, connection: Connection, program: Program, ids: Collection[str], now: float = 0
    ) -> None:
        self._connection, self._program = connection, program
        found = fetch_as(Observer, connection, _FIND, among=ids, program_id=program.id, now=now)
        self.observers = {observer.id: observer for observer in found}
        self._new: list[Observer] = []
        self._described: dict[str, Observer] = {}

    def meet(
        self, id: str, characteristics: Levels | None, app: App | None = None, replace: bool = False
    ) -> Observer:
        observer = self.observers.get(id)
        if observer is None:
            observer = self.observers[id] = Observer(-1 - len(self._new), self._program.id, id, is_new=True)
            self._new.append(observer)
        if characteristics or replace:
            given = {name: level for name, level in (characteristics or {}).items() if level}
            self._describe(observer, given, app, replace)
        return observer

    def save(self) -> None:
        changed = [observer for observer in self._described.values() if not observer.is_new]
        update_many(self._connection, observers, changed, ["characteristics", "described"])
        profiles.touch(self._connection, [observer.key for observer in changed])
        if self._new:
            rows = [{name: getattr(new, name) for name in _INSERTED} for new in self._new]
            for id, key in self._connection.execute(_INSERT, rows):
                self.observers[id].key = key

    def _describe(self, observer: Observer, given: dict[str, str], app: App | None, replace: bool) -> None:
        """An app replaces only what it has said, and an admin everything. The latest word counts."""
        sender = str(app.id) if app else ""
        own = list(map(str, app.ids)) if app else [sender]
        before = characteristics_for(app, observer) if app else observer.described.get(sender, {})
        others = {
            id: said for id, said in observer.described.items() if id not in own and (app or not replace)
        }
        described = others | {sender: given if replace else before | given}
        known = {name: level for said in described.values() for name, level in said.items()}
        if len(known) > limits.CHARACTERISTICS:
            cause = f"characteristics: an observer may have at most {limits.CHARACTERISTICS}"
            raise Refusal(cause, field="characteristics")
        if (known, described) != (observer.characteristics, observer.described):
            observer.characteristics, observer.described, observer.stale = known, described, True
            self._described[observer.id] = observer


def describe(
    connection: Connection,
    program_id: int,
    described: Mapping[str, Levels],
    app: App | None = None,
    replace: bool = True,
) -> None:
    """Set these observers' characteristics, creating those who are new."""
    roster = Roster(connection, programs.lock(connection, program_id), described)
    for id, characteristics in described.items():
        roster.meet(id, characteristics, app, replace)
    roster.save()


def find(connection: Connection, program: Program, id: str) -> Observer:
    if observer := Roster(connection, program, [id]).observers.get(id):
        return observer
    raise NotFound(f"There is no observer {id!r}.")
