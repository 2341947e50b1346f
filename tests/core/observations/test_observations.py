from app.core.observations import refreshing
from app.core.programs import service as programs
from app.kinds.readings import context
from tests.support.api import listed, ok, queue, refused, review, score, score_all, simulated_rain


def pages(client, **query):
    while True:
        page = ok(client.get("/observations", params=query))
        yield from page["items"]
        if page["next"] is None:
            return
        query["cursor"] = page["next"]


def test_the_queue_gives_the_most_valuable_first_and_pages_miss_nothing(client, database):
    ok(client.put("/programs/rainfall", json={"audit_share": 0}))
    score_all(
        client,
        [reading for reading, _ in simulated_rain(300)] + [{"id": "wild", "observer": "a", "value": 900}],
    )
    refreshing.catch_up(database, 1)  # or scores could change between two pages
    whole = queue(client)
    assert whole[0]["id"] == "wild"
    assert list(pages(client, flagged=True, reviewed=False, limit=7)) == whole
    assert list(pages(client, limit=70)) == listed(client)


def test_filters_narrow_the_list(client):
    score(client, 2.5, "asha", id="a", prior={"mean": 25, "sd": 1}, observed_at="2026-07-01T07:00:00Z")
    score(client, 9, "bir", id="b", event="e", observed_at="2026-07-05T07:00:00Z")
    review(client, "b", "rejected")
    for query, ids in [
        ({"observer": "asha"}, ["a"]),
        ({"observer": "nobody"}, []),
        ({"event": "e"}, ["b"]),
        ({"since": "2026-07-03"}, ["b"]),
        ({"until": "2026-07-03"}, ["a"]),
        ({"error_type": "unit", "reviewed": False}, ["a"]),
        ({"verdict": "rejected"}, ["b"]),
        ({"reviewed": True}, ["b"]),
    ]:
        assert [item["id"] for item in listed(client, **query)] == ids


def test_bad_queries_name_the_parameter(client):
    for query in (
        {"limit": 1001},
        {"cursor": "x"},
        {"cursor": "1_nan", "flagged": True},
        {"flaged": True},
        {"since": "May"},
    ):
        assert next(iter(query)) in refused(client.get("/observations", params=query), 422)


def test_an_edit_keeps_the_old_revision_and_a_new_value_reopens_the_review(client):
    first = score(client, 2.5, id="a1", event="e")
    review(client, "a1", "corrected", true_value=25)
    assert ok(client.put("/observations/a1", json={"photo_url": "https://example.org/a.jpg"}))["review"]
    edited = ok(client.put("/observations/a1", json={"observer": "asha", "value": 25}))
    assert (edited["value"], edited["event"], edited["review"]) == (25, "e", None)
    assert edited["score"]["true_value"]["mode"] == 25
    assert [item["id"] for item in queue(client)] == ["a1"]
    history = ok(client.get("/observations/a1/history"))
    assert [revision["value"] for revision in history["revisions"]] == [2.5, 2.5]
    assert [one["ended"] for one in history["reviews"]] == ["edited"]
    assert score(client, 2.5, id="a1", event="e") == first


def test_a_bad_edit_changes_nothing(client):
    score(client, id="a1")
    assert "value" in refused(client.put("/observations/a1", json={"value": "lots"}), 422)
    assert "id" in refused(client.put("/observations/a1", json={"id": "a2"}), 422)
    refused(client.put("/observations/a2", json={"value": 1}), 404)
    assert ok(client.get("/observations/a1/history"))["revisions"] == []


def test_a_withdrawn_observation_is_not_revived_by_a_retry(client):
    score(client, 900, id="a1")
    ok(client.delete("/observations/a1"))
    score(client, 900, id="a1")
    assert listed(client) == queue(client) == []
    assert ok(client.get("/observations/a1"))["withdrawn"]
    refused(client.post("/observations/a1/review", json={"verdict": "correct"}), 409)
    refused(client.put("/observations/a1", json={"value": 9}), 409)


def test_an_edit_leaves_a_reviewed_observations_flag_as_it_was(client):
    ok(client.put("/programs/rainfall", json={"audit_share": 0}))
    score(client, 2.5, id="a1", prior={"mean": 2.5, "sd": 0.1})
    assert not review(client, "a1")["flagged"]
    assert not ok(client.put("/observations/a1", json={"observed_at": "2999-01-01T00:00:00Z"}))["flagged"]


def test_a_new_verdict_ends_the_call_for_one(client):
    score(client, id="a1")
    review(client, "a1")
    assert "no longer holds" in ok(client.put("/observations/a1", json={"value": 1}))["score"]["reasons"][0]
    review(client, "a1", revision=3)
    edited = ok(client.put("/observations/a1", json={"event": "e"}))
    assert "no longer holds" not in edited["score"]["reasons"][0]


def test_a_withdrawn_reading_does_not_count_as_an_emptied_gauge(client, database):
    score(client, id="gone", observed_at="2026-07-05T07:00:00Z")
    score(client, id="kept", observed_at="2026-07-06T07:00:00Z", event="e")
    ok(client.delete("/observations/gone"))
    with database.read() as connection:
        assert context.of_events(connection, programs.get(connection, 1), ["e"])[0].previous_at is None
