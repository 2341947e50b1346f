"""Past each stated limit the refusal names it, on a real server whose memory is capped."""

import json
import shutil
import socket
from contextlib import suppress

import pytest

from app.common import limits
from tests.support.api import key_for, ok, refused, score, score_all
from tests.support.processes import Server, linux_only

pytestmark = linux_only

MEGABYTES = 500  # more than it holds when idle
READING = {"observer": "asha", "value": 1}
JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def server(sqlite_template, tmp_path_factory):
    path = shutil.copy(sqlite_template, tmp_path_factory.mktemp("limits"))
    with Server(f"sqlite:///{path}", "--no-worker", requests_per_minute=200) as server:
        ok(server.client.put("/programs/birds", json={"kind": "checklist"}))
        score(server.client)
        server.cap("DATA", (server.megabytes("VmData") + MEGABYTES) << 20)
        yield server


@pytest.fixture
def client(server):
    yield server.client
    score(server.client)


@pytest.mark.parametrize(
    ("path", "limit"),
    [("/score", limits.BODY_BYTES), ("/keys", limits.BODY_BYTES), ("/score/batch", limits.BATCH_BYTES)],
)
def test_a_body_is_taken_up_to_the_limit_and_refused_past_it(client, path, limit):
    body = json.dumps({"/score": READING, "/keys": {"role": "reviewer"}}.get(path, {"observations": []}))
    ok(client.post(path, content=body.ljust(limit), headers=JSON))
    assert f"{limit >> 20} MiB" in refused(
        client.post(path, content=body.ljust(limit + 1), headers=JSON), 413
    )
    # With no length declared, and more than the server could hold.
    stream = (b" " * (1 << 20) for _ in range(MEGABYTES + 100))
    assert f"{limit >> 20} MiB" in refused(client.post(path, content=stream, headers=JSON), 413)


def test_an_endless_header_is_cut_off(server, client):
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as caller:
        caller.sendall(b"GET /health HTTP/1.1\r\nCookie: ")
        with pytest.raises(ConnectionError):
            for _ in range(100):
                caller.sendall(b"a" * (1 << 20))
        with suppress(ConnectionError):
            assert caller.recv(100).startswith(b"HTTP/1.1 400")


@pytest.mark.parametrize("path", ["/score", "/score/batch", "/forms/kobo/submissions", "/checklists"])
def test_deep_nesting_is_refused(client, path):
    for opening, closing in (("[", "]"), ('{"a":', "}")):
        body = '{"observer":' + opening * 100_000 + "1" + closing * 100_000 + "}"
        assert "recursion limit" in refused(client.post(path, content=body, headers=JSON), 422)


def test_a_body_of_millions_of_tiny_values_is_refused_unparsed(client):
    body = '{"observations":[' + "[]," * 10_000_000 + "[]]}"
    assert f"{limits.JSON_VALUES:,} values" in refused(
        client.post("/score/batch", content=body, headers=JSON), 413
    )


@pytest.mark.parametrize(
    ("call", "wrapping"),
    [
        ("POST /score/batch", '{"observations":[%s]}'),
        ("POST /checklists/batch?program=birds", '{"checklists":[{"species":[%s]}]}'),
        ("PUT /taxonomy?program=birds", '{"taxa":[%s]}'),
    ],
)
@pytest.mark.parametrize("objects", [1, 10])
def test_a_million_wrong_fields_get_a_short_refusal(client, call, wrapping, objects):
    fields = ",".join(f'"{number}":0' for number in range(1_000_000 // objects))
    body = wrapping % ",".join(["{" + fields + "}"] * objects)
    response = client.request(*call.split(), content=body, headers=JSON)
    assert response.status_code in (413, 422) or "problem" in ok(response)["results"][0]
    assert len(response.content) < 50_000


@pytest.mark.parametrize(
    ("field", "limit", "make"),
    [
        ("id", limits.ID_LENGTH, lambda size: "é" * size),
        ("observer", limits.ID_LENGTH, lambda size: "é" * size),
        ("photo_url", limits.TEXT_LENGTH, lambda size: "https://example.org/".ljust(size, "a")),
        ("characteristics", limits.CHARACTERISTICS, lambda size: {f"c{n}": "x" for n in range(size)}),
    ],
)
def test_a_field_is_taken_up_to_its_limit_and_refused_past_it(client, field, limit, make):
    ok(client.post("/score", json=READING | {field: make(limit)}))
    detail = refused(client.post("/score", json=READING | {field: make(limit + 1)}), 422)
    assert detail.startswith(field) and str(limit) in detail


def test_a_batch_and_an_event_are_taken_up_to_their_limits_and_refused_past_them(client):
    rows = [
        {"observer": f"o{n}", "value": 12 + n % 2, "event": "crowd"} for n in range(limits.EVENT_READINGS)
    ]
    too_many = client.post("/score/batch", json={"observations": [READING] * (limits.BATCH_ROWS + 1)})
    assert str(limits.BATCH_ROWS) in refused(too_many, 422)
    assert not any("problem" in result for result in score_all(client, rows))
    one_more = client.post("/score", json=READING | {"event": "crowd"})
    assert f"{limits.EVENT_READINGS:,}" in refused(one_more, 422)


def test_a_key_past_its_rate_is_refused_and_other_keys_are_not(client):
    eager = key_for(client, "submitter")
    # Enough to pass the limit even if a new minute starts on the way.
    answers = (client.get("/programs/rainfall", headers=eager) for _ in range(1_000))
    count, refusal = next((n, answer) for n, answer in enumerate(answers) if not answer.is_success)
    assert count >= 200 and "200 requests" in refused(refusal, 429) and refusal.headers["retry-after"]
    refused(client.post("/score", json=READING, headers=eager), 429)


def test_failed_sign_ins_are_limited(client):
    proof = client.get("/ui/sign-in").text.partition('name="proof" value="')[2].partition('"')[0]
    statuses = [
        client.post("/ui/sign-in", data={"key": "wrong", "proof": proof}).status_code
        for _ in range(limits.FAILED_SIGN_INS + 1)
    ]
    assert statuses == [401] * limits.FAILED_SIGN_INS + [429]
