import time

import pytest

from app.exchange.forms import odk, polling
from tests.support.api import listed, ok, queue, refused
from tests.support.remote import Remote, stamp

YESTERDAY = time.time() - 86_400


def error(client):
    return ok(client.get("/forms"))["odk"]["error"]


def revisions(client, id):
    return len(ok(client.get(f"/observations/{id}/history"))["revisions"])


def test_every_page_is_taken_and_central_is_only_read(client, central, poll):
    point = {"type": "Point", "coordinates": [85.3, 27.7, 1400], "properties": {"accuracy": 5}}
    for number in range(5):
        central.submit(f"s{number}", number + 0.5, YESTERDAY + number, site={"spot": point})
    assert poll() == poll() == {f"s{number}": number + 0.5 for number in range(5)}
    assert {(one["latitude"], one["longitude"]) for one in listed(client)} == {(27.7, 85.3)}
    assert [call.path for call in central.calls if call.method != "GET"] == ["/v1/sessions"]
    assert f"submissionDate ge {stamp(YESTERDAY + 4)}" in central.calls[-1].query["$filter"]


def test_each_edit_is_taken_once_and_an_older_revision_never(client, central, poll):
    central.submit("a", 1, YESTERDAY)
    central.submit("b", 5, YESTERDAY + 10)
    poll()
    central.edit("a", 2, YESTERDAY + 20)
    assert poll() == poll() == {"a": 2, "b": 5}
    central.edit("a", 1, YESTERDAY + 30)
    assert (poll()["a"], revisions(client, "a")) == (1, 2)

    central.edit("a", 2, YESTERDAY + 20)
    central.before_page = lambda call: (200, {"value": [central.submissions["a"]]})
    assert poll()["a"] == 1


def test_rejection_and_deletion_withdraw_until_they_are_undone(client, central, poll):
    for id in ("kept", "rejected", "deleted", "withdrawn", "never"):
        central.submit(id, 900, YESTERDAY)
    central.mark("never", reviewState="rejected")
    poll()
    ok(client.delete("/observations/withdrawn"))
    for id in ("rejected", "withdrawn"):
        central.mark(id, reviewState="rejected", updatedAt=stamp(YESTERDAY + 10))
    central.mark("deleted", deletedAt=stamp(YESTERDAY + 10))
    assert poll().keys() == {"kept"}
    for id in ("rejected", "withdrawn", "never"):
        central.mark(id, reviewState="approved", updatedAt=stamp(YESTERDAY + 20))
    assert poll().keys() == {one["id"] for one in queue(client)} == {"kept", "rejected", "never"}
    central.mark("deleted", deletedAt=None)
    ok(client.post("/forms/odk/reread"))
    assert "deleted" in poll()


def test_a_poll_does_not_bring_an_erased_person_back(client, central, poll):
    point = {"type": "Point", "coordinates": [85.3, 27.7]}
    central.submit("seen", 2, YESTERDAY, spot=point, picture="me.jpg")
    poll()
    central.submit("unseen", 3, YESTERDAY)
    central.submit("unreadable", "lots", YESTERDAY)
    central.submit("other", 4, YESTERDAY, name="bir")
    ok(client.delete("/observers/asha"))
    assert poll() == {"seen": 2, "other": 4}
    for id in ("seen", "unseen"):
        central.edit(id, 5, time.time() + 1)
    assert poll() == {"seen": 2, "other": 4}
    assert not any(personal in str(listed(client)) for personal in ("asha", "me.jpg"))
    assert ok(client.get("/observations/seen"))["latitude"] is None
    assert ok(client.get("/forms"))["unread"] == 0


class TestOnOneDatabase:
    @pytest.fixture
    def database_url(self, sqlite_url):
        return sqlite_url

    def test_approval_in_central_does_not_undo_an_edit_made_here(self, client, central, poll):
        central.submit("a", 1, YESTERDAY)
        poll()
        ok(client.put("/observations/a", json={"value": 10}))
        central.mark("a", reviewState="approved", updatedAt=stamp(YESTERDAY + 10))
        assert poll() == {"a": 10}

    def test_a_fault_between_pages_loses_nothing(self, client, central, poll):
        for number in range(5):
            central.submit(f"s{number}", 1, YESTERDAY + number)
        central.before_page = lambda call: (502, b"<html>") if "$skiptoken" in call.query else None
        for _ in range(4):
            assert (len(poll()), error(client)) == (2, "ODK Central answered 502 Bad Gateway.")
        central.before_page = lambda call: None
        assert (len(poll()), error(client)) == (5, None)

    def test_changes_made_during_a_poll_or_committed_late_are_taken_by_the_next(self, central, poll):
        for number in range(3):
            central.submit(f"s{number}", 1, YESTERDAY + number)

        def edit_meanwhile(call):
            if "$skiptoken" in call.query:
                central.before_page = lambda call: None
                central.edit("s2", 2, time.time())
                central.edit("s0", 2, time.time() + 3_600)

        central.before_page = edit_meanwhile
        assert poll() == {"s0": 2, "s1": 1, "s2": 1}
        central.submit("late", 7, time.time() - 120)
        assert poll() == {"s0": 2, "s1": 1, "s2": 2, "late": 7}

    def test_an_expired_session_is_replaced_and_an_older_central_works(self, central, poll):
        poll()
        central.sessions.clear()
        central.lists_deleted = False
        central.submit("a", 1, YESTERDAY)
        assert poll() == {"a": 1}

    def test_a_forms_past_is_history_unless_it_is_asked_for(self, client, central, poll):
        central.submit("old", 900, YESTERDAY - 400 * 86_400)
        central.submit("new", 900, YESTERDAY)
        assert poll().keys() == {"old", "new"}
        assert [one["id"] for one in queue(client)] == ["new"]

        ok(client.delete("/forms/odk"))
        ok(client.put("/forms/odk", json=central.settings(queue_history=True)))
        central.submit("asked", 900, YESTERDAY - 400 * 86_400)
        poll()
        assert {one["id"] for one in queue(client)} == {"new", "asked"}
        assert {item["data"].get("id") for item in ok(client.get("/changes"))["items"]} - {None} == {"new"}

    def test_a_skipped_question_hides_no_other_of_its_usual_names(self, client, central, poll):
        ok(client.put("/forms/odk", json=central.settings(fields={})))
        skipped = dict.fromkeys(("date", "observer", "value", "site")) | {"a": {"station": None}}
        given = {"start": "2026-07-01T07:00:00.000+05:45", "username": "bir", "b": {"station": "mill"}}
        central.submit("a", 1, YESTERDAY, **skipped, **given)
        assert poll() == {"a": 1}
        [one] = listed(client)
        assert (one["observed_at"], one["observer"], one["site"]) == (
            "2026-07-01T01:15:00+00:00",
            "bir",
            "mill",
        )

    def test_an_unreadable_submission_holds_up_no_other(self, client, central, poll):
        central.submit("blank", None, YESTERDAY)
        central.submit("locked", None, YESTERDAY + 1)
        central.mark("locked", status="notDecrypted")
        central.submit("good", 3, YESTERDAY + 2)
        assert poll() == poll() == {"good": 3}
        causes = {one["submission_id"]: one["cause"] for one in ok(client.get("/forms/unread"))["items"]}
        assert causes == {"blank": "value: the question 'rain/amount' has no answer", "locked": odk.ENCRYPTED}

    def test_no_link_or_redirect_takes_credentials_elsewhere(self, client, central, poll):
        for number in range(3):
            central.submit(f"s{number}", 1, YESTERDAY + number)
        with Remote() as elsewhere:
            central.public_url = elsewhere.url
            assert len(poll()) == 3
            assert "password" in refused(
                client.put("/forms/odk", json=central.settings(url=elsewhere.url, password=None)), 422
            )
            central.answer = lambda call: (307, b"", {"Location": elsewhere.url + call.target})
            for _ in ("with a session", "signing in"):
                poll()
                assert "redirects" in error(client)
                ok(client.put("/forms/odk", json=central.settings(password=None)))
        assert elsewhere.calls == []

    def test_a_failed_poll_names_its_cause_and_no_secret(self, client, central, poll, monkeypatch, capsys):
        shown = ""
        for changes, answer, cause in (
            ({"password": central.PASSWORD + "!"}, None, "refused the email and password"),
            ({"project": 4}, None, "Check the project's number"),
            ({}, lambda call: (200, b"<html>"), "not one of ODK Central's"),
            ({}, lambda call: (200, {"value": [3]}), "no id or time"),
            ({}, lambda call: (500, call.headers["authorization"].encode()), "answered 500"),
            ({}, central.hang, "did not answer within"),
        ):
            if answer == central.hang:
                monkeypatch.setattr(odk, "ANSWER_SECONDS", 0.2)
            shown += client.put("/forms/odk", json=central.settings(**changes)).text
            central.before_page = answer
            poll()
            assert cause in error(client)
            shown += client.get("/forms").text
        shown += client.get("/actions").text + capsys.readouterr().err
        assert not any(secret in shown for secret in (central.PASSWORD, *central.sessions))

    def test_a_server_that_keeps_failing_is_left_to_rest(self, database, central, poll):
        central.before_page = lambda call: (503,)
        for _ in range(6):
            poll()
        for minutes, count in ((10, 0), (16, 1)):
            with database.write() as connection:
                polling.make_due(connection, time.time() + minutes * 60)
                assert len(polling.due(connection)) == count
