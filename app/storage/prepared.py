"""Statements that run for every score. SQLAlchemy writes their SQL once, and the driver runs it.

Going through `Connection.execute` costs several times what SQLite needs for such a statement.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection
from sqlalchemy.dialects import sqlite


class _Compiled(NamedTuple):
    sql: str
    constants: dict[str, Any]
    encoders: list[tuple[str, Callable[[Any], Any]]]
    names: list[str]
    decoders: list[tuple[int, Callable[[Any], Any]]]


class Prepared:
    def __init__(self, statement: sa.Select | sa.Update) -> None:
        self._statement = statement
        self._compiled: dict[str, _Compiled] = {}

    def run(self, connection: Connection, parameters: dict[str, Any]) -> tuple[list[str], list[Any]]:
        """The columns' names, and the rows."""
        dialect = connection.dialect
        if dialect.name not in self._compiled:
            self._compiled[dialect.name] = self._compile(dialect)
        sql, constants, encoders, names, decoders = self._compiled[dialect.name]
        parameters = constants | parameters
        for name, encode in encoders:
            parameters[name] = encode(parameters[name])
        found = driver_of(connection).execute(sql, parameters).fetchall()
        rows = list(map(list, found)) if decoders else found
        for place, decode in decoders:
            for row in rows:
                row[place] = decode(row[place])
        return names, rows

    def _compile(self, dialect: sa.Dialect) -> _Compiled:
        is_sqlite = dialect.name == "sqlite"
        compiled = self._statement.compile(
            dialect=sqlite.dialect(paramstyle="named") if is_sqlite else dialect
        )
        binds, columns = compiled.bind_names.items(), self._statement.exported_columns.items()
        encoders = [(name, bind.type.dialect_impl(dialect).bind_processor(dialect)) for bind, name in binds]
        # psycopg gives Python's types by itself.
        decoders = [
            (place, column.type.dialect_impl(dialect).result_processor(dialect, None))
            for place, (_, column) in enumerate(columns)
            if is_sqlite
        ]
        return _Compiled(
            compiled.string,
            {name: bind.value for bind, name in binds if not bind.required},
            [(name, encode) for name, encode in encoders if encode],
            [str(name) for name, _ in columns],
            [(place, decode) for place, decode in decoders if decode],
        )


def driver_of(connection: Connection) -> Any:
    """The driver's own connection, within a transaction that SQLAlchemy will end."""
    if not connection.in_transaction():
        connection.begin()
    return connection.connection.driver_connection
