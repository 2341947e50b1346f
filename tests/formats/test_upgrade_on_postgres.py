from app.storage.database import Database
from app.storage.migrations import upgrade
from tests.formats.opening import copy, tables_of, unpack
from tests.support.postgres import new_database


def contents(connection):
    return {
        table.name: sorted((dict(row) for row in connection.execute(table.select()).mappings()), key=_order)
        for table in tables_of(connection)
    }


def _order(row):
    return repr(sorted((name, value) for name, value in row.items() if isinstance(value, int | str)))


def test_the_same_data_of_the_first_release_is_upgraded_alike_on_both_databases(postgres_server, tmp_path):
    path = unpack("0.1.0", tmp_path)
    with new_database(postgres_server) as url:
        copy(path, url)
        both = Database(f"sqlite:///{path}"), Database(url)
        with both[0].write() as sqlite, both[1].write() as postgres:
            upgrade(sqlite)
            upgrade(postgres)
            expected, found = contents(sqlite), contents(postgres)
        for database in both:
            database.engine.dispose()
    assert len(expected["observations"]) > 100 and expected["models"]
    for name in expected:
        assert found[name] == expected[name], name
