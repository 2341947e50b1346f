from tests.support.api import key_for, ok, refused, review, score


def feed(client, headers=None, **query):
    return ok(client.get("/changes", params=query, headers=headers))


def test_the_feed_tells_of_flags_reviews_and_models_in_order(client):
    start = feed(client)["cursor"]
    score(client, 900, id="a")
    review(client, "a", "corrected", true_value=90, note="A zero too many.")
    ok(client.delete("/observations/a/review"))
    version = ok(client.get("/models/active"))["version"]
    ok(client.put("/programs/rainfall", json={"method": "eisma2023"}))
    ok(client.post(f"/models/{version}/activate"))

    flagged, reviewed, reopened, *models = feed(client, cursor=start)["items"]
    assert (flagged["type"], flagged["data"]["id"], flagged["data"]["review"]) == (
        "observation.flagged",
        "a",
        None,
    )
    assert "outside the program's range" in flagged["data"]["score"]["reasons"][0]
    assert (reviewed["type"], reviewed["data"]["review"]["true_value"]) == ("observation.reviewed", 90)
    assert reopened["type"] == "observation.reopened"
    assert models[-1]["type"] == "model.activated"
    assert models[-1]["data"] == {"program": "rainfall", "model_version": version}


def test_a_poll_resumes_where_the_last_one_ended(client):
    start = feed(client)["cursor"]
    for id in "abc":
        score(client, 900, id=id)
    first = feed(client, cursor=start, limit=2)
    second = feed(client, cursor=first["next"], limit=2)
    assert [item["data"]["id"] for item in first["items"] + second["items"]] == ["a", "b", "c"]
    assert second["next"] is None
    assert feed(client, cursor=second["cursor"]) == {"items": [], "next": None, "cursor": second["cursor"]}
    score(client, 900, id="d")
    assert [item["data"]["id"] for item in feed(client, cursor=second["cursor"])["items"]] == ["d"]
    assert "cursor" in refused(client.get("/changes?cursor=yesterday"), 422)


def test_a_withdrawn_observation_leaves_the_feed_and_does_not_stall_it(client):
    start = feed(client)["cursor"]
    score(client, 900, id="a")
    score(client, 900, id="b")
    ok(client.delete("/observations/a"))
    first = feed(client, cursor=start, limit=1)
    assert first["items"] == []
    assert feed(client, cursor=first["next"])["items"][0]["data"]["id"] == "b"


def test_a_submitter_sees_no_places_events_or_other_programs(client):
    ok(client.put("/programs/snow", json={"kind": "reading", "unit": "cm", "minimum": 0, "maximum": 50}))
    ok(client.post("/score?program=snow", json={"observer": "elsewhere", "value": 900}))
    place = {
        "latitude": 27.71234,
        "longitude": 85.34321,
        "event": "the-gauge",
        "photo_url": "https://a.example/p",
    }
    app = key_for(client, "submitter")
    ok(client.post("/score", json={"id": "a", "observer": "asha", "value": 900, **place}, headers=app))
    review(client, "a", "rejected")
    text = client.get("/changes", headers=app).text
    assert "observation.reviewed" in text
    for private in (*place.values(), "elsewhere", "key_name"):
        assert str(private) not in text
