import os
import signal
import socket
import time

import sqlalchemy as sa

from app.core.models import trainings
from app.core.programs import service as programs
from app.storage.tables import training as tables
from tests.support.api import ok, score, verify_rain
from tests.support.load import Load, stored
from tests.support.processes import ADMIN_KEY, Server, eventually, linux_only


def test_killing_the_api_under_load_loses_nothing_that_it_acknowledged(database_url):
    with Server(database_url, "--no-worker") as first, Load(first.url) as load:
        load.goes_on()
        first.kill()
        load.until(lambda: load.unanswered)
        with Server(database_url, "--no-worker", port=first.port):
            load.goes_on()
    load.assert_stored_once(database_url)


def test_a_verdict_whose_answer_was_lost_can_be_sent_again(client, database_url):
    score(client, id="a")
    for _ in range(2):
        ok(client.post("/observations/a/review", json={"verdict": "corrected", "true_value": 3}))
    assert stored(database_url)[1] == [("a", 3)]


@linux_only
def test_a_training_whose_worker_is_killed_is_finished_by_the_next(database_url, database):
    def kill_in_mid_training():
        # While we hold the program's lock, the training cannot store its model.
        with database.write() as connection:
            programs.lock(connection, programs.find(connection).id)
            training = connection.execute(tables.trainings.select().where(tables.UNFINISHED)).first()
            if training is None:
                trainings.request(connection, programs.find(connection).id, "request", time.time())
            elif training.status == "running" and training.model_version is None:
                os.kill(worker, signal.SIGKILL)
                return training.id

    def after_the_silence():
        """Skip the wait for a heartbeat that will not come."""
        with database.write() as connection:
            this = tables.trainings.update().where(tables.trainings.c.attempt == 1, tables.UNFINISHED)
            connection.execute(this.values(heartbeat_at=time.time() - trainings.SILENT_SECONDS))

    with Server(database_url, retrain_schedule="0 0 1 1 *") as server:
        verify_rain(server.client, 100)
        eventually(lambda: "worker started" in server.output())
        (worker,) = eventually(lambda: server.children("worker"))
        with Load(server.url) as load:
            load.goes_on()
            id = eventually(kill_in_mid_training)
            load.goes_on()
        after_the_silence()
        eventually(lambda: ok(server.client.get(f"/trainings/{id}"))["finished_at"])
        training = ok(server.client.get(f"/trainings/{id}"))
        assert training["status"] == "succeeded", training
        assert ok(server.client.get("/models"))["items"][0]["version"] == training["model_version"]
    with database.read() as connection:
        assert connection.scalar(sa.select(tables.trainings.c.attempt).filter_by(id=id)) == 2
    load.assert_stored_once(database_url)


@linux_only
def test_sigterm_finishes_what_was_accepted_and_ends_the_worker(sqlite_url):
    body = b'{"id": "late", "observer": "asha", "value": 7}'
    head = (
        f"POST /score HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer {ADMIN_KEY}\r\n"
        f"Content-Length: {len(body)}\r\nExpect: 100-continue\r\n\r\n"
    )
    with Server(sqlite_url) as server, Load(server.url) as load:
        (worker,) = eventually(lambda: server.children("worker"))
        eventually(lambda: "worker started" in server.output())
        load.goes_on()
        with socket.create_connection(("127.0.0.1", server.port), timeout=60) as caller:
            caller.sendall(head.encode())
            assert caller.recv(1000).startswith(b"HTTP/1.1 100")
            server.process.terminate()
            load.until(lambda: load.unanswered)
            caller.sendall(body)
            assert caller.recv(1000).startswith(b"HTTP/1.1 200")
        assert server.process.wait(120) == 0
        assert not os.path.exists(f"/proc/{worker}")
        assert {line["level"] for line in server.lines()} == {"info"}
    load.assert_stored_once(sqlite_url)
    found, _ = stored(sqlite_url)
    assert dict(found) == load.readings | {"late": 7}
