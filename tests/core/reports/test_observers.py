import pytest
import sqlalchemy as sa

from app.common import limits
from app.core.models import versions
from app.core.observers import profiles
from app.core.programs import service as programs
from tests.support.api import ok, refused, review, score


def test_scoring_adds_characteristics_and_put_replaces_them(client):
    score(client, characteristics={"education": "bachelor"})
    score(client, id="a1", characteristics={"age": 2, "education": None})
    assert ok(client.get("/observations/a1"))["characteristics"]["age"] == "2"
    assert ok(client.get("/observers/asha"))["characteristics"] == {"education": "bachelor", "age": "2"}
    assert ok(client.put("/observers/asha", json={"characteristics": {"a": "b"}}))["characteristics"] == {
        "a": "b"
    }


def test_characteristics_cannot_pile_up_past_the_limit(client):
    score(client, characteristics={str(n): "x" for n in range(limits.CHARACTERISTICS)})
    body = {"observer": "asha", "value": 1, "characteristics": {"more": "x"}}
    assert "characteristics" in refused(client.post("/score", json=body), 422)


def test_an_observer_has_counts_a_community_and_a_message(client):
    review(client, score(client, 2.5)["id"], "corrected", true_value=25)
    score(client)
    observer = ok(client.get("/observers/asha"))
    assert (observer["counts"]["observations"], observer["counts"]["errors"]) == (2, 1)
    assert sum(observer["community"].values()) == pytest.approx(1)
    assert ok(client.get("/observers/asha/message"))["message"] == observer["message"]


def test_a_search_takes_its_text_literally(client):
    for observer in ("100%", "1000", "Asha"):
        score(client, observer=observer)
    for text, found in (("0%", "100%"), ("ash", "Asha")):
        assert [one["id"] for one in ok(client.get("/observers", params={"search": text}))["items"]] == [
            found
        ]


def test_a_correction_within_the_tolerance_is_not_counted_as_an_error(client):
    ok(client.put("/programs/rainfall", json={"tolerance": 1}))
    for truth in (12.5, 15, 1e-320):
        review(client, score(client, 12)["id"], "corrected", true_value=truth)
    assert ok(client.get("/observers/asha"))["counts"]["errors"] == 2


def test_a_profile_made_before_a_verdict_is_not_kept_after_it(client, database):
    before = score(client, 2.5, id="a1")["error_probability"]
    with database.read() as connection:
        program = programs.get(connection, 1)
        model = versions.active(connection, program)
    made = list(profiles.make(database, program, model, sa.true()))
    review(client, "a1", "corrected", true_value=25)
    profiles.keep(database, 1, 1, made)
    assert score(client, 2.5)["error_probability"] > before + 0.05
