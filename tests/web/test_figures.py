"""A figure on a page has something behind it."""

import pytest

from app.core.training.run import run_now
from tests.support.api import ok, review, score, verify_rain
from tests.support.pages import words


@pytest.mark.parametrize("first, start", [("2024-06-20", "2024-07-01"), ("2023-01-10", "2024-07-01")])
def test_weeks_and_months_begin_at_the_programs_midnight(client, admin, first, start):
    ok(client.put("/programs/rainfall", json={"timezone": "Asia/Kathmandu"}))
    for time in (f"{first}T12:00", "2024-06-30T23:59", "2024-07-01T00:00", "2024-07-01T00:01"):
        score(client, observed_at=time)
    assert f"{start} 0 0 2" in words(admin.get("observer", id="asha"))


def test_cannot_tell_is_never_counted_as_checked(client, admin):
    for verdict in ("correct", "rejected", "cannot_tell"):
        review(client, score(client)["id"], verdict)
    assert "2 checked · 1 wrong · 1 “cannot tell”" in words(admin.get("observer", id="asha"))
    assert "asha 3 2 1" in words(admin.get("observers"))
    assert "in 2 checked" in words(admin.get("overview"))
    assert ok(client.get("/observers/asha"))["counts"]["reviewed"] == 3


def test_a_mix_up_shows_with_its_verdicts_and_needs_no_training(client, admin):
    ok(client.put("/programs/birds", json={"kind": "checklist", "audit_share": 0}))
    for id in "abc":
        body = {
            "id": id * 2,
            "observer": "mina",
            "species": [{"name": "Willow Tit", "id": id}, {"name": "Marsh Tit"}],
        }
        ok(client.post("/checklists?program=birds", json=body))
    assert "Not known yet. None of their records" in words(admin.get("observer", id="mina", program="birds"))
    for id, truth in (
        ("a", {"true_species": "Marsh Tit"}),
        ("b", {"true_species": "Marsh Tit"}),
        ("c", {"true_value": 3}),
    ):
        ok(client.post(f"/observations/{id}/review?program=birds", json={"verdict": "corrected"} | truth))
    observer = ok(client.get("/observers/mina?program=birds"))
    assert observer["confusions"] == [{"present": "Marsh Tit", "reported": "Willow Tit", "times": 2}]
    assert "Your Willow Tit was corrected to Marsh Tit 2 times." in observer["message"]
    assert "Marsh Tit Willow Tit 2" in words(admin.get("observer", id="mina", program="birds"))
    assert "Willow Tit to Marsh Tit, 2 times" in words(admin.get("observers", program="birds"))
    assert "3 checked, 0 of those at random; 3 wrong" in words(admin.get("model/quality", program="birds"))


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_no_share_is_shown_until_verdicts_are_behind_it(client, admin, database):
    def pages():
        shown = admin.get("model"), admin.get("observer", id="o1"), admin.get("training/compare", version=1)
        return [words(page) for page in shown]

    score(client, observer="o1")
    for page in pages():
        assert "%" not in page and "not known yet" in page.lower()
    verify_rain(client, 60)
    run_now(database, 1)
    model, observer, compared = pages()
    assert "fitted to 60 checked readings" in model and "%" in model
    assert "from their 5 checked readings" in observer and "%" in observer
    assert "fitted to 60 checked readings" in compared and "not known yet" in compared
