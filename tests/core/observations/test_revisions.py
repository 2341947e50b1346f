import pytest

from tests.support.api import key_for, ok, refused, review, score

LIST = {"observer": "mina", "id": "c", "species": [{"name": "Parus major", "count": 2, "id": "p"}]}


def post_review(client, headers=None, **body):
    return client.post("/observations/a/review", json={"verdict": "correct"} | body, headers=headers)


def held(client):
    view = ok(client.get("/observations/a"))
    return view["revision"], view["value"], view["review"] and view["review"]["verdict"]


@pytest.fixture
def birds(client):
    ok(client.put("/programs/birds", json={"kind": "checklist", "default": True}))
    ok(client.post("/checklists", json=LIST))


def test_a_verdict_never_verifies_a_value_that_its_reviewer_has_not_seen(client):
    reviewer = key_for(client, "reviewer")
    score(client, 9999, id="a")
    ok(client.post("/queue/claim", headers=reviewer))
    ok(client.put("/observations/a", json={"value": 2.3, "prior": {"mean": 23, "sd": 2}}))
    assert "has been edited" in refused(post_review(client, reviewer), 409)
    assert "since revision 1" in refused(post_review(client, reviewer, revision=1), 409)
    for revisions in ({}, {"a": 1}):
        bulk = {"ids": ["a"], "verdict": "correct", "revisions": revisions}
        refused(client.post("/reviews", json=bulk, headers=reviewer), 409)
    assert held(client) == (2, 2.3, None)
    ok(client.post("/queue/claim", headers=reviewer))
    refused(post_review(client), 409)  # another key's claim is no help
    ok(post_review(client, reviewer))
    assert held(client) == (3, 2.3, "correct")


def test_an_edit_of_something_else_does_not_stop_a_verdict(client):
    score(client, id="a")
    ok(client.put("/observations/a", json={"photo_url": "https://example.org/a.jpg"}))
    ok(post_review(client))


def test_a_stale_change_of_any_kind_leaves_a_colleagues_verdict(client):
    score(client, id="a")
    review(client, "a", "rejected", headers=key_for(client, "reviewer"), revision=1)
    refused(post_review(client, revision=1), 409)
    refused(client.put("/observations/a", json={"value": 5, "revision": 1}), 409)
    refused(client.delete("/observations/a/review?revision=1"), 409)
    refused(client.delete("/observations/a?revision=1"), 409)
    assert held(client) == (2, 12, "rejected")


def test_a_repeat_of_any_call_succeeds_and_changes_nothing_however_late(client):
    score(client, id="a")
    calls = [
        lambda: post_review(client, revision=1, verdict="corrected", true_value=15),
        lambda: client.put("/observations/a", json={"value": 5, "revision": 2}),
        lambda: post_review(client, revision=revisions[2]),
        lambda: client.delete(f"/observations/a/review?revision={revisions[3]}"),
    ]
    done, revisions = [], []
    for call in calls:
        revisions.append(held(client)[0])
        ok(call())
        done.append(call)
        state = held(client)
        assert state[0] > revisions[-1]
        for again in done:
            ok(again())
        assert held(client) == state


def test_a_file_gives_no_verdict_on_a_value_that_was_edited_since(client):
    score(client, 23, id="a")
    ok(client.put("/observations/a", json={"value": 2.3}))
    for stale in (
        "id,verdict\na,correct",
        "id,observer,value,verdict\na,asha,23,correct",
        "id,revision,verdict\na,1,correct",
    ):
        assert ok(client.post("/imports", content=stale))["refused"] == 1
    assert ok(client.post("/imports", content="id,revision,verdict\na,2,correct"))["verdicts"] == 1


def test_no_way_in_verifies_an_impossible_value(client):
    score(client, 9999, id="a")
    assert "outside the program's range" in refused(post_review(client), 422)
    refused(client.post("/reviews", json={"ids": ["a"], "verdict": "correct"}), 422)
    for file in (
        "id,verdict\na,correct",
        "observer,value,verdict\nb,9999,correct",
        "observer,value,true_value\nb,1,9999",
    ):
        report = ok(client.post("/imports", content=file))
        assert (report["stored"], report["verdicts"], report["refused"]) == (0, 0, 1)


def test_a_stale_list_does_not_replace_a_verdict_on_one_of_its_records(client, birds):
    seen = ok(client.get("/checklists/c"))["revision"]
    review(client, "p")
    recounted = LIST | {"species": [{"name": "Parus major", "count": 5}]}
    refused(client.put("/checklists/c", json=recounted | {"revision": seen}), 409)
    refused(client.delete(f"/checklists/c?revision={seen}"), 409)
    latest = recounted | {"revision": ok(client.get("/checklists/c"))["revision"]}
    assert ok(client.put("/checklists/c", json=latest)) == ok(client.put("/checklists/c", json=latest))
    refused(client.post("/observations/p/review", json={"verdict": "correct"}), 409)


@pytest.mark.parametrize("name", ["short-toed", "3", "Parus majer", "major"])
def test_stray_text_is_not_taken_for_a_species(client, birds, name):
    body = {"verdict": "corrected", "true_species": name}
    assert "true_species" in refused(client.post("/observations/p/review", json=body), 422)


def test_a_verdicts_spelling_lasts_as_long_as_the_verdict(client, birds):
    def stored_as(name):
        body = {"observer": "x", "species": [{"name": name}]}
        return ok(client.post("/checklists?dry_run=true", json=body))["species"][0]["name"]

    review(client, "p", "corrected", true_species="marsh TIT", new_species=True)
    assert stored_as("Marsh Tit") == "marsh TIT"
    ok(client.delete("/observations/p/review"))
    assert stored_as("Marsh Tit") == "Marsh Tit"
