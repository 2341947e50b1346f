"""Prompts, confirmations, volunteers' own corrections, and withdrawals that come early."""

import csv
import io
import time

import pytest

from app.common import limits
from tests.support.api import key_for, listed, ok, queue, refused, score, score_all

TENFOLD = {"value": 2.5, "prior": {"mean": 24, "sd": 4}}
DOUBTFUL = {"value": 2.5, "prior": {"mean": 22, "sd": 6}}


@pytest.fixture
def database_url(sqlite_url):
    return sqlite_url


def confirm(client, id, headers=None, **body):
    return client.post(f"/observations/{id}/confirm", json=body, headers=headers)


def chance(client, observer, **reading):
    return score_all(client, [{"observer": observer} | reading], dry_run=True)[0]["error_probability"]


def test_a_likely_slip_is_asked_about_and_a_retry_is_asked_the_same(client):
    first = score(client, id="a", **TENFOLD)
    text = "Did you read centimetres? That would be 25 mm."
    assert first["prompt"] == {"code": "unit", "text": text, "suggestion": 25}
    assert ok(confirm(client, "a"))["score"]["prompt"] is None
    assert score(client, id="a", **TENFOLD) == first
    assert score(client, 12, "bir")["prompt"] is None


@pytest.mark.parametrize(
    ("reading", "code", "suggestion"),
    [
        ({"value": 68, "prior": {"mean": 20, "sd": 1}}, "fahrenheit", 20),
        ({"value": 8, "prior": {"mean": -8, "sd": 0.5}}, "sign", -8),
        ({"value": 215, "prior": {"mean": 21, "sd": 1}}, "10_times_too_large", 21.5),
        ({"value": 77777}, "out_of_range", None),
        ({"value": 15, "observed_at": "2099-01-01"}, "future_time", None),
    ],
)
def test_a_prompt_has_a_code_and_may_suggest_a_value(client, reading, code, suggestion):
    ok(client.put("/programs/air", json={"unit": "°C", "minimum": -40, "maximum": 50, "default": True}))
    prompt = score(client, **reading)["prompt"]
    assert (prompt["code"], prompt["suggestion"]) == (code, suggestion)


def test_a_prompt_quotes_nobody_elses_reading(client):
    score_all(client, [{"observer": name, "value": 37.3, "event": "e"} for name in "abcd"])
    for value in (3.7, 190):
        answer = score(client, value, f"o{value}", event="e")
        assert answer["true_value"]["median"] == pytest.approx(37.3, abs=0.2)
        assert answer["prompt"] and "37.3" not in str(answer["prompt"])


def test_nobody_is_asked_about_the_usual_scatter_of_an_event(client):
    rows = [{"observer": f"o{at}", "value": 25 + at * 7 % 27, "event": "flock"} for at in range(50)]
    assert [one["prompt"] for one in score_all(client, rows) if one["prompt"]] == []


def test_the_audit_never_decides_a_prompt(client):
    rows = [{"observer": f"o{sd}", "value": 2.5, "prior": {"mean": 20, "sd": sd}} for sd in range(4, 30)]
    answers = []
    for share in (0, 1):
        ok(client.put("/programs/rainfall", json={"audit_share": share}))
        answers.append(score_all(client, rows, dry_run=True))
    assert [one["prompt"] for one in answers[0]] == [one["prompt"] for one in answers[1]]
    assert {bool(one["prompt"]) for one in answers[1]} == {True, False}
    assert [one["prompt"] for one in answers[1] if one["flag_reason"] == "audit" and one["prompt"]] == []


def test_only_its_own_app_confirms_and_a_repeat_changes_nothing(client):
    own, other = key_for(client, "submitter", "own"), key_for(client, "submitter", "other")
    ok(client.post("/score", json={"id": "a", "observer": "asha"} | DOUBTFUL, headers=own))
    refused(confirm(client, "a", other), 404)
    refused(confirm(client, "a", key_for(client, "reviewer")), 403)
    assert "revision" in refused(confirm(client, "a", own, revision=7), 409)
    first = ok(confirm(client, "a", own, note="Looked twice.", revision=1))
    assert (first["confirmation"]["note"], first["revision"], first["review"]) == ("Looked twice.", 1, None)
    assert ok(confirm(client, "a", own, note="Looked twice.")) == first
    assert ok(client.post("/observations/a/confirm", headers=own)) == first
    assert len(ok(client.get("/observations/a/history"))["confirmations"]) == 1
    ok(client.delete("/observations/a"))
    refused(confirm(client, "a", own, note="Again."), 409)


def test_an_edit_of_the_value_ends_it_and_a_late_repeat_does_not_bring_it_back(client):
    score(client, id="a", **DOUBTFUL)
    ok(confirm(client, "a", revision=1))
    assert ok(client.put("/observations/a", json={"photo_url": "https://example.org/a"}))["confirmation"]
    assert ok(client.put("/observations/a", json={"value": 3}))["confirmation"] is None
    assert ok(confirm(client, "a", revision=1))["confirmation"] is None
    [ended] = ok(client.get("/observations/a/history"))["confirmations"]
    assert ended["ended_at"]


def test_a_note_is_exported_and_erased_with_its_writer(client):
    for id, observer, note in (("a", "asha.rai", "=My own roof."), ("b", "bir", "So says asha.rai too.")):
        score(client, observer=observer, id=id)
        ok(confirm(client, id, note=note))
    rows = list(csv.DictReader(io.StringIO(client.get("/export").text.lstrip("\ufeff"))))
    assert rows[0]["confirmed_at"] and rows[0]["confirmation_note"] == "'=My own roof."
    ok(client.delete("/observers/asha.rai"))
    ok(confirm(client, "a", note="It is Asha again."))
    theirs, other = (ok(client.get(f"/observations/{id}/history"))["confirmations"] for id in "ab")
    assert [one["note"] for one in theirs] == [None] and "asha" not in other[0]["note"]


def test_a_confirmation_lowers_the_doubt_and_keeps_the_flag(client):
    before = score(client, id="a", **DOUBTFUL)["error_probability"]
    after = ok(confirm(client, "a"))["score"]
    odds = [chance / (1 - chance) for chance in (before, after["error_probability"])]
    assert before > 0.5 and odds[1] / odds[0] == pytest.approx(1 / 3, rel=0.15)
    assert "looked again" in after["reasons"][-1] and [one["id"] for one in queue(client)] == ["a"]


def test_whoever_confirms_everything_hides_nothing(client):
    ok(client.put("/programs/rainfall", json={"review_share": 1}))
    days = [{"observer": "asha", "observed_at": f"20{year:02}-01-01"} for year in range(20)]
    first = score_all(client, [day | DOUBTFUL | {"value": 2 + at / 50} for at, day in enumerate(days)])
    for answer in first:
        ok(confirm(client, answer["id"]))
    client.get("/export")  # which waits for the rescoring
    latest = {one["id"]: one["score"]["error_probability"] for one in queue(client)}
    assert all(latest[one["id"]] > one["error_probability"] - 0.1 for one in first)


def test_an_own_correction_teaches_less_than_a_verdict(client):
    for observer in ("mends", "corrected", "sure", "right"):
        score(client, 2.5, observer, id=observer, observed_at="2020-01-01")
    ok(client.put("/observations/mends", json={"value": 25}))
    ok(client.post("/observations/corrected/review", json={"verdict": "corrected", "true_value": 25}))
    ok(confirm(client, "sure"))
    ok(client.post("/observations/right/review", json={"verdict": "correct"}))
    order = ("right", "sure", "newcomer", "mends", "corrected")
    chances = [chance(client, observer, value=1.5, site="new") for observer in order]
    assert chances == sorted(set(chances))
    ok(client.put("/observations/mends", json={"value": 2.5}))
    assert chance(client, "mends", value=1.5, site="new") == pytest.approx(chances[2], abs=0.005)


def test_a_training_learns_the_rate_of_the_mistakes_that_were_mended(client):
    def rate():
        ok(client.post("/imports", content=f"observer,value\nx,{len(listed(client))}"))
        types = ok(client.get("/models/active"))["error_types"]
        return next(one["share"] for one in types if one["name"] == "unit")

    values = [11 + at * 7 % 30 for at in range(100)]
    score_all(client, [{"id": f"r{at}", "observer": f"o{at}", "value": x} for at, x in enumerate(values)])
    before = rate()
    for at, value in enumerate(values[:10]):
        score(client, value / 10, f"m{at}", id=f"m{at}")
        ok(client.put(f"/observations/m{at}", json={"value": value}))
    assert before + 0.005 < rate() < before + 0.05


def test_a_species_that_its_observer_corrected_is_doubted_and_asked_about(client):
    ok(client.put("/programs/birds", json={"kind": "checklist", "default": True, "review_share": 1}))

    def sent(id, name):
        return {"id": id, "observer": "mina", "species": [{"name": name, "id": f"{id}{name[-1]}"}]}

    def marsh_tit():
        return ok(client.post("/checklists?dry_run=true", json=sent("new", "Marsh Tit")))["species"][0]

    assert marsh_tit()["prompt"] is None
    for id in map(str, range(16)):
        ok(client.post("/checklists", json=sent(id, "Marsh Tit")))
        ok(
            client.put(
                f"/checklists/{id}", json=sent(id, "Willow Tit") | {"species": [{"name": "Willow Tit"}]}
            )
        )
    prompt = marsh_tit()["prompt"]
    assert (prompt["code"], prompt["suggestion"]) == ("species", "Willow Tit")
    before = ok(client.post("/checklists", json=sent("last", "Marsh Tit")))["species"][0]
    after = ok(confirm(client, "lastt"))["score"]
    assert 0.1 < after["error_probability"] < before["error_probability"] and after["prompt"] is None


def test_a_withdrawal_that_comes_first_holds_for_its_own_app(client):
    own, other = key_for(client, "submitter", "own"), key_for(client, "submitter", "other")
    for id, headers in (("a", own), ("a", own), ("b", other)):
        assert "will be withdrawn" in refused(client.delete(f"/observations/{id}", headers=headers), 404)
    for id in "ab":
        ok(client.post("/score", json={"id": id, "observer": id} | TENFOLD, headers=own))
    assert [one["id"] for one in listed(client)] == ["b"]
    assert [
        one["data"]["id"] for one in ok(client.get("/changes"))["items"] if "observation" in one["type"]
    ] == ["b"]
    assert [one["key_name"] for one in ok(client.get("/observations/a/history"))["withdrawals"]] == ["own"]
    assert ok(client.post("/observations/a/restore"))["flagged"]


def test_early_withdrawals_are_bounded_in_number_and_age(client, monkeypatch):
    monkeypatch.setattr(limits, "EARLY_WITHDRAWALS", 2)
    other = key_for(client, "submitter")
    refused(client.delete("/observations/x", headers=other), 404)
    for id in "abc":
        refused(client.delete(f"/observations/{id}"), 404)
    score_all(client, [{"id": id, "observer": "asha", "value": 1} for id in "ab"])
    ok(client.post("/score", json={"id": "x", "observer": "bir", "value": 1}, headers=other))
    later = time.time() + 31 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    score_all(client, [{"id": "c", "observer": "asha", "value": 1}])
    assert sorted(one["id"] for one in listed(client)) == ["a", "c"]
