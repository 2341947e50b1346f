"""Databases to measure on, of either kind."""

import itertools

import sqlalchemy as sa

from app.core.training.startup import open_database
from app.storage.database import insert_many
from app.storage.tables import every_table
from benchmarks.support import big_database
from tests.support.postgres import new_database


class Databases:
    def __init__(self, stack, folder, cluster):
        self.stack, self.folder, self.cluster = stack, folder, cluster
        self._paths = (folder / f"{number}.db" for number in itertools.count())
        self._templates = {}

    def empty(self):
        if self.cluster:
            return self.stack.enter_context(new_database(self.cluster.url))
        return f"sqlite:///{next(self._paths)}"

    def filled(self, count, sites):
        """With a network's history, and trained."""
        if not self.cluster:
            return big_database(next(self._paths), count, sites)
        if (count, sites) not in self._templates:
            self._templates[count, sites] = _copy(big_database(next(self._paths), count, sites), self.empty())
        return self.stack.enter_context(new_database(self.cluster.url, self._templates[count, sites]))


def _copy(source_url, target_url):
    """From SQLite to PostgreSQL, so that both hold the very same rows."""
    from psycopg.types.json import Json

    source, target = open_database(source_url), open_database(target_url)
    with source.read() as reading, target.write() as writing:
        writing.execute(sa.text("TRUNCATE programs CASCADE"))
        for table in every_table().sorted_tables:
            as_json = [column.name for column in table.c if isinstance(column.type, sa.JSON)]
            for rows in reading.execute(table.select()).mappings().partitions(20_000):
                insert_many(writing, table, [{**row, **{n: Json(row[n]) for n in as_json}} for row in rows])
            if (serial := table.autoincrement_column) is not None:
                sequence = sa.func.pg_get_serial_sequence(table.name, serial.name)
                writing.execute(sa.select(sa.func.setval(sequence, sa.func.max(serial))))
    with target.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.execute(sa.text("VACUUM ANALYZE"))
    target.engine.dispose()
    return target_url
