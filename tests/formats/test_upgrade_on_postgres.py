import gzip

import sqlalchemy as sa

from app.storage.database import Database
from app.storage.migrations import upgrade
from tests.formats.make import HERE
from tests.support.postgres import new_database


def tables_of(connection):
    found = sa.MetaData()
    found.reflect(connection)
    return [table for table in found.sorted_tables if table.name != "alembic_version"]


def copy(reading, writing):
    sources = {table.name: table for table in tables_of(reading)}
    for table in tables_of(writing):
        if rows := reading.execute(sources[table.name].select()).mappings().all():
            writing.execute(table.insert(), rows)
            if (serial := table.autoincrement_column) is not None:
                sequence = sa.func.pg_get_serial_sequence(table.name, serial.name)
                writing.execute(sa.select(sa.func.setval(sequence, sa.func.max(serial))))


def contents(connection):
    return {
        table.name: sorted((dict(row) for row in connection.execute(table.select()).mappings()), key=_order)
        for table in tables_of(connection)
    }


def _order(row):
    return repr(sorted((name, value) for name, value in row.items() if isinstance(value, int | str)))


def test_the_same_data_of_the_first_release_is_upgraded_alike_on_both_databases(postgres_server, tmp_path):
    path = tmp_path / "old.db"
    path.write_bytes(gzip.decompress((HERE / "0.1.0" / "simulated.sqlite.gz").read_bytes()))
    with new_database(postgres_server) as url:
        both = Database(f"sqlite:///{path}"), Database(url)
        with both[0].write() as sqlite, both[1].write() as postgres:
            upgrade(postgres, "0001")
            copy(sqlite, postgres)
            upgrade(sqlite)
            upgrade(postgres)
            expected, found = contents(sqlite), contents(postgres)
        for database in both:
            database.engine.dispose()
    assert len(expected["observations"]) > 100 and expected["models"]
    for name in expected:
        assert found[name] == expected[name], name
