"""A release's database, on SQLite as it was kept or on PostgreSQL in that release's format."""

import gzip
import json

import sqlalchemy as sa

from app.storage.database import Database
from app.storage.migrations import upgrade
from tests.formats.make import HERE

RELEASES = sorted(path.parent.name for path in HERE.glob("*/expected.json.gz"))


def expected_of(release):
    return json.loads(gzip.decompress((HERE / release / "expected.json.gz").read_bytes()))


def unpack(release, folder):
    path = folder / "old.db"
    path.write_bytes(gzip.decompress((HERE / release / "simulated.sqlite.gz").read_bytes()))
    return path


def tables_of(connection):
    found = sa.MetaData()
    found.reflect(connection)
    return [table for table in found.sorted_tables if table.name != "alembic_version"]


def copy(path, url):
    """Into an empty PostgreSQL database."""
    source, target = Database(f"sqlite:///{path}"), Database(url)
    with source.read() as reading, target.write() as writing:
        upgrade(writing, reading.scalar(sa.text("SELECT version_num FROM alembic_version")))
        sources = {table.name: table for table in tables_of(reading)}
        for table in tables_of(writing):
            if rows := reading.execute(sources[table.name].select()).mappings().all():
                writing.execute(table.insert(), rows)
                if (serial := table.autoincrement_column) is not None:
                    sequence = sa.func.pg_get_serial_sequence(table.name, serial.name)
                    writing.execute(sa.select(sa.func.setval(sequence, sa.func.max(serial))))
    source.engine.dispose()
    target.engine.dispose()
