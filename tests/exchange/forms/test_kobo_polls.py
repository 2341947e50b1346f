import json
import time
from hashlib import blake2b

import pytest

from app.exchange.forms import kobo as kobo_api
from app.exchange.forms import serials
from app.storage.database import to_json
from app.storage.tables.forms import form_submissions
from tests.support.api import key_for, listed, ok, queue, refused
from tests.support.files import imported

YESTERDAY = time.time() - 86_400


def post(client, content, headers=None):
    return ok(client.post("/forms/kobo/submissions", json=content, headers=headers))["status"]


def form(client):
    return ok(client.get("/forms"))["kobo"]


def test_what_kobo_never_posts_arrives(client, kobo, poll):
    app = key_for(client, "submitter")
    for id in ("edited", "rejected", "deleted", "held"):
        assert post(client, kobo.submit(id, 1, YESTERDAY), app) == "stored"
    kobo.submit("outage", 2, YESTERDAY)
    kobo.edit("edited", 3)
    kobo.validate("rejected", "not_approved")
    kobo.validate("held", "on_hold")
    assert poll() == poll() == {"edited": 3, "deleted": 1, "held": 1, "outage": 2}
    assert ok(client.get("/observations/held"))["revision"] == 1

    gone = kobo.submissions.pop("deleted")
    kobo.validate("rejected", "approved")
    kobo.edit("edited", 1)
    assert poll() == {"edited": 1, "rejected": 1, "held": 1, "outage": 2}
    kobo.submissions["deleted"] = gone
    assert poll()["deleted"] == 1
    assert {call.method for call in kobo.calls} == {"GET"}
    assert (form(client)["status"], form(client)["submissions"]) == ("working", 5)


class TestOnOneDatabase:
    @pytest.fixture
    def database_url(self, sqlite_url):
        return sqlite_url

    def test_a_post_that_comes_after_the_poll_is_a_duplicate(self, client, kobo, poll):
        app = key_for(client, "submitter")
        late, original = kobo.submit("late", 1, YESTERDAY), kobo.submit("a", 1, YESTERDAY)
        post(client, original, app)
        kobo.edit("a", 2)
        poll()
        forged = kobo.edit("late", 99)
        assert [post(client, one, app) for one in (late, original, forged)] == ["duplicate"] * 3
        assert {one["id"]: one["value"] for one in listed(client)} == {"late": 1, "a": 2}
        assert ok(client.get("/forms"))["unread"] == 0

    def test_between_sweeps_only_what_is_new_is_asked_for(self, client, kobo, poll, monkeypatch):
        monkeypatch.setattr(kobo_api, "SWEPT_A_MINUTE", 1)
        last = [kobo.submit(id, 1, YESTERDAY) for id in "abc"][-1]
        poll(asked=False)
        kobo.edit("a", 2)
        kobo.submit("d", 1, YESTERDAY)
        kobo.calls.clear()
        assert poll(asked=False) == dict.fromkeys("abcd", 1)
        assert [json.loads(call.query["query"]) for call in kobo.calls] == [{"_id": {"$gt": last["_id"]}}]
        later = time.time() + 181
        monkeypatch.setattr(time, "time", lambda: later)
        assert poll(asked=False)["a"] == 2

    def test_a_deletion_or_a_fault_during_a_sweep_withdraws_no_other(self, client, kobo, poll):
        for id in "abcde":
            kobo.submit(id, 1, YESTERDAY)
        poll()
        kobo.before_page = lambda call: None if '"$gt":0' in call.query["query"] else (502,)
        for _ in range(4):
            assert (len(poll()), form(client)["status"]) == (5, "failing")

        def delete_meanwhile(call):
            if '"$gt":0' not in call.query["query"]:
                kobo.submissions.pop("a", None)

        kobo.before_page = delete_meanwhile
        assert poll().keys() >= set("bcde")
        assert poll().keys() == set("bcde")

    def test_a_project_that_is_cleared_or_changed_keeps_its_readings(self, client, kobo, poll, monkeypatch):
        monkeypatch.setattr(serials, "MOST_DELETED", 2)
        for id in "abcde":
            kobo.submit(id, 1, YESTERDAY)
        poll()
        kobo.submissions = {id: kobo.submissions[id] for id in "de"}
        assert (len(poll()), form(client)["cleared"]) == (5, 3)
        del kobo.submissions["d"]
        assert poll().keys() == set("abce")
        kobo.DATA, kobo.submissions = "/api/v2/assets/aNew/data/", {}
        ok(client.put("/forms/kobo", json=kobo.settings(form="aNew")))
        assert (poll().keys(), form(client)["status"]) == (set("abce"), "working")

    def test_an_older_server_has_no_lasting_uuid_and_may_repeat_one(self, kobo, poll):
        kobo.has_roots = False
        kobo.submit("a", 1, YESTERDAY)
        twin = kobo.submit("twin", 5, YESTERDAY)
        kobo.submissions["twin"]["_uuid"] = "a"
        poll()
        for amount in (2, 3):
            kobo.edit("a", amount)
        assert poll() == {"a": 3, f"a-{twin['_id']}": 5}
        kobo.submissions["twin"]["rain/amount"] = "6"  # its bulk edits change no id
        assert poll() == {"a": 3, f"a-{twin['_id']}": 6}

    def test_an_edit_made_here_outlives_a_late_photo_and_an_edit_to_another_answer(self, client, kobo, poll):
        kobo.submit("a", 1, YESTERDAY, site="mill")
        poll()
        ok(client.put("/observations/a", json={"value": 10}))
        photo = {"mimetype": "image/jpeg", "download_url": f"{kobo.url}/p", "question_xpath": "gauge"}
        kobo.submissions["a"]["_attachments"] = [photo]
        assert (poll(), listed(client)[0]["photo_url"]) == ({"a": 10}, f"{kobo.url}/p")
        kobo.edit("a", 1, site=None)
        assert (poll(), listed(client)[0]["site"]) == ({"a": 10}, None)
        kobo.edit("a", 2)
        assert poll() == {"a": 2}

    def test_what_the_first_release_took_is_not_taken_again(self, client, database, kobo, poll):
        content = kobo.submit("a", 1, YESTERDAY)
        post(client, content)
        ok(client.put("/observations/a", json={"value": 10, "observer": "bir"}))
        said = [
            one for one in sorted(kobo_api.submission_of(content, 0).answers.items()) if one[0][:2] != "__"
        ]
        digest = blake2b(to_json(said).encode(), key=b"seeded", digest_size=8).hexdigest()
        with database.write() as connection:
            connection.execute(
                form_submissions.update().values(digests=[digest], versions=[], readings={"": None})
            )
        assert (poll(), listed(client)[0]["observer"]) == ({"a": 10}, "bir")
        ok(client.post("/forms/kobo/reread"))
        assert (poll(), listed(client)[0]["observer"]) == ({"a": 10}, "asha")
        kobo.edit("a", 2)
        assert poll() == {"a": 2}

    def test_its_past_is_history_and_its_export_doubles_nothing(self, client, kobo, poll):
        kobo.submit("old", 900, YESTERDAY - 400 * 86_400)
        kobo.submit("new", 900, YESTERDAY)
        filed = kobo.submit("filed", 4, YESTERDAY)
        header = "who/name;rain/amount;_uuid;_submission_time"
        report = imported(client, f"{header}\nasha;4;filed;{filed['_submission_time']}\n", train=False)
        assert poll() == {"old": 900, "new": 900, "filed": 4}
        assert [one["id"] for one in queue(client) if one["value"] == 900] == ["new"]
        ok(client.delete(f"/imports/{report['id']}"))
        assert poll().keys() == {"old", "new", "filed"}

    def test_a_failed_poll_names_its_cause_and_no_secret(self, client, kobo, poll, capsys):
        backwards = {"next": "more", "results": [kobo.submit(id, 1, YESTERDAY) for id in "ab"][::-1]}
        shown = ""
        for changes, answer, cause in (
            ({"token": kobo.TOKEN + "x"}, None, "refused the token"),
            ({"form": "aOther"}, None, "Check the project's id"),
            ({}, (200, b"<html>"), "not one of KoboToolbox's"),
            ({}, (200, {"results": [{}]}), "no _id"),
            ({}, (200, backwards), "in the order"),
            ({}, (302, b"", {"Location": f"{kobo.url}/login"}), "redirects"),
        ):
            assert ok(client.put("/forms/kobo", json=kobo.settings(**changes)))["status"] == "waiting"
            kobo.before_page = lambda call, answer=answer: answer
            assert (poll(), form(client)["status"]) == ({}, "failing")
            assert cause in form(client)["error"]
            shown += str(form(client))
        assert kobo.TOKEN not in shown + client.get("/actions").text + capsys.readouterr().err
        assert ok(client.put("/forms/kobo", json={}))["status"] == "posts_only"
        assert "a token" in refused(client.post("/forms/kobo/poll"), 409)
