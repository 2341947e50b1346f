"""Bytes on disk for each observation, indexes included: `python -m benchmarks.storage`."""

import tempfile
import time
from datetime import UTC, datetime

from app.core.observations import refreshing
from app.core.training.startup import open_database
from app.demo.readings import rain
from app.kinds.readings.schemas import Reading
from app.kinds.readings.submit import submit
from tests.support.postgres import Cluster

SIZE = {
    "sqlite": "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
    "postgresql": "SELECT pg_database_size(current_database())",
}


def measure(url, placed):
    """Simulated rain arrives a hundred readings at a time, and is scored by the starter model."""
    database, made = open_database(url), rain(days=340).readings

    def size():
        with database.read() as connection:
            return connection.exec_driver_sql(SIZE[connection.dialect.name]).scalar()

    def reading(n):
        where = {"latitude": made.latitude[n], "longitude": made.longitude[n]} if placed else {}
        when = datetime.fromtimestamp(made.time[n], UTC)
        return Reading(observer=f"o{made.observer[n]}", value=float(made.value[n]), observed_at=when, **where)

    before, count = size(), len(made.value)
    for start in range(0, count, 100):
        with database.write() as connection:
            submit(connection, 1, [reading(n) for n in range(start, min(start + 100, count))], time.time())
        refreshing.catch_up(database, 1)
    return f"{(size() - before) / count:,.0f} bytes each, over {count:,}"


if __name__ == "__main__":
    for placed in (False, True):
        with tempfile.TemporaryDirectory() as folder, Cluster() as cluster:
            for name, url in (("SQLite", f"sqlite:///{folder}/size.db"), ("PostgreSQL", cluster.url)):
                print(f"{name}, {'with' if placed else 'without'} places: {measure(url, placed)}", flush=True)
