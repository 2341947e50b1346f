"""Connections and transactions, alike on SQLite and PostgreSQL."""

import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from itertools import starmap
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import Any, TypeVar

import orjson
import sqlalchemy as sa
from sqlalchemy import Connection
from sqlalchemy.ext.compiler import compiles

from app.common.problems import Refusal, Unavailable
from app.storage.prepared import Prepared, driver_of

Row = dict[str, Any]  # of an answer, a page or a minor table
Typed = TypeVar("Typed")

metadata = sa.MetaData(
    naming_convention={
        "pk": "%(table_name)s_pk",
        "fk": "%(table_name)s_%(column_0_name)s_fk",
        "uq": "%(table_name)s_%(column_0_N_name)s_unique",
        "ix": "%(table_name)s_%(column_0_N_name)s",
    }
)
# SQLite's INTEGER has 64 bits, and only under that name is it the row's own key.
BigKey = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

LOCK_SECONDS = 5  # how long a writer waits for its turn before the caller is told to retry
# A connection to a machine that is gone ends within 30 seconds, also one that only waits or lies in a pool.
TCP_LIMITS = {"tcp_user_timeout": 30_000, "keepalives_idle": 10, "keepalives_interval": 2}


class Database:
    """Services take a connection and never commit: whoever opens the transaction owns it."""

    def __init__(self, url: str) -> None:
        self.url = _read_url(url)
        self.path = Path(self.url.database or "") if self.url.get_backend_name() == "sqlite" else None
        # The time-outs turn a lost peer or a stuck lock into an error that callers can retry.
        postgresql = TCP_LIMITS | {
            "connect_timeout": LOCK_SECONDS,
            "options": f"-c lock_timeout={LOCK_SECONDS}s -c idle_in_transaction_session_timeout=5min",
        }
        self.engine = sa.create_engine(
            self.url,
            connect_args={"isolation_level": None, "timeout": LOCK_SECONDS} if self.path else postgresql,
            pool_size=5,
            max_overflow=15,
            pool_timeout=LOCK_SECONDS,
            pool_use_lifo=True,
            hide_parameters=True,
            json_serializer=to_json,
            json_deserializer=orjson.loads,
        )
        driver = self.engine.dialect.loaded_dbapi
        self._passing_faults = (
            driver.OperationalError,
            sa.exc.OperationalError,
            sa.exc.InterfaceError,
            sa.exc.TimeoutError,
        )
        if self.path:
            sa.event.listen(self.engine, "connect", _set_up_sqlite)
        else:
            from app.storage.postgresql import Pulse  # psycopg is slow to import

            Pulse(self.engine)

    def __str__(self) -> str:
        return str(self.path or self.url.set(query={}))

    @contextmanager
    def read(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except self._passing_faults as error:
            raise _unavailable(error) from error

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """For reading, where all statements must see the same moment."""
        with self.read() as connection:
            connection.exec_driver_sql(
                "BEGIN" if self.path else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            )
            yield connection.execution_options(snapshot=True)

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that is durable when the block ends."""
        with self.read() as connection, connection.begin():
            if self.path:
                _take_write_lock(connection.connection.driver_connection)
            yield connection

    def give_way(self) -> None:
        """Call between the transactions of a long job: SQLite has no queue for its write lock."""
        if self.path:
            time.sleep(0.004)


def is_snapshot(connection: Connection) -> bool:
    return "snapshot" in connection.get_execution_options()


@contextmanager
def roomy(connection: Connection) -> Iterator[None]:
    """Thousands of rows change more pages than SQLite's usual cache holds, and it would write some twice."""
    if connection.dialect.name != "sqlite":
        yield
        return
    driver = driver_of(connection)  # which still answers after a rollback
    [usual] = driver.execute("PRAGMA cache_size").fetchone()
    driver.execute("PRAGMA cache_size=-100000")
    try:
        yield
    finally:
        driver.execute(f"PRAGMA cache_size={usual}")


def fetch(connection: Connection, statement: sa.Executable | Prepared, **parameters: Any) -> list[Row]:
    names, rows = _run(connection, statement, parameters)
    return [dict(zip(names, row, strict=False)) for row in rows]


def fetch_as(
    kind: Callable[..., Typed], connection: Connection, statement: sa.Executable | Prepared, **parameters: Any
) -> list[Typed]:
    """The statement selects the type's fields, in order."""
    return list(starmap(kind, _run(connection, statement, parameters)[1]))


def among(column: sa.ColumnElement[Any], given: Iterable[Any] | None = None) -> sa.ColumnElement[bool]:
    """A condition with one parameter, however many values: those given, or else the parameter `among`."""
    kind = sa.ARRAY(column.type).with_variant(sa.JSON(), "sqlite")
    values = sa.bindparam("among", type_=kind) if given is None else sa.bindparam(None, list(given), kind)
    return _Among(column, values).as_comparison(1, 2)


def in_any_case(column: sa.ColumnElement[Any], text: str, part: bool = False) -> sa.ColumnElement[bool]:
    """A condition: that it is this text, or holds it. SQLite knows only ASCII's cases, so try several."""
    text = text.strip()
    cases = sorted({text, text.lower(), text.upper(), text.title(), text.capitalize()})
    if part:
        return sa.or_(*(column.icontains(one, autoescape=True) for one in cases))
    return sa.func.lower(sa.func.trim(column)).in_([sa.func.lower(one) for one in cases])


def insert_many(connection: Connection, table: sa.Table, rows: Sequence[Any]) -> None:
    """Insert rows that hold every column, as the driver takes them. Several times quicker than Core's."""
    if not rows:
        return
    names, values_of = _columns(table, isinstance(rows[0], dict))
    # Leave out the columns that are empty throughout: a driver takes longer over None than over a number.
    columns = zip(names, zip(*map(values_of, rows), strict=False), strict=False)
    filled = {
        name: column for name, column in columns if column[0] is not None or column.count(None) < len(rows)
    }
    target, driver = f"{table.name} ({','.join(filled)})", driver_of(connection)
    if connection.dialect.name == "sqlite":
        plain = [map(int, column) if type(column[0]) is bool else column for column in filled.values()]
        marks = ",".join("?" * len(filled))
        driver.executemany(f"INSERT INTO {target} VALUES ({marks})", zip(*plain, strict=False))
        return
    with driver.cursor() as cursor, cursor.copy(f"COPY {target} FROM STDIN") as copy:
        for row in zip(*filled.values(), strict=False):
            copy.write_row(row)


def update_many(connection: Connection, table: sa.Table, rows: Sequence[Any], columns: Sequence[str]) -> None:
    """Write these columns of each row, found by its `key`."""
    if not rows:
        return
    found = map((itemgetter if isinstance(rows[0], dict) else attrgetter)(*columns, "key"), rows)
    values = list({row[-1]: row for row in found}.values())
    statement, encoders = _update_by_key(table, tuple(columns), connection.dialect)
    if encoders:
        values = [
            [encoders[at](one) if at in encoders else one for at, one in enumerate(row)] for row in values
        ]
    if connection.dialect.name == "sqlite":
        driver_of(connection).executemany(statement, values)
    else:
        driver_of(connection).execute(statement, [list(column) for column in zip(*values, strict=True)])


def partial_index(name: str, *columns: Any, where: sa.ColumnElement[bool], unique: bool = False) -> sa.Index:
    return sa.Index(name, *columns, unique=unique, sqlite_where=where, postgresql_where=where)


def to_json(content: Any) -> str:
    return orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY).decode()


def _run(
    connection: Connection, statement: sa.Executable | Prepared, parameters: Row
) -> tuple[list[str], Sequence[Any]]:
    if "among" in parameters:
        if not len(parameters["among"]):
            return [], []
        parameters["among"] = list(parameters["among"])
    if isinstance(statement, Prepared):
        return statement.run(connection, parameters)
    result = connection.execute(statement, parameters)
    return list(map(str, result.keys())), result.all()  # plain text, which SQLAlchemy's names are not


class _Among(sa.sql.functions.FunctionElement[bool]):
    inherit_cache = True


@compiles(_Among)
def _write_among(element: _Among, compiler: Any, **options: Any) -> str:
    column, values = (compiler.process(part, **options) for part in element.clauses)
    is_sqlite = compiler.dialect.name == "sqlite"
    return (
        f"{column} IN (SELECT value FROM json_each({values}))" if is_sqlite else f"{column} = ANY({values})"
    )


@cache
def _columns(table: sa.Table, of_dicts: bool) -> tuple[list[str], Any]:
    names = [str(column.name) for column in table.columns]
    return [f'"{name}"' for name in names], (itemgetter if of_dicts else attrgetter)(*names)


@lru_cache(maxsize=1024)
def _update_by_key(
    table: sa.Table, names: tuple[str, ...], dialect: sa.Dialect
) -> tuple[str, dict[int, Any]]:
    """The driver's SQL, and encoders by their column's place. PostgreSQL's takes whole columns."""
    encoders: dict[int, Any] = {
        at: to_json for at, name in enumerate(names) if isinstance(table.c[name].type, sa.JSON)
    }
    if dialect.name == "sqlite":
        changes = ",".join(f'"{name}"=?' for name in names)
        return f"UPDATE {table.name} SET {changes} WHERE key=?", encoders
    changes = ",".join(f'"{name}"=new."{name}"' for name in names)
    arrays = ",".join(f"%s::{table.c[name].type.compile(dialect)}[]" for name in (*names, "key"))
    # An array cannot mix whole numbers with others.
    encoders |= {at: _as_float for at, name in enumerate(names) if isinstance(table.c[name].type, sa.Double)}
    listed = ",".join(f'"{name}"' for name in names)
    given = f"unnest({arrays}) AS new ({listed},key)"
    return f"UPDATE {table.name} SET {changes} FROM {given} WHERE {table.name}.key=new.key", encoders


def _as_float(number: float | None) -> float | None:
    return None if number is None else float(number)


def _read_url(text: str) -> sa.URL:
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = sa.URL.create("unreadable")
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database and url.database != ":memory:":
        return sa.URL.create("sqlite", database=str(Path(url.database).expanduser().resolve()))
    raise Refusal("FIELDCHECK_DATABASE_URL must look like sqlite:///file.db or postgresql://user@host/name.")


def _set_up_sqlite(driver: sqlite3.Connection, _: Any) -> None:
    # secure_delete: what is erased must not linger in free pages.
    driver.executescript(
        "PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON; PRAGMA secure_delete=ON;"
        "PRAGMA cache_size=-16000; PRAGMA wal_autocheckpoint=4000; PRAGMA journal_size_limit=64000000;"
    )


def _take_write_lock(driver: Any) -> None:
    """Ask often. SQLite's own wait backs off to 100 ms, and would miss the gaps in a long import."""
    deadline = time.monotonic() + LOCK_SECONDS
    driver.execute("PRAGMA busy_timeout=3")
    try:
        while not driver.in_transaction:
            try:
                driver.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                    raise _unavailable(error) from error
    finally:
        driver.execute(f"PRAGMA busy_timeout={LOCK_SECONDS * 1000}")


def _unavailable(error: Exception) -> Unavailable:
    cause = str(getattr(error, "orig", error)).partition("\n")[0]
    return Unavailable(f"The database is not available just now: {cause}")
