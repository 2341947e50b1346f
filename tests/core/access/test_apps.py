import pytest

from tests.support.api import key_for, ok, queue, refused, review

READING = {"id": "a", "observer": "asha", "value": 500, "latitude": 27.7, "longitude": 85.3}
LIST = {"id": "c", "observer": "mina", "species": [{"name": "Parus major"}, {"name": "Pica pica"}]}


@pytest.fixture
def first(client):
    headers = key_for(client, "submitter", "android")
    ok(client.post("/score", json=READING | {"characteristics": {"age": "15-19"}}, headers=headers))
    return headers


@pytest.fixture
def second(client):
    return key_for(client, "submitter", "kobo")


def test_an_app_outlives_its_key(client, first):
    renamed = ok(client.post("/keys", json={"role": "submitter", "name": "android 2027", "app": "android"}))
    for headers in (key_for(client, "submitter", "android"), {"Authorization": f"Bearer {renamed['key']}"}):
        assert ok(client.get("/observations/a", headers=headers))["latitude"] == 27.7
    refused(client.post("/keys", json={"role": "reviewer", "app": "android"}), 422)


def test_another_apps_id_tells_nothing_of_what_it_holds(client, first, second):
    guesses = [READING, READING | {"latitude": 1}, READING | {"value": 3}]
    answers = {
        refused(client.post("/score", json=guess, params=query, headers=second), 409)
        for guess in guesses
        for query in ({}, {"dry_run": True})
    }
    assert answers == {"id: 'a' is taken by another sender"}


def test_a_form_server_cannot_edit_another_apps_reading_even_when_an_admin_retries_it(client, first, second):
    edit = {"_uuid": "new", "meta/rootUuid": "uuid:a", "observer": "asha", "value": "1"}
    assert ok(client.post("/forms/kobo/submissions", json=edit, headers=second))["status"] == "unread"
    assert ok(client.post("/forms/unread/retry")) == {"read": 0, "unread": 1}
    assert ok(client.get("/observations/a"))["value"] == 500


def test_the_feed_tells_each_app_of_its_own(client, first, second):
    ok(client.post("/score", json={"id": "b", "observer": "bir", "value": 600}, headers=second))
    review(client, "a", "rejected", note="private")
    for headers, ids in ((first, {"a"}), (second, {"b"}), (None, {"a", "b"})):
        items = ok(client.get("/changes", headers=headers))["items"]
        assert {item["data"]["id"] for item in items if "id" in item["data"]} == ids


def test_apps_that_share_a_volunteer_see_and_replace_only_their_own_part(client, first, second):
    refused(client.get("/observers/asha", headers=second), 404)
    told = ok(client.put("/observers/asha", json={"characteristics": {"job": "nurse"}}, headers=second))
    assert (told["characteristics"], told["counts"]["observations"]) == ({"job": "nurse"}, 0)
    ok(client.post("/score", json={"id": "b", "observer": "asha", "value": 1}, headers=second))
    assert ok(client.get("/observations/b", headers=second))["characteristics"] == {"job": "nurse"}
    assert ok(client.get("/observers/asha", headers=first))["characteristics"] == {"age": "15-19"}
    assert ok(client.get("/observers/asha"))["characteristics"] == {"age": "15-19", "job": "nurse"}


def test_a_withdrawal_is_in_the_history_and_an_admin_reverses_it(client, first):
    ok(client.delete("/observations/a", headers=first))
    assert queue(client) == []
    ok(client.post("/observations/a/restore"))
    [withdrawal] = ok(client.get("/observations/a/history"))["withdrawals"]
    assert withdrawal["key_name"] == "android" and withdrawal["restored_at"] >= withdrawal["created_at"]
    assert [item["id"] for item in queue(client)] == ["a"]


@pytest.mark.parametrize("path", ["/checklists/c", "/observations/c%2FParus major"])
def test_a_list_comes_back_as_it_was_when_it_was_withdrawn(client, path):
    ok(client.put("/programs/birds", json={"kind": "checklist", "default": True}))
    ok(client.post("/checklists", json=LIST))
    ok(client.delete("/observations/c%2FPica pica"))
    before = ok(client.get("/checklists/c"))["species"]
    ok(client.delete("/checklists/c"))
    ok(client.post(f"{path}/restore"))
    after = ok(client.get("/checklists/c"))
    assert not after["withdrawn"] and [one["id"] for one in after["species"]] == [one["id"] for one in before]
