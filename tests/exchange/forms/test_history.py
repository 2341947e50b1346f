"""Previews, reading again and undoing, which are the same for both servers."""

import time

import pytest

from app.core.training import run
from tests.support.api import listed, ok, refused, review, score
from tests.support.files import imported

YESTERDAY = time.time() - 86_400


@pytest.fixture(params=["kobo", "odk"])
def name(request):
    return request.param


@pytest.fixture
def server(request, name):
    return request.getfixturevalue("central" if name == "odk" else name)


def link(client, name, server, unit=None, **fields):
    settings = server.settings(unit=unit)
    return ok(client.put(f"/forms/{name}", json=settings | {"fields": settings["fields"] | fields}))


def test_undoing_deletes_what_the_form_brought_and_nothing_else(client, database, kobo, poll):
    for id in ("plain", "reviewed", "edited", "withdrawn", "rejected", "filed"):
        kobo.submit(id, 2, YESTERDAY, name="phone", site=f"at {id}")
    kobo.submit("unread", "lots", YESTERDAY)
    poll()
    score(client, id="app")
    kobo.validate("rejected", "not_approved")
    poll()
    review(client, "reviewed")
    ok(client.put("/observations/edited", json={"value": 7}))
    ok(client.delete("/observations/withdrawn"))
    imported(client, "id,observer,value\nfiled,phone,2\n", train=False)
    run.run_now(database, 1)
    learnt = ok(client.get("/models"))["items"][0]["version"]

    assert "2 of the form's readings have been reviewed" in refused(client.post("/forms/kobo/undo"), 409)
    assert len(listed(client)) == 5
    assert ok(client.post("/forms/kobo/undo", params={"force": True}))["observations"] == 4
    assert poll(asked=False).keys() == {"app", "filed"}
    assert {one["id"] for one in ok(client.get("/sites"))["items"]} == {"at withdrawn", "at filed"}
    assert "undone" in ok(client.get(f"/models/{learnt}"))["barred"]
    forms = ok(client.get("/forms"))
    assert (forms["kobo"]["status"], forms["kobo"]["submissions"], forms["unread"]) == ("paused", 0, 0)
    refused(client.post("/forms/kobo/poll"), 409)
    link(client, "kobo", kobo)
    assert poll().keys() == {"app", "filed", "plain", "reviewed", "edited"}


class TestOnOneDatabase:
    @pytest.fixture
    def database_url(self, sqlite_url):
        return sqlite_url

    def test_a_preview_reads_the_latest_and_stores_nothing(self, client, name, server):
        ok(client.delete(f"/forms/{name}"))
        for number in range(21):
            server.submit(f"s{number}", 2.5, YESTERDAY + number, note="wet")
        server.submit("bad", "lots", YESTERDAY + 30)
        server.submit("big", 30, YESTERDAY + 31)
        settings = server.settings(unit="cm")
        settings["fields"]["site"] = "misspelt"
        shown = ok(client.post(f"/forms/{name}/preview", json=settings))
        big, bad, *rest = shown["submissions"]
        assert [(one["observer"], one["value"], one["in_range"]) for one in big["readings"]] == [
            ("asha", 300, False)
        ]
        assert (bad["cause"], len(rest), rest[0]["readings"][0]["value"]) == (
            "value: 'lots' is not a number",
            18,
            25,
        )
        uses = {one["path"]: (one["example"], one["use"]) for one in shown["questions"]}
        assert uses["rain/amount"] == ("30", "value") and uses["note"] == ("wet", None)
        for warning, words in zip(
            shown["warnings"], ("when the server got it", "1 of 19", "'misspelt'"), strict=True
        ):
            assert words in warning
        assert (listed(client), ok(client.get("/forms"))) == ([], {"kobo": None, "odk": None, "unread": 0})
        wrong = {"token": "wrong"} if name == "kobo" else {"password": "wrong"}
        assert "refused the" in refused(client.post(f"/forms/{name}/preview", json=settings | wrong), 424)

    def test_a_preview_shows_no_erased_person(self, client, kobo):
        kobo.submit("a", 1, YESTERDAY)
        score(client)
        ok(client.delete("/observers/asha"))
        assert "asha" not in str(ok(client.post("/forms/kobo/preview", json=kobo.settings())))

    def test_reading_again_mends_a_wrong_mapping_and_keeps_what_people_did(self, client, name, server, poll):
        link(client, name, server, observer="phone", site="phone")
        for id in ("plain", "reviewed", "edited", "withdrawn"):
            server.submit(id, 2, YESTERDAY, phone="p1")
        server.submit("unread", 2, YESTERDAY)
        poll()
        review(client, "reviewed")
        ok(client.put("/observations/edited", json={"value": 7}))
        ok(client.delete("/observations/withdrawn"))
        link(client, name, server)
        poll()
        assert {one["observer"] for one in listed(client)} == {"p1"}

        ok(client.post(f"/forms/{name}/reread"))
        assert poll(asked=False) == {"plain": 2, "reviewed": 2, "edited": 7, "unread": 2}
        assert {(one["observer"], one["site"]) for one in listed(client)} == {("asha", None)}
        assert ok(client.get("/observations/reviewed"))["review"]["verdict"] == "correct"
        assert ok(client.get("/forms"))["unread"] == 0
        before = listed(client)
        ok(client.post(f"/forms/{name}/reread"))
        poll()
        assert [one["revision"] for one in listed(client)] == [one["revision"] for one in before]

        link(client, name, server, unit="cm")
        ok(client.post(f"/forms/{name}/reread"))
        assert set(poll().values()) == {20}
        assert ok(client.get("/observations/reviewed"))["review"] is None

    def test_what_is_undone_can_be_read_afresh_and_leaves_no_false_observer(self, client, name, server, poll):
        link(client, name, server, observer="phone")
        for id in "abc":
            server.submit(id, 2, YESTERDAY, phone=f"phone {id}")
        poll()
        server.edit("a", 3, YESTERDAY + 5)
        poll()
        assert ok(client.post(f"/forms/{name}/undo"))["observations"] == 3
        assert (poll(asked=False), ok(client.get("/observers"))["items"]) == ({}, [])
        link(client, name, server)
        assert poll() == {"a": 3, "b": 2, "c": 2}
