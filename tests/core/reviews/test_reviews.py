import time

from app.core.reviews import claims
from tests.support.api import key_for, ok, queue, refused, review, score, score_all


def wild(client, count):
    score_all(client, [{"id": f"w{n}", "observer": "a", "value": 300 + n} for n in range(count)])


def claim(client, **body):
    return [item["id"] for item in ok(client.post("/queue/claim", json=body))["items"]]


def test_a_review_leaves_the_queue_and_the_submitted_value_alone(client):
    wild(client, 1)
    reviewed = review(client, "w0", "corrected", true_value=30, note="A slip.")
    assert (reviewed["value"], reviewed["review"]["true_value"]) == (300, 30)
    assert queue(client) == []


def test_undo_goes_back_one_review_and_the_history_keeps_each_with_its_key(client):
    wild(client, 1)
    review(client, "w0", "rejected", headers=key_for(client, "reviewer"))
    review(client, "w0", "cannot_tell")
    ok(client.delete("/observations/w0/review"))
    assert ok(client.get("/observations/w0"))["review"]["verdict"] == "rejected"
    ok(client.delete("/observations/w0/review"))
    assert len(queue(client)) == 1
    refused(client.delete("/observations/w0/review"), 404)
    history = ok(client.get("/observations/w0/history"))["reviews"]
    assert [(one["key_name"], one["ended"]) for one in history] == [
        ("reviewer", "undone"),
        ("FIELDCHECK_ADMIN_KEY", "undone"),
    ]


def test_a_submitter_sees_the_verdict_but_not_who_gave_it(client):
    app = key_for(client, "submitter")
    ok(client.post("/score", json={"id": "w0", "observer": "asha", "value": 900}, headers=app))
    review(client, "w0", "rejected")
    seen = ok(client.get("/observations/w0", headers=app))["review"]
    assert (seen["verdict"], seen["key_name"]) == ("rejected", None)


def test_a_true_value_goes_with_corrected_and_lies_in_range(client):
    score(client, id="a1")
    for body in (
        {"verdict": "corrected"},
        {"verdict": "rejected", "true_value": 3},
        {"verdict": "corrected", "true_value": 2500},
    ):
        assert "true_value" in refused(client.post("/observations/a1/review", json=body), 422)


def test_a_bulk_verdict_is_given_to_all_or_to_none(client):
    wild(client, 3)
    assert "lost" in refused(
        client.post("/reviews", json={"ids": ["w0", "lost"], "verdict": "rejected"}), 404
    )
    assert len(queue(client)) == 3
    ok(client.post("/reviews", json={"ids": ["w0", "w1"], "verdict": "rejected"}))
    assert [item["id"] for item in queue(client)] == ["w2"]


def test_voiding_a_keys_verdicts_requeues_them_and_asks_for_a_training(client):
    careless = ok(client.post("/keys", json={"role": "reviewer"}))
    headers = {"Authorization": f"Bearer {careless['key']}"}
    for id in ("before", "after", "overruled", "others"):
        score(client, 0, id=id)
    review(client, "before", "rejected", headers)
    review(client, "overruled")
    since = review(client, "others")["review"]["created_at"]
    review(client, "after", "rejected", headers)
    review(client, "overruled", "rejected", headers)

    result = ok(client.post(f"/keys/{careless['id']}/void", json={"since": since}))
    assert (result["voided"], result["requeued"]) == (2, 1)
    assert [item["id"] for item in queue(client)] == ["after"]
    assert ok(client.get("/observations/overruled"))["review"]["verdict"] == "correct"
    assert ok(client.get(f"/trainings/{result['training']}"))["status"] == "queued"


def test_two_reviewers_are_not_handed_the_same_item(client):
    wild(client, 3)
    mine, theirs = claim(client, reviewer="a"), claim(client, reviewer="b", count=5)
    assert sorted(mine + theirs) == ["w0", "w1", "w2"]
    assert claim(client, reviewer="a") == mine


def test_a_skipped_item_goes_to_someone_else(client):
    wild(client, 2)
    first = claim(client, reviewer="a")
    assert claim(client, reviewer="a", skip=first) != first
    assert claim(client, reviewer="b") == first


def test_a_claim_expires(client, database):
    wild(client, 1)
    with database.write() as connection:
        assert claims.take(connection, claims.Holder(1, 1, "a"), time.time())
        assert not claims.take(connection, claims.Holder(1, 1, "b"), time.time())
        assert claims.take(connection, claims.Holder(1, 1, "b"), time.time() + claims.CLAIM_SECONDS + 1)
