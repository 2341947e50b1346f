import json
import logging
import subprocess
from contextlib import suppress

import httpx
import pytest
from fastapi.testclient import TestClient

from app.common.settings import Settings
from app.core.reports import observers
from app.main import create_app
from tests.support.api import ok, refused, review, score
from tests.support.processes import ADMIN_KEY, COMMAND, environment, eventually, free_port

PERSONAL = "asha-gurung"


@pytest.fixture
def logged(sqlite_url, capfd):
    """Runs something against the application, and gives its result and the log's lines."""

    def run(action):
        app = create_app(Settings(database_url=sqlite_url, admin_key=ADMIN_KEY))
        headers = {"Authorization": f"Bearer {ADMIN_KEY}"}
        with TestClient(app, headers=headers, raise_server_exceptions=False) as client:
            capfd.readouterr()
            result = action(client)
        text = capfd.readouterr().err
        assert PERSONAL not in text and ADMIN_KEY not in text
        return result, [json.loads(line) for line in text.splitlines()]

    return run


def test_each_request_is_one_line_with_its_id_and_nothing_that_was_sent(logged):
    def calls(client):
        score(client, observer=PERSONAL, id=PERSONAL, characteristics={"village": PERSONAL})
        review(client, PERSONAL, note=PERSONAL)
        refused(client.request(PERSONAL, f"/{PERSONAL}?{PERSONAL}"), 404)
        refused(client.get("/keys", headers={"Authorization": f"Bearer {PERSONAL}"}), 401)
        ok(client.get("/health"))
        return client.get(f"/observers/{PERSONAL}", headers={"X-Request-Id": PERSONAL})

    last, lines = logged(calls)
    assert [(line["method"], line["route"], line["status"], line["key_id"]) for line in lines] == [
        ("POST", "/score", 200, 1),
        ("POST", "/observations/{id}/review", 200, 1),
        ("other", "other", 404, None),
        ("GET", "/keys", 401, None),
        ("GET", "/observers/{id}", 200, 1),
    ]
    assert len({line["request_id"] for line in lines}) == len(lines)
    assert lines[-1]["request_id"] == last.headers["x-request-id"]


def test_a_failure_is_logged_under_the_requests_id_without_its_text(logged, monkeypatch):
    def broken(connection, program, id, app):
        try:
            float(id)
        except ValueError as error:
            raise KeyError(id) from error

    monkeypatch.setattr(observers, "get", broken)
    response, lines = logged(lambda client: client.get(f"/observers/{PERSONAL}"))
    assert PERSONAL not in refused(response, 500)
    assert [line["request_id"] for line in lines] == [response.headers["x-request-id"]] * 2
    (exception,) = [line["exception"] for line in lines if "exception" in line]
    assert (exception["type"], exception["cause"]["type"]) == ("KeyError", "ValueError")
    assert exception["frames"][-1].endswith(" broken")


def test_libraries_lines_are_structured_and_lose_what_they_quote(logged):
    def speak(_):
        logging.getLogger("dbos").warning(f"a statement failed\n[parameters: {PERSONAL}]")
        logging.getLogger("uvicorn.error").error("it broke", exc_info=ValueError(PERSONAL))
        logging.getLogger("uvicorn.access").info(f"GET /observers/{PERSONAL}")
        logging.getLogger("urllib3").info(f"GET https://example.org/{PERSONAL}")

    _, lines = logged(speak)
    assert [(line["logger"], line["event"]) for line in lines] == [
        ("dbos", "a statement failed"),
        ("uvicorn.error", "it broke"),
    ]


def test_a_log_that_nobody_reads_does_not_stop_the_answers(sqlite_url):
    def alive():
        with suppress(httpx.TransportError):
            return client.get("/health").is_success

    port = free_port()
    command = [*COMMAND, "serve", "--no-worker", "--port", str(port)]
    with (
        subprocess.Popen(command, env=environment(sqlite_url), stderr=subprocess.PIPE) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60) as client,
    ):
        try:
            eventually(alive)
            for _ in range(1_000):  # over twice what a pipe holds
                refused(client.get("/keys"), 401)
            server.terminate()
            assert server.wait(60) == 0
        finally:
            server.kill()
