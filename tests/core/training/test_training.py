import time

import numpy as np

from app.core.models import trainings
from app.core.training import candidate, run
from app.kinds.readings.training import TrainingSet
from tests.support.api import ok, queue, refused, score, score_all, simulated_rain, verify_rain
from tests.support.processes import Server, eventually


def test_a_training_goes_live_and_scores_the_queue_again(client, database):
    verify_rain(client, 300)
    score_all(client, [{"observer": "o0", "value": value} for value in (900, 2.7)])
    training = run.run_now(database, 1)
    assert (training["status"], training["model_version"], training["activated"]) == ("succeeded", 2, True)
    assert training["comparison"]["held_out"] == 60
    assert score(client)["model_version"] == 2
    assert {item["score"]["model_version"] for item in queue(client)} == {2}
    assert ok(client.get("/observations/r0"))["score"]["model_version"] == 1
    assert "unit" in [kind["name"] for kind in ok(client.get("/models/active"))["error_types"]]


def test_a_rollback_holds_until_it_is_lifted(client, database):
    verify_rain(client, 100)
    assert "Too few" in run.run_now(database, 1)["reason"]
    score(client, 900)
    assert ok(client.post("/models/1/activate"))["held"]
    eventually(lambda: all(item["score"]["model_version"] == 1 for item in queue(client)))
    held = run.run_now(database, 1)
    assert not held["activated"]
    assert "rollback" in held["reason"]
    assert score(client)["model_version"] == 1
    ok(client.delete("/models/hold"))
    assert run.run_now(database, 1)["activated"]
    refused(client.post("/models/9/activate"), 404)


def test_a_changed_method_is_trained_and_activated_without_a_comparison(client, database):
    verify_rain(client, 200)
    run.run_now(database, 1)
    ok(client.put("/programs/rainfall", json={"method": "eisma2023"}))
    assert ok(client.get("/trainings"))["items"][0]["status"] == "queued"
    assert "method changed" in run.run_now(database, 1)["reason"]
    assert ok(client.get("/models/active"))["method"] == "eisma2023"


def test_a_failed_training_says_why_and_leaves_the_active_model(client, database, monkeypatch):
    empty = run.run_now(database, 1)
    assert (empty["status"], empty["activated"]) == ("failed", False)
    assert "unexpected" not in empty["reason"]
    monkeypatch.setattr(TrainingSet, "fit", lambda *_: 1 / 0)
    assert "ZeroDivisionError" in run.run_now(database, 1)["reason"]
    assert score(client)["model_version"] == 1


def test_a_model_that_went_live_is_reported_so_even_if_the_queue_is_not_scored(client, database, monkeypatch):
    verify_rain(client, 100)
    monkeypatch.setattr(run.profiles, "refresh", lambda *_: 1 / 0)
    training = run.run_now(database, 1)
    assert (training["status"], training["activated"]) == ("succeeded", True)


def test_new_settings_do_not_end_a_rollback_to_the_starter(client, database):
    verify_rain(client, 100)
    run.run_now(database, 1)
    ok(client.post("/models/1/activate"))
    assert ok(client.put("/programs/rainfall", json={"maximum": 300}))["held"]
    assert not run.run_now(database, 1)["activated"]


def test_a_clearly_worse_model_is_kept_but_not_activated(client, database, monkeypatch):
    verify_rain(client, 200)
    losses = iter([2.0, 1.0, 1.0])
    monkeypatch.setattr(TrainingSet, "losses", lambda _, model, hidden: np.full(len(hidden), next(losses)))
    training = run.run_now(database, 1)
    assert (training["status"], training["activated"]) == ("succeeded", False)
    assert [model["active"] for model in ok(client.get("/models"))["items"]] == [False, True]


def test_worse_by_chance_is_not_clearly_worse():
    draw = np.random.default_rng(0)
    active = draw.exponential(size=50)
    noise = draw.normal(size=50)
    assert candidate.compare(active + noise - noise.mean() + 0.1, active)[0]
    assert not candidate.compare(active + noise - noise.mean() + 1, active)[0]


def test_a_program_has_one_training_at_a_time_and_an_abandoned_one_is_taken_over(database):
    with database.write() as connection:
        first = trainings.request(connection, 1, "request", 0)
        assert trainings.request(connection, 1, "request", 0)["id"] == first["id"]
        lost = trainings.start(connection, first["id"], 0, now=0)
        second = trainings.request(connection, 1, "request", 0)
        assert trainings.start(connection, second["id"], 0, now=1) is None
        assert trainings.ready(connection, now=1) == []

        (abandoned,) = trainings.ready(connection, now=trainings.SILENT_SECONDS + 1)
        assert trainings.start(connection, abandoned["id"], abandoned["attempt"], now=60)["id"] == first["id"]
        assert not trainings.finish(connection, lost, 61, status="succeeded")


def test_the_schedule_trains_only_on_new_data(client, database):
    def scheduled():
        with database.write() as connection:
            trainings.request_if_new_data(connection, 1, time.time())
            return bool(trainings.ready(connection, time.time()))

    assert not scheduled()
    score(client)
    assert scheduled()
    run.run_now(database, 1)
    assert not scheduled()


def test_the_whole_loop_runs_on_a_real_server_with_its_worker(database_url):
    with Server(database_url) as server:
        client = server.client
        verify_rain(client, 200)
        path = f"/trainings/{ok(client.post('/retrain'))['id']}"
        eventually(lambda: ok(client.get(path))["finished_at"])
        assert ok(client.get(path))["activated"]
        rows = list(simulated_rain(300, seed=1, prefix="later"))
        results = score_all(client, [reading for reading, _ in rows])
    assert {result["model_version"] for result in results} == {2}
    caught = [
        result["needs_verification"]
        for result, (row, truth) in zip(results, rows, strict=True)
        if row["value"] != truth
    ]
    assert sum(caught) / len(caught) > 0.7
