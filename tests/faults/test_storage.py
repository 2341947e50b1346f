import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support import postgres
from tests.support.api import ok, refused, simulated_rain
from tests.support.load import Load, stored
from tests.support.processes import Server, eventually, linux_only, run_command


def test_postgresql_crashing_under_load_gives_503_and_then_all_recovers():
    if not postgres.programs_folder():
        pytest.skip("PostgreSQL is not installed")
    with postgres.Cluster() as cluster, Server(cluster.url) as server:
        eventually(lambda: "worker started" in server.output())
        with Load(server.url) as load:
            load.goes_on()
            cluster.stop()
            load.until(lambda: load.unavailable > 10)
            assert ok(server.client.get("/health")) == {"status": "ok"}
            assert str(cluster.port) not in refused(server.client.get("/health?ready=true"), 503)
            cluster.start()
            load.goes_on()
        assert load.unanswered == 0
        load.assert_stored_once(cluster.url)
        ok(server.client.get("/health?ready=true"))
        id = ok(server.client.post("/retrain"))["id"]
        eventually(lambda: "training finished" in server.output())
        eventually(lambda: ok(server.client.get(f"/trainings/{id}"))["status"] == "succeeded")
        assert any(str(cluster.port) in line.get("cause", "") for line in server.lines())


def test_a_locked_sqlite_gives_503_and_then_recovers(sqlite_url):
    with Server(sqlite_url, "--no-worker") as server, Load(server.url) as load:
        load.goes_on()
        with closing(sqlite3.connect(sqlite_url.removeprefix("sqlite:///"), timeout=60)) as holder:
            holder.execute("BEGIN IMMEDIATE")
            load.until(lambda: load.unavailable)
            assert ok(server.client.get("/observations"))["items"]
        load.goes_on()
        assert load.unanswered == 0
    load.assert_stored_once(sqlite_url)


def test_readings_are_still_stored_in_the_midst_of_a_long_import(sqlite_url, tmp_path):
    rows = [f"{row['id']},{row['observer']},{row['value']}" for row, _ in simulated_rain(20_000)]
    (tmp_path / "history.csv").write_text("\n".join(["id,observer,value", *rows]))
    with Server(sqlite_url, "--no-worker") as server, Load(server.url) as load:
        load.goes_on()
        imported = run_command(sqlite_url, "import", tmp_path / "history.csv", "--no-train")
        assert imported.returncode == 0, imported.stderr
        load.goes_on()
    load.assert_stored_once(sqlite_url)
    with closing(sqlite3.connect(sqlite_url.removeprefix("sqlite:///"))) as connection:
        arrivals = [id[0] for (id,) in connection.execute("SELECT id FROM observations ORDER BY key")]
    assert arrivals.count("r") == len(rows)
    assert "l" in "".join(arrivals).strip("l")


@linux_only
def test_a_full_disk_gives_503_and_then_recovers(sqlite_url):
    with Server(sqlite_url, "--no-worker") as server, Load(server.url) as load:
        load.goes_on()
        # To the server, a cap on the size of its files is a disk that fills in the middle of a write.
        server.cap("FSIZE", Path(sqlite_url.removeprefix("sqlite:///") + "-wal").stat().st_size + 50_000)
        load.until(lambda: load.unavailable > 10)
        server.cap("FSIZE", 1)  # now its log is full too
        refused(server.client.post("/score", json={"id": "no-room", "observer": "a", "value": 1}), 503)
        refused(server.client.post("/imports", content="observer,value\nasha,1\n"), 503)
        assert ok(server.client.get("/observations"))["items"]
        server.cap("FSIZE")
        load.goes_on()
        assert load.unanswered == 0
        id = server.client.get("/keys").headers["x-request-id"]
        eventually(lambda: id in server.output())
    load.assert_stored_once(sqlite_url)
    assert "no-room" not in dict(stored(sqlite_url)[0])
