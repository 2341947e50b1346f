"""The part of a program that an export is asked for."""

from collections.abc import Collection

import sqlalchemy as sa
from sqlalchemy import Connection

from app.common.fields import seconds_of
from app.common.problems import Refusal
from app.core.kind.protocol import kind_of
from app.exchange.exports.schemas import Wanted
from app.files.values import quoted
from app.storage.tables.observations import made_at, observations
from app.storage.tables.observers import observers
from app.storage.tables.programs import Program


class Selection:
    """A name that the program does not know is refused, since a misspelt one would give too few rows."""

    def __init__(self, connection: Connection, program: Program, wanted: Wanted) -> None:
        self._sent, self._wanted = kind_of(program).SENT, wanted
        self._since, self._until = (
            seconds_of(at, program.zone) if at else None for at in (wanted.since, wanted.until)
        )
        if self._since is not None and self._until is not None and self._until <= self._since:
            raise Refusal("until: is before the start", field="until")
        _require(connection, program, "observer", observers.c.id, wanted.observer)
        _require(connection, program, "site", self._sent.c.site, wanted.site)
        self._quantities = [program.quantity(name).name for name in wanted.quantity]
        self._people = sa.select(observers.c.key).where(
            observers.c.program_id == program.id, observers.c.id.in_(wanted.observer)
        )

    def of_sent(self) -> sa.ColumnElement[bool]:
        """A condition on the kind's table of what is sent as a whole."""
        return self._of(self._sent)

    def of_observations(self) -> sa.ColumnElement[bool]:
        sent, c = self._sent.alias(), observations.c
        chosen = sa.exists().where(sent.c.key == sa.func.coalesce(c.checklist_key, c.key), self._of(sent))
        return chosen if self._wanted.site else self._of(observations)

    def _of(self, table: sa.FromClause) -> sa.ColumnElement[bool]:
        c = table.c
        when, conditions = made_at(table), [~c.withdrawn]
        if self._since is not None:
            conditions.append(when >= self._since)
        if self._until is not None:
            conditions.append(when < self._until)
        if self._wanted.observer:
            conditions.append(c.observer_key.in_(self._people))
        if self._wanted.site:
            conditions.append(c.site.in_(self._wanted.site))
        if self._quantities:
            conditions.append(c.quantity.in_(self._quantities))
        return sa.and_(*conditions)


def _require(
    connection: Connection, program: Program, field: str, column: sa.Column, ids: Collection[str]
) -> None:
    query = sa.select(column).where(column.table.c.program_id == program.id, column.in_(ids)).distinct()
    if unknown := sorted(set(ids) - set(connection.scalars(query) if ids else ())):
        raise Refusal(f"{field}: the program has no {field} {quoted(unknown[0])}", field=field)
