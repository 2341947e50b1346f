from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import pytest

from app.api import batcher
from app.common import limits
from tests.support.api import listed, ok, queue, refused, review, score, score_all


def test_the_first_call_on_a_new_database_gives_a_whole_score(client):
    answer = score(client, 2.5, prior={"mean": 22, "sd": 8})
    assert answer["model_version"] == 1
    assert sum(answer["error_types"].values()) == pytest.approx(1)
    assert answer["error_probability"] == pytest.approx(1 - answer["error_types"]["none"])
    assert sum(part["weight"] for part in answer["true_value"]["components"]) >= 0.999
    assert ok(client.get(f"/observations/{answer['id']}"))["score"] == answer


def test_a_retry_gets_the_first_answer_and_other_content_a_conflict(client):
    first = score(client, 12, id="a1")
    assert score(client, 12.0, id="a1") == first
    assert "value" in refused(client.post("/score", json={"observer": "asha", "value": 13, "id": "a1"}), 409)
    assert len(listed(client)) == 1


def test_an_idempotency_key_serves_as_the_id(client):
    for _ in range(2):
        answer = ok(
            client.post("/score", json={"observer": "a", "value": 1}, headers={"Idempotency-Key": "k"})
        )
    assert [answer["id"]] == [item["id"] for item in listed(client)] == ["k"]


def test_simultaneous_posts_of_one_id_store_one_row(client):
    with ThreadPoolExecutor(8) as pool:
        singles = [pool.submit(score, client, id="a1") for _ in range(8)]
        batches = [
            pool.submit(score_all, client, [{"observer": "asha", "value": 12, "id": "a1"}]) for _ in range(4)
        ]
    answers = [call.result() for call in singles] + [call.result()[0] for call in batches]
    assert all(answer == answers[0] for answer in answers)
    assert len(listed(client)) == 1


def test_a_dry_run_stores_nothing(client):
    tried = ok(client.post("/score?dry_run=true", json={"observer": "new", "value": 3, "id": "a1"}))
    assert listed(client) == []
    refused(client.get("/observers/new"), 404)
    assert score(client, 3, "new", id="a1") == tried


def test_bad_requests_name_the_field(client):
    bodies = {
        '{"observer": "a"}': "value",
        '{"observer": "a", "value": NaN}': "value",
        '{"observer": "a", "value": "Infinity"}': "value",
        '{"observer": "a", "value": true}': "value",
        '{"observer": "a", "value": "1_0"}': "value",
        '{"observer": "a", "value": 1e999}': "value",
        '{"observer": "a", "value": 2, "qualifier": "trace"}': "value",
        '{"observer": "", "value": 1}': "observer",
        '{"observer": "a\\u0000", "value": 1}': "observer",
        '{"observer": "\\ud800", "value": 1}': "JSON",
        '{"observer": "a", "value": 1, "colour": "red"}': "colour",
        '{"observer": "a", "value": 1, "latitude": 3}': "longitude",
        '{"observer": "a", "value": 1, "observed_at": 20260714}': "observed_at",
        '{"observer": "a", "value": 1, "prior": {"mean": 1, "sd": 0}}': "prior.sd",
        "[" * 5000: "JSON",
        "{": "JSON",
    }
    for body, field in bodies.items():
        for path in ("/score", "/score?dry_run=false"):
            assert field in refused(
                client.post(path, content=body, headers={"content-type": "application/json"}), 422
            )
    assert listed(client) == []


def test_a_misspelt_dry_run_is_refused_rather_than_stored(client):
    assert "dryrun" in refused(client.post("/score?dryrun=true", json={"observer": "a", "value": 1}), 422)


def test_values_typed_as_text_are_read(client):
    for text in ("12,5", "१२.५", " 12.5 ", "12.5 mm"):
        assert ok(client.get(f"/observations/{score(client, text)['id']}"))["value"] == 12.5
    trace = ok(client.get(f"/observations/{score(client, 'T')['id']}"))
    assert (trace["value"], trace["qualifier"]) == (0, "trace")


def test_readings_out_of_range_or_in_the_future_are_stored_and_flagged(client):
    ok(client.put("/programs/rainfall", json={"review_share": 0, "audit_share": 0}))
    tomorrow = (datetime.now(UTC) + timedelta(days=1)).isoformat()
    answers = [score(client, value) for value in (4500, -3, 1e308)] + [score(client, observed_at=tomorrow)]
    assert all(answer["needs_verification"] and answer["reasons"] for answer in answers)
    assert "future" in answers[-1]["reasons"][0]
    assert not score(client)["needs_verification"]
    assert len(queue(client)) == 4


def test_a_time_with_no_offset_is_in_the_programs_zone(client):
    ok(client.put("/programs/rainfall", json={"timezone": "Asia/Kathmandu"}))
    score(client, id="a1", observed_at="2026-07-14T07:00:00")
    assert ok(client.get("/observations/a1"))["observed_at"] == "2026-07-14T07:00:00+05:45"


def test_a_reading_after_days_of_silence_says_so(client):
    score(client, observed_at="2026-07-01T07:00:00")
    daily = score(client, 60, observed_at="2026-07-02T19:45:00")
    late = score(client, 60, observed_at="2026-07-08T07:00:00")
    assert "days" in " ".join(late["reasons"])
    assert "days" not in " ".join(daily["reasons"])


def test_ids_may_hold_anything(client):
    for id in ("gauge/3/review", "50%25 a+b?", "नेपाल\n", "A1", "a1"):
        score(client, observer=id, id=id, event=id)
        path = quote(id, safe="")
        assert review(client, path)["id"] == id
        assert ok(client.get(f"/observers/{path}"))["counts"]["verified"] == 1
        assert ok(client.get(f"/events/{path}"))["event"] == id


def test_a_batch_reports_bad_rows_by_number_and_stores_the_rest(client):
    rows = [{"observer": "a", "value": 1, "id": "x"}, {"observer": "ghost", "value": "much"}, 7]
    rows += [{"observer": "a", "value": 1, "id": "x"}, {"observer": "a", "value": 2, "id": "x"}]
    results = score_all(client, rows)
    assert [result.get("problem", {}).get("status") for result in results] == [None, 422, 422, None, 409]
    assert results[1]["problem"]["detail"].startswith("Row 2: value")
    assert results[3] == results[0]
    assert len(listed(client)) == 1
    refused(client.get("/observers/ghost"), 404)


def test_too_much_is_refused_with_the_limit(client):
    rows = [{"observer": "a", "value": 1}] * (limits.BATCH_ROWS + 1)
    assert "10000" in refused(client.post("/score/batch", json={"observations": rows}), 422)
    assert "1 MiB" in refused(client.post("/score", content=b" " * (limits.BODY_BYTES + 1)), 413)
    assert "1 MiB" in refused(client.post("/score", content=iter([b" " * limits.BODY_BYTES, b" "])), 413)


def test_one_reading_that_cannot_be_stored_does_not_fail_those_committed_with_it(client, monkeypatch):
    submit = batcher.submit

    def submit_unless_poisoned(connection, program_id, readings, now, **options):
        outcomes = submit(connection, program_id, readings, now, **options)
        if any(reading.id == "7" for reading in readings):
            raise ValueError("poisoned")
        return outcomes

    monkeypatch.setattr(batcher, "submit", submit_unless_poisoned)
    with ThreadPoolExecutor(20) as pool:
        calls = [pool.submit(score, client, id=str(number)) for number in range(20)]
    assert [number for number, call in enumerate(calls) if call.exception()] == [7]
    assert len(listed(client)) == 19
