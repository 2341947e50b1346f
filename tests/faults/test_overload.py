import json
import resource
import signal
import socket
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.client import HTTPResponse

import pytest

from app.common import limits
from tests.support.api import ok, score
from tests.support.load import stored
from tests.support.processes import ADMIN_KEY, Server, eventually, linux_only

pytestmark = linux_only

MEGABYTES = 500  # that overload may add to the server's memory


@pytest.fixture
def server(sqlite_url):
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 10_000), most))
    with Server(sqlite_url, "--no-worker") as server:
        score(server.client, id="first")
        idle = server.megabytes()
        yield server
        score(server.client, id="last")
        assert server.megabytes() < idle + MEGABYTES


def head(path, length):
    return (
        f"POST {path} HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer {ADMIN_KEY}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {length}\r\n\r\n"
    ).encode()


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=120)


def answer(caller):
    """Its status, and whether the cause is overload."""
    with HTTPResponse(caller) as response:
        response.begin()
        assert response.status == 200 or (response.status == 503 and response.getheader("retry-after"))
        return response.status, b"than it can take" in response.read()


def all_at_once(server, requests):
    """The server is paused while they are sent, so it finds them all waiting, however fast it is."""
    with ExitStack() as stack:
        callers = [stack.enter_context(connect(server)) for _ in requests]
        eventually(lambda: server.open_files() > len(callers))
        server.process.send_signal(signal.SIGSTOP)
        for caller, (path, content) in zip(callers, requests, strict=True):
            body = json.dumps(content).encode()
            caller.sendall(head(path, len(body)) + body)
        server.process.send_signal(signal.SIGCONT)
        return [answer(caller) for caller in callers]


def test_more_readings_than_can_wait_are_refused_and_the_rest_are_stored_once(server, sqlite_url):
    ids = [f"r{number}" for number in range(limits.OPEN_REQUESTS + 500)]
    answers = all_at_once(server, [("/score", {"id": id, "observer": "asha", "value": 3}) for id in ids])
    assert (503, True) in answers
    acknowledged = [id for id, (status, _) in zip(ids, answers, strict=True) if status == 200]
    assert len(acknowledged) >= limits.WAITING_REQUESTS
    assert Counter(id for id, _ in stored(sqlite_url)[0]) == Counter(["first", *acknowledged])


def test_more_verdicts_than_can_wait_are_refused_and_the_rest_are_stored_once(server, sqlite_url):
    values = [number / 10 for number in range(limits.OPEN_OTHER_REQUESTS + 200)]
    answers = all_at_once(
        server,
        [("/observations/first/review", {"verdict": "corrected", "true_value": value}) for value in values],
    )
    assert (503, True) in answers
    acknowledged = [value for value, (status, _) in zip(values, answers, strict=True) if status == 200]
    assert acknowledged
    assert sorted(value for _, value in stored(sqlite_url)[1]) == acknowledged


def test_many_large_batches_at_once_take_turns_or_are_refused(server, sqlite_url):
    padding = b" " * (limits.BATCH_BYTES // 2)

    def send(number):
        rows = [{"id": f"{number}-{row}", "observer": "asha", "value": 3} for row in range(1_000)]
        body = json.dumps({"observations": rows}).encode()
        with connect(server) as caller:
            for part in (head("/score/batch", len(body) + len(padding)), body, padding):
                caller.sendall(part)
            return answer(caller)

    with ThreadPoolExecutor(48) as pool:
        answers = list(pool.map(send, range(48)))
    acknowledged = {str(number): 1_000 for number, (status, _) in enumerate(answers) if status == 200}
    assert acknowledged
    assert Counter(id.partition("-")[0] for id, _ in stored(sqlite_url)[0]) == acknowledged | {"first": 1}


def test_senders_that_stall_keep_nobody_waiting(server):
    with ExitStack() as stack:
        for _ in range(300):
            stack.enter_context(connect(server)).sendall(head("/score/batch", 200_000) + b" " * 100_000)
        rows = [{"observer": "asha", "value": 3}] * 2_000
        assert len(ok(server.client.post("/score/batch", json={"observations": rows}))["results"]) == 2_000
    # Their leaving is no fault of the server's.
    eventually(lambda: sum(line.get("route") == "/score/batch" for line in server.lines()) == 301)
    assert {line["level"] for line in server.lines()} == {"info"}
