"""The observers of one batch of submissions: found, created on first sight, and described."""

from collections.abc import Collection, Mapping

import sqlalchemy as sa
from sqlalchemy import Connection

from app import limits
from app.access.apps import App
from app.database import Row, among, fetch_among, update_many
from app.observations.tables import observations
from app.observers import profiles
from app.observers.tables import observers
from app.prepared import Prepared
from app.problems import Refusal
from app.programs.service import Program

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


def characteristics_for(app: App | None, observer: Row) -> dict[str, str]:
    """An app is told only what it has said itself."""
    if app is None:
        return observer["characteristics"]
    return {name: level for id in app.ids for name, level in observer["described"].get(str(id), {}).items()}


class Roster:
    def __init__(self, connection: Connection, program: Program, ids: Collection[str], now: float) -> None:
        self._connection, self._program = connection, program
        found = fetch_among(connection, _FIND, ids, program_id=program.id, now=now)
        self.observers = {observer["id"]: observer for observer in found}
        self._new: list[Row] = []
        self._described: dict[str, Row] = {}

    def meet(
        self,
        id: str,
        characteristics: Mapping[str, str | None] | None,
        app: App | None = None,
        replace: bool = False,
    ) -> Row:
        """The observer's row. Until `save`, a newcomer's key is negative."""
        observer = self.observers.get(id)
        if observer is None:
            observer = {"key": -1 - len(self._new), "id": id, "characteristics": {}, "latest_at": None}
            observer |= {"new": True, "stale": True, "profile_version": None, "described": {}}
            self.observers[id] = observer
            self._new.append(observer)
        if characteristics or replace:
            given = {name: level for name, level in (characteristics or {}).items() if level}
            self._describe(observer, given, app, replace)
        return observer

    def _describe(self, observer: Row, given: dict[str, str], app: App | None, replace: bool) -> None:
        """An app replaces only what it has said, and an admin everything. The latest word counts."""
        sender = str(app.id) if app else ""
        own = list(map(str, app.ids)) if app else [sender]
        before = characteristics_for(app, observer) if app else observer["described"].get(sender, {})
        others = {
            id: levels
            for id, levels in observer["described"].items()
            if id not in own and (app or not replace)
        }
        described = others | {sender: given if replace else before | given}
        known = {name: level for levels in described.values() for name, level in levels.items()}
        if len(known) > limits.CHARACTERISTICS:
            cause = f"characteristics: an observer may have at most {limits.CHARACTERISTICS}"
            raise Refusal(cause, field="characteristics")
        if (known, described) != (observer["characteristics"], observer["described"]):
            observer |= {"characteristics": known, "described": described, "stale": True}
            self._described[observer["id"]] = observer

    def save(self) -> None:
        changed = [observer for observer in self._described.values() if "new" not in observer]
        update_many(self._connection, observers, changed, ["characteristics", "described"])
        profiles.mark_stale(self._connection, [observer["key"] for observer in changed])
        if self._new:
            rows = [
                {"program_id": self._program.id}
                | {name: new[name] for name in ("id", "characteristics", "described")}
                for new in self._new
            ]
            for id, key in self._connection.execute(_INSERT, rows):
                self.observers[id]["key"] = key
