from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from fastapi.testclient import TestClient

from app.common.problems import Unavailable
from app.common.settings import Settings
from app.main import create_app
from app.storage import database as storage
from app.storage import postgresql
from app.storage.prepared import driver_of
from tests.support import postgres
from tests.support.api import listed, refused, score
from tests.support.processes import ADMIN_KEY, eventually, linux_only


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(storage, "LOCK_SECONDS", 2)  # the least that psycopg takes for connecting
    monkeypatch.setattr(postgresql, "SLOW_SECONDS", 0.05)


@linux_only
def test_a_pause_ends_every_kind_of_wait_and_then_all_recovers():
    if not postgres.programs_folder():
        pytest.skip("PostgreSQL is not installed")
    with postgres.Cluster(durable=False) as cluster, ThreadPoolExecutor(80) as pool:
        app = create_app(Settings(database_url=cluster.url, admin_key=ADMIN_KEY))
        with TestClient(app, headers={"Authorization": f"Bearer {ADMIN_KEY}"}) as client:
            score(client, id="before")
            database, begun, paused = app.state.database, [], []

            def in_a_transaction(then):
                with database.write() as connection:
                    connection.exec_driver_sql("CREATE TEMPORARY TABLE notes (note text)")
                    begun.append(then)
                    then(connection)

            def commit(connection):
                eventually(lambda: paused)

            def copy(connection):
                with driver_of(connection).cursor().copy("COPY notes FROM STDIN") as rows:
                    eventually(lambda: paused)
                    for _ in range(2_000):  # more than the sockets hold
                        rows.write_row(["x" * 10_000])

            def statement(connection):
                connection.exec_driver_sql("SELECT pg_sleep(60)")

            waits = [pool.submit(in_a_transaction, then) for then in (commit, copy, statement)]
            eventually(lambda: len(begun) == 3)
            reading = {"id": "during", "observer": "asha", "value": 3}
            with cluster.paused():
                paused.append(True)
                calls = [pool.submit(client.post, "/score", json=reading) for _ in range(10)]
                calls += [pool.submit(client.get, "/health?ready=true") for _ in range(60)]
                for wait in waits:
                    assert isinstance(wait.exception(60), Unavailable)
                for call in calls:
                    refused(call.result(60), 503)
                assert client.get("/health").is_success
            eventually(lambda: client.get("/health?ready=true").is_success)
            score(client, **reading)
            assert sorted(one["id"] for one in listed(client)) == ["before", "during"]


def test_a_slow_statement_runs_on_while_the_server_answers_even_with_refusals(postgres_server, postgres_url):
    database = storage.Database(postgres_url)
    with database.read() as connection, psycopg.connect(postgres_server, autocommit=True) as other:
        connection.exec_driver_sql("SELECT pg_sleep(0.3)")
        other.execute(f"ALTER DATABASE {database.url.database} ALLOW_CONNECTIONS false")
        connection.exec_driver_sql("SELECT pg_sleep(0.4)")
        assert connection.exec_driver_sql("SELECT 1").scalar() == 1
    database.engine.dispose()


def test_a_connection_that_the_server_closed_while_it_lay_idle_fails_no_call(postgres_server, postgres_url):
    database = storage.Database(postgres_url)

    def backend():
        with database.read() as connection:
            return connection.exec_driver_sql("SELECT pg_backend_pid()").scalar()

    first = backend()
    assert backend() == first
    with psycopg.connect(postgres_server) as other:
        other.execute("SELECT pg_terminate_backend(%s, 60000)", [first])
    assert backend() != first
    database.engine.dispose()
