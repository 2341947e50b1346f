import math
import time

import pytest
from standardwebhooks import Webhook

from app.exchange.webhooks import outbox, sending
from tests.support.api import key_for, ok, refused, review, score
from tests.support.remote import Remote, closed_port


@pytest.fixture
def receiver():
    with Remote() as receiver:
        yield receiver


def subscribe(client, url, **fields):
    return ok(client.post("/webhooks", json={"url": url, **fields}))


def deliver(database):
    """Do the worker's part, without waiting until a retry is due."""
    outbox.collect(database, time.time())
    turns = outbox.collect(database, math.inf)
    for turn in turns:
        sending.attempt(database, turn["id"], turn["turn"])
    return turns


def log(client, webhook, **query):
    return ok(client.get(f"/webhooks/{webhook['id']}/deliveries", params=query))["items"]


def test_changes_from_now_on_are_sent_signed_and_as_the_feed_shows_them(client, database, receiver):
    score(client, 900, id="before")
    webhook = subscribe(client, receiver.url + "/hook")
    score(client, 900, id="a", observer="आशा")
    review(client, "a", "corrected", true_value=90)
    deliver(database)
    sent = [Webhook(webhook["secret"]).verify(call.body, dict(call.headers)) for call in receiver.calls]
    assert sent == ok(client.get("/changes"))["items"][-2:]
    assert [(one["message_id"], one["status"]) for one in reversed(log(client, webhook))] == [
        (call.headers["webhook-id"], "delivered") for call in receiver.calls
    ]


def test_a_webhook_hears_only_of_its_types_and_its_program(client, database, receiver):
    subscribe(client, receiver.url, types=["observation.reviewed"])
    ok(client.put("/programs/snow", json={"kind": "reading", "unit": "cm", "minimum": 0, "maximum": 50}))
    other = ok(client.post("/webhooks?program=snow", json={"url": receiver.url}))
    score(client, 900, id="a")
    review(client, "a", "rejected")
    deliver(database)
    assert [call.json()["type"] for call in receiver.calls] == ["observation.reviewed"]
    refused(client.delete(f"/webhooks/{other['id']}"), 404)


def test_a_job_that_runs_twice_sends_once(client, database, receiver):
    subscribe(client, receiver.url)
    score(client, 900)
    [turn] = deliver(database)
    sending.attempt(database, turn["id"], turn["turn"])
    assert deliver(database) == []
    assert len(receiver.calls) == 1


def test_retries_back_off_for_days_and_then_an_admin_can_send_again(client, database, receiver):
    receiver.answer = lambda call: (500,)
    webhook = subscribe(client, receiver.url)
    score(client, 900)
    waits = []
    while turns := deliver(database):
        waits.append(turns[0]["due_at"] - time.time())
    assert waits == sorted(waits)
    assert sum(waits) > 3 * 86_400
    [failed] = log(client, webhook, status="failed")
    assert [attempt["status_code"] for attempt in failed["attempts"]] == [500] * len(waits)
    assert ok(client.get("/webhooks"))["items"][0]["failed"] == 1

    receiver.answer = lambda call: (200,)
    assert ok(client.post(f"/webhooks/{webhook['id']}/retry")) == {"deliveries": 1}
    deliver(database)
    assert log(client, webhook)[0]["status"] == "delivered"
    assert len({call.headers["webhook-id"] for call in receiver.calls}) == 1


def test_gone_switches_a_webhook_off_and_switching_it_on_catches_up(client, database, receiver):
    receiver.answer = lambda call: (410,)
    webhook = subscribe(client, receiver.url)
    score(client, 900, id="a")
    deliver(database)
    score(client, 900, id="b")
    assert deliver(database) == []
    receiver.answer = lambda call: (200,)
    ok(client.put(f"/webhooks/{webhook['id']}", json={"enabled": True}))
    deliver(database)
    assert [call.json()["data"]["id"] for call in receiver.calls] == ["a", "a", "b"]


def test_the_log_is_kept_for_a_month_but_what_is_pending_stays(client, database, receiver):
    receiver.answer = lambda call: (200 if call.json()["data"]["id"] == "a" else 500,)
    webhook = subscribe(client, receiver.url)
    score(client, 900, id="a")
    score(client, 900, id="b")
    deliver(database)
    for days, left in ((29, ["pending", "delivered"]), (31, ["pending"])):
        with database.write() as connection:
            outbox.forget_old(connection, time.time() + days * 86_400)
        assert [one["status"] for one in log(client, webhook)] == left
    ok(client.delete(f"/webhooks/{webhook['id']}"))
    assert deliver(database) == []


class TestOnOneDatabase:
    @pytest.fixture
    def database_url(self, sqlite_url):
        return sqlite_url

    def test_retry_after_is_heeded(self, client, database, receiver):
        receiver.answer = lambda call: (429, b"", {"Retry-After": "3000"})
        subscribe(client, receiver.url)
        score(client, 900)
        before = time.time()
        deliver(database)
        assert [len(outbox.collect(database, before + wait)) for wait in (2999, 4000)] == [0, 1]

    def test_the_log_says_why_an_attempt_failed(self, client, database, receiver, monkeypatch):
        with (
            closed_port() as closed,
            Remote(lambda call: (307, b"", {"Location": receiver.url})) as moved,
            Remote() as hanging,
        ):
            hanging.answer = hanging.hang
            for url, seconds, cause in (
                (closed, 60, "could not be reached"),
                (moved.url, 60, "Redirects are not followed"),
                (hanging.url, 0.1, "did not answer within"),
            ):
                monkeypatch.setattr(sending, "ANSWER_SECONDS", seconds)
                webhook = subscribe(client, url)
                ok(client.post(f"/webhooks/{webhook['id']}/test"))
                deliver(database)
                assert cause in log(client, webhook)[0]["attempts"][0]["error"]
        assert receiver.calls == []

    def test_nothing_is_sent_about_an_observation_that_was_withdrawn(self, client, database, receiver):
        webhook = subscribe(client, receiver.url)
        score(client, 900, id="a")
        ok(client.delete("/observations/a"))
        deliver(database)
        assert (receiver.calls, log(client, webhook)[0]["status"]) == ([], "dropped")

    def test_secrets_are_sent_but_never_shown_again(self, client, database, receiver):
        receiver.answer = lambda call: (500, call.target.encode())
        webhook = subscribe(client, receiver.url.replace("//", "//app:hush1@") + "/hush2?token=hush3")
        score(client, 900)
        deliver(database)
        assert receiver.calls[0].target == "/hush2?token=hush3"
        assert receiver.calls[0].headers["authorization"].startswith("Basic ")
        paths = ("/webhooks", f"/webhooks/{webhook['id']}/deliveries", "/actions")
        shown = "".join(client.get(path).text for path in paths)
        assert "webhook created" in shown
        assert "hush" not in shown
        assert webhook["secret"] not in shown

    def test_only_an_admin_sets_an_address_and_it_must_be_one(self, client, receiver):
        for role in ("submitter", "reviewer"):
            refused(client.post("/webhooks", json={"url": receiver.url}, headers=key_for(client, role)), 403)
        for url in (
            "app.example/hook",
            "ftp://app.example",
            "http://",
            "http://app.example:99999",
            "http://[x",
        ):
            assert "url: must be an address" in refused(client.post("/webhooks", json={"url": url}), 422)
