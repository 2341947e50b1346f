import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.core.observations import budget
from tests.support.api import listed, ok, queue, review, score, score_all, simulated_rain

CERTAIN = {"value": 2.5, "prior": {"mean": 25, "sd": 2}}
DOUBTFUL = {"value": 2.5, "prior": {"mean": 20, "sd": 9}}


@pytest.fixture
def no_audit(client):
    ok(client.put("/programs/rainfall", json={"audit_share": 0}))


def ordinary(count):
    return [
        {"observer": f"o{n % 40}", "value": n % 30, "prior": {"mean": n % 30, "sd": 1}} for n in range(count)
    ]


def test_clean_data_gives_a_queue_of_audits_alone(client):
    results = score_all(client, [row | {"id": str(n)} for n, row in enumerate(ordinary(2000))])
    assert {one["flag_reason"] for one in results} == {None, "audit"}
    assert len(queue(client)) / 2000 == pytest.approx(0.02, abs=0.01)


@pytest.mark.parametrize("at_once", [7, 3000])
def test_the_share_is_a_ceiling_that_many_doubts_reach(client, no_audit, at_once):
    ok(client.put("/programs/rainfall", json={"minimum_probability": 0}))
    rows = [reading for reading, _ in simulated_rain(1500)]
    for start in range(0, len(rows), at_once):
        score_all(client, rows[start : start + at_once])
    assert 0.085 < len(queue(client)) / len(rows) < 0.115


def test_nothing_below_the_minimum_probability_is_a_likely_error(client, no_audit):
    for least in (0.1, 0.3, 0.95):
        ok(client.put("/programs/rainfall", json={"minimum_probability": least, "review_share": 1}))
        rows = [{"observer": "a", "value": 2.5, "prior": {"mean": mean, "sd": 6}} for mean in range(40)]
        for one in score_all(client, rows):
            assert (one["flag_reason"] == "likely_error") == (one["error_probability"] >= least)


@pytest.mark.parametrize("fault", [{"value": -9999}, CERTAIN], ids=["out of range", "in range"])
def test_one_faulty_sender_crowds_nobody_out(client, no_audit, fault):
    score_all(client, ordinary(500))
    for _ in range(3):
        score_all(client, [{"observer": "faulty", **fault}] * 40)
    errors = [score(client, observer=f"o{n}", **DOUBTFUL) for n in range(14)]
    assert all(0.1 < one["error_probability"] < budget.NEAR_CERTAIN for one in errors)
    assert {one["flag_reason"] for one in errors} == {"likely_error"}
    assert {one["id"] for one in errors} <= {item["id"] for item in queue(client)[:60]}


def test_a_near_certain_error_is_flagged_with_no_budget_left(client, no_audit):
    ok(client.put("/programs/rainfall", json={"review_share": 0}))
    assert [score(client, **row)["flag_reason"] for row in (CERTAIN, DOUBTFUL)] == ["likely_error", None]


def test_each_forced_flag_says_why(client, no_audit):
    assert score(client, 9999)["flag_reason"] == "out_of_range"
    assert score(client, observed_at="2999-01-01")["flag_reason"] == "future_time"
    review(client, score(client, id="a")["id"])
    assert ok(client.put("/observations/a", json={"value": 13}))["score"]["flag_reason"] == "reopened"
    assert [item["id"] for item in listed(client, flag_reason="reopened")] == ["a"]


def test_a_few_ordinary_rows_are_not_said_to_look_wrong(client):
    report = ok(client.post("/imports", content="observer,value\na,1\nb,2\nc,3\n"))
    assert (report["stored"], report["suspect"]) == (3, 0)
    assert ok(client.post("/imports", content="observer,value\na,1\nb,2000\n"))["suspect"] == 1


doubts = st.tuples(st.floats(-5, 0), st.integers(0, 5), st.sampled_from([None, 1, 2]))


@given(st.lists(doubts, max_size=80), st.integers(0, 30))
def test_the_places_are_filled_never_exceeded_and_shared(rows, places):
    window = [
        budget.Doubted(key, key, "likely_error", priority, 0.5, observer, app)
        for key, (priority, observer, app) in enumerate(rows)
    ]
    picked = budget.allot(window, places).picked
    assert len(picked) == min(places, len(window))
    part = math.ceil(budget.OBSERVER_PART * places)
    taken = [sum(one.key in picked for one in window if one.observer_key == n) for n in range(6)]
    wanted = [sum(one.observer_key == n for one in window) for n in range(6)]
    assert max(taken) <= part or all(got >= min(want, part) for got, want in zip(taken, wanted, strict=True))


def test_audits_do_not_bury_the_surest_errors(client):
    ok(client.put("/programs/rainfall", json={"audit_share": 0.3}))
    rows = [{"observer": f"o{n}", "value": 12 if n % 20 else 900} for n in range(100)]
    score_all(client, rows)
    reasons = [item["score"]["flag_reason"] for item in queue(client)]
    assert reasons[:5] == ["out_of_range"] * 5 and reasons.count("audit") > 10
