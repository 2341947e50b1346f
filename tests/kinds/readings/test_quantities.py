"""Several quantities in one program: settings, scores, visits and pages."""

import pytest

from app.common.fields import time_of
from app.core.observations import refreshing
from app.core.programs import service as programs
from app.core.training.run import run_now
from app.demo import streams
from tests.support.api import key_for, listed, ok, queue, refused, review, score, score_all
from tests.support.files import exported
from tests.support.pages import Person, hidden, words

LAKE = {
    "pH": {"unit": "pH", "minimum": 0, "maximum": 14},
    "secchi": {"unit": "cm", "minimum": 0, "maximum": 900, "never_above": "depth"},
    "depth": {"unit": "m", "minimum": 0, "maximum": 20},
}
VISIT = {"observer": "asha", "site": "mill", "observed_at": "2026-07-14T07:00:00Z"}
only_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def put(client, **settings):
    return client.put("/programs/lake", json={"default": True, "audit_share": 0} | settings)


def visit(client, prefix="", shared=VISIT, **values):
    rows = [shared | {"id": prefix + name, "quantity": name, "value": one} for name, one in values.items()]
    return dict(zip(values, score_all(client, rows), strict=True))


def default_id(database):
    with database.read() as connection:
        return programs.find(connection).id


def trained_streams(client, database):
    ok(put(client, quantities=streams.QUANTITIES))
    sent = [body | {"observed_at": time_of(body["observed_at"])} for body, _ in streams.visits(weeks=60)]
    score_all(client, sent)
    assert run_now(database, default_id(database))["activated"]
    return sent


def test_each_quantity_has_its_own_range_and_all_share_one_queue(client):
    shown = ok(put(client, quantities=LAKE))
    assert list(shown["quantities"]) == list(LAKE) and shown["unit"] is None
    answers = visit(client, pH=70, secchi=70, depth=2)
    assert [one["flag_reason"] for one in answers.values()] == ["out_of_range", None, None]
    assert [(one["quantity"], one["unit"]) for one in queue(client)] == [("pH", "pH")]
    assert [one["id"] for one in listed(client, quantity="SECCHI")] == ["secchi"]
    assert ok(client.get("/changes"))["items"][-1]["data"]["quantity"] == "pH"
    assert 'quantity_queue_length{program="lake",quantity="pH"} 1.0' in client.get("/metrics").text
    rows = exported(client)
    assert [(row["quantity"], row["best_value"]) for row in rows] == [
        ("pH", ""),
        ("secchi", "70"),
        ("depth", "2"),
    ]
    assert ok(client.get("/sites/mill"))["readings"] == 3
    assert "outside" in refused(client.post("/observations/pH/review", json={"verdict": "correct"}), 422)
    review(client, "pH", "corrected", true_value=7)
    assert ok(client.get("/observers/asha"))["counts"]["errors"] == 1


@only_sqlite
def test_a_reading_must_say_which_quantity_it_is_of_and_keeps_to_it(client):
    ok(put(client, quantities=LAKE))
    assert "pH, secchi, depth" in refused(client.post("/score", json=VISIT | {"value": 7}), 422)
    assert "'colour'" in refused(client.post("/score", json=VISIT | {"value": 7, "quantity": "colour"}), 422)
    visit(client, pH=7)
    again = VISIT | {"id": "pH", "value": 7, "quantity": "depth"}
    assert "another quantity" in refused(client.post("/score", json=again), 409)
    assert "cannot change" in refused(client.put("/observations/pH", json={"quantity": "depth"}), 422)
    assert ok(client.put("/observations/pH", json={"depth": 2, "replicate": "B"}))["depth"] == 2


@only_sqlite
@pytest.mark.parametrize(
    ("settings", "status", "cause"),
    [
        ({"quantities": {"oxygen": {"unit": "mg/L"}}}, 422, "'oxygen' needs minimum and maximum"),
        ({"quantities": {"PH": LAKE["pH"]}}, 422, "letter case"),
        ({"quantities": {"pH": {"minimum": 20}}}, 422, "quantities.pH: maximum must be above"),
        ({"quantities": {"pH": {"never_above": "depth"}}}, 422, "cannot be converted"),
        ({"quantities": {"depth": None}}, 422, "'depth' is not another"),
        ({"quantities": {"pH": None}}, 409, "cannot be removed"),
        ({"quantities": {"pH": {"unit": "mV"}}}, 409, "cannot change"),
        ({"maximum": 3}, 422, "quantity: is needed"),
    ],
)
def test_settings_that_do_not_fit_change_nothing(client, settings, status, cause):
    before = ok(put(client, quantities=LAKE))
    visit(client, pH=7)
    assert cause in refused(put(client, **settings), status)
    assert ok(client.get("/programs/lake")) == before


@only_sqlite
def test_a_plain_program_gains_a_quantity_and_its_calls_go_on_working(client):
    first = score(client, 12, id="a", event="e")
    shown = ok(client.put("/programs/rainfall", json={"quantities": {"snow": LAKE["depth"]}}))
    assert (shown["unit"], list(shown["quantities"])) == ("mm", ["value", "snow"])
    assert score(client, 12, id="a", event="e") == first
    score(client, 0.3, "bir", quantity="snow", event="e")
    assert [one["quantity"] for one in listed(client)] == ["snow", "value"]
    event = ok(client.get("/events/e", params={"quantity": "snow"}))
    assert len(event["observations"]) == 1 and event["true_value"]["mode"] == pytest.approx(0.3, abs=0.1)
    assert (
        ok(client.put("/programs/rainfall", json={"maximum": 300}))["quantities"]["value"]["maximum"] == 300
    )
    assert "error_types" in ok(client.get("/models/active")) and "habits" in ok(client.get("/observers/asha"))


def test_one_of_two_readings_that_break_a_rule_is_blamed_until_the_other_is(client, database):
    ok(put(client, quantities=LAKE))
    assert not any(one["flag_reason"] for one in visit(client, "fine-", secchi=150, depth=1.5).values())
    later = VISIT | {"observed_at": "2026-07-21T07:00:00Z"}
    visit(client, "", later, depth=1.2)
    secchi = visit(client, "", later, secchi=160)["secchi"]
    assert "It is above the visit's depth, so one of the two is wrong." in secchi["reasons"]

    def chances():
        refreshing.catch_up(database, default_id(database))
        return [
            ok(client.get(f"/observations/{id}"))["score"]["error_probability"] for id in ("secchi", "depth")
        ]

    assert 0.99 < sum(chances()) < 1.2
    review(client, "depth", "correct")
    assert chances()[0] > 0.99
    review(client, "depth", "corrected", true_value=2.1)
    assert chances()[0] < 0.2


@only_sqlite
def test_the_visits_other_quantities_count_and_outlive_a_change_to_another(client, database):
    sent = trained_streams(client, database)
    described = ok(client.get("/models/active"))["quantities"]
    assert "air temperature" in described["water temperature"]["predicted_by"]
    assert described["pH"]["predicted_by"] == []
    assert max(one["score"]["error_probability"] for one in listed(client, quantity="phosphorus")) < 0.5
    assert any(one.get("qualifier") == "at_most" for one in sent)

    def warm_water(air):
        values = {"water temperature": 26.5, "air temperature": air}
        shared = {"observer": "volunteer-1", "site": "Mill bridge", "observed_at": "2026-08-20T09:00:00Z"}
        rows = [shared | {"quantity": name, "value": value} for name, value in values.items()]
        return score_all(client, rows, dry_run=True)[0]

    hot_day, cold_day = warm_water(32.1), warm_water(13.9)
    assert cold_day["error_probability"] > 10 * hot_day["error_probability"]
    assert "The visit's other quantities point to a lower value." in cold_day["reasons"]

    ok(put(client, quantities={"pH": {"maximum": 12}, "depth": LAKE["depth"]}))
    now = ok(client.get("/models/active"))["quantities"]
    assert [name for name in now if not now[name]["trained"]] == ["pH", "depth"]
    assert warm_water(13.9)["error_probability"] == cold_day["error_probability"]
    assert run_now(database, default_id(database))["activated"]

    admin = Person.signed_in(client)
    for name in ("pH", "depth"):
        for page in ("model", "model/quality", "overview", "observers", "settings"):
            assert admin.get(page, quantity=name).status_code == 200, page
        assert admin.get("observer", id="volunteer-1", quantity=name).status_code == 200
        assert admin.get("training/compare", version=1, quantity=name).status_code == 200


@only_sqlite
def test_replicates_and_depths_are_separate_readings_that_accuse_nobody(client, database):
    trained_streams(client, database)
    shared = {"observer": "volunteer-1", "site": "Mill bridge", "observed_at": "2026-08-20T09:00:00Z"}
    rows = [shared | {"quantity": "oxygen", "value": 8.7, "replicate": name} for name in "ABCD"]
    rows.append(shared | {"quantity": "oxygen", "value": 8.7, "depth": 12})
    [alone] = score_all(client, rows[:1], dry_run=True)
    answers = score_all(client, rows)
    assert len({one["id"] for one in answers}) == 5
    assert max(one["error_types"]["stuck"] for one in answers) < 0.001
    assert max(one["error_probability"] for one in answers) < 0.1
    rows[2]["value"] = 7.7
    assert (
        score_all(client, rows[2:3], dry_run=True)[0]["error_probability"] > 10 * alone["error_probability"]
    )


def test_a_reviewer_sees_the_visit_and_rejects_it_in_one_step(client):
    ok(put(client, quantities=LAKE))
    visit(client, pH=70, secchi=70, depth=2)
    visit(client, "elsewhere-", VISIT | {"site": "weir"}, pH=7)
    assert {one["id"] for one in listed(client, visit="depth")} == set(LAKE)
    reviewer = Person.signed_in(client, "reviewer")
    page = reviewer.get("review")
    assert "pH: 70 pH" in words(page) and "secchi: 70 cm" in words(page)

    def reject():
        fields = hidden(page) | {"id": ["secchi", "depth"], "whole": "visit"}
        return reviewer.post("review", {"id": "pH"}, **fields)

    ok(client.put("/observations/depth", json={"value": 3}))
    assert reject().status_code == 409 and not listed(client, reviewed=True)
    page = reviewer.get("review")
    reject()
    assert {one["id"] for one in listed(client, verdict="rejected")} == set(LAKE)
    reviewer.undo()
    assert not listed(client, reviewed=True)
    refused(client.get("/observations", params={"visit": "pH"}, headers=key_for(client, "submitter")), 403)


@only_sqlite
def test_the_settings_page_adds_and_changes_quantities(client):
    admin = Person.signed_in(client)
    assert "from a file" in words(admin.post("settings/new", name="lake", kind="reading", timezone="UTC"))
    for page in ("overview", "settings", "observations", "observers", "review", "training"):
        assert admin.get(page, program="lake").status_code == 200, page
    first = {"timezone": "UTC", "quantity": "depth", "unit": "m", "minimum": "0", "maximum": "20"}
    admin.post("settings", {"program": "lake"}, **first)
    second = {"quantity-1": "secchi", "unit-1": "cm", "minimum-1": "0", "never_above-1": "depth"}
    lacking = admin.post("settings", {"program": "lake"}, **first | second)
    assert lacking.status_code == 422 and 'id="about-maximum-1">The quantity' in lacking.text
    admin.post("settings", {"program": "lake"}, **first | second | {"maximum-1": "9 m"})
    secchi = ok(client.get("/programs/lake"))["quantities"]["secchi"]
    assert secchi.items() >= LAKE["secchi"].items()


@only_sqlite
def test_an_impossible_reading_has_its_slip_named_and_only_a_person_puts_a_number_to_it(client, database):
    trained_streams(client, database)
    shared = {"observer": "volunteer-1", "site": "Mill bridge", "observed_at": "2026-08-20T09:00:00Z"}
    answer = visit(client, "", shared, **{"water temperature": 64.4})["water temperature"]
    assert "It is probably in Fahrenheit" in answer["reasons"][1] and answer["correction"] is None
    assert "It was 18 °C" in words(Person.signed_in(client).get("review", id="water temperature"))


@only_sqlite
def test_a_dry_run_may_repeat_a_stored_id(client):
    score(client, id="a")
    answers = score_all(
        client, [{"id": "a", "observer": "asha", "value": value} for value in (12, 900)], dry_run=True
    )
    assert [one["error_probability"] == 1 for one in answers] == [False, True]
