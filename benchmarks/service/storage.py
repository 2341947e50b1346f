"""Bytes on disk for each reading, indexes included."""

import time

from app.core.observations import refreshing
from app.core.training.run import run_now
from app.core.training.startup import open_database
from app.kinds.readings.schemas import Reading
from app.kinds.readings.submit import submit
from benchmarks.simulated.network import Network

COUNT, SITES, AT_ONCE = 30_000, 300, 100
SIZE = {
    "sqlite": "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
    "postgresql": "SELECT pg_database_size(current_database())",
}


def storage(databases):
    """Readings with sites and places arrive a hundred at a time, and are rescored after each hundred."""
    database, made = open_database(databases.empty()), Network(COUNT, SITES)

    def size():
        with database.read() as connection:
            return connection.exec_driver_sql(SIZE[connection.dialect.name]).scalar()

    before = size()
    for start in range(0, COUNT, AT_ONCE):
        with database.write() as connection:
            submit(
                connection, 1, [Reading(**body) for body in made.bodies(start, start + AT_ONCE)], time.time()
            )
        refreshing.catch_up(database, 1)
        if not database.path and start % (10 * AT_ONCE) == 0:
            # Autovacuum would do this many times over in the hundred days that these readings stand for.
            with database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
                connection.exec_driver_sql("VACUUM ANALYZE")
    print(f"{(size() - before) / COUNT:,.0f} bytes each, over {COUNT:,}")
    run_now(database, 1)
    print(f"{(size() - before) / COUNT:,.0f} after a training, with its model and its rescoring")
