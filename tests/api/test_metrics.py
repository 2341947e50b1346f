import time

import pytest
from prometheus_client.parser import text_string_to_metric_families

from app.storage.tables.observations import observations
from app.storage.tables.training import models, trainings
from tests.support.api import listed, ok, queue, review, score, score_all, simulated_rain


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    return request.getfixturevalue(f"{request.param}_url")


def measured(client, **labels):
    return {
        sample.name.removeprefix("fieldcheck_"): sample.value
        for family in text_string_to_metric_families(client.get("/metrics").text)
        for sample in family.samples
        if sample.labels == labels
    }


def test_latency_is_counted_by_route_and_not_by_path(client):
    labels = {"method": "GET", "route": "/observers/{id}", "status": "404"}
    before = measured(client, **labels).get("request_duration_seconds_count", 0)
    for name in ("asha", "bir"):
        client.get(f"/observers/{name}")
    after = measured(client, **labels)
    assert after["request_duration_seconds_count"] == before + 2 and after["request_duration_seconds_sum"] > 0
    assert "asha" not in client.get("/metrics").text


def test_each_program_has_its_flag_rate_queue_and_model(client, database):
    name = 'the "quiet"\nriver'
    ok(client.put("/programs/the%20%22quiet%22%0Ariver", json={"unit": "cm", "minimum": 0, "maximum": 900}))
    for id in ("reviewed", "oldest"):
        score(client, 999, id=id)
    score_all(client, [reading for reading, _ in simulated_rain(198)])
    review(client, "reviewed", "rejected")
    ok(client.post("/retrain"))
    with database.write() as connection:
        for id, days in (("reviewed", 9), ("oldest", 2)):
            connection.execute(observations.update().filter_by(id=id).values(received_at=ago(days)))
        connection.execute(models.update().values(created_at=ago(5)))
        connection.execute(trainings.update().values(created_at=ago(1)))

    rain = measured(client, program="rainfall")
    assert rain["flag_rate"] == len(listed(client, flagged=True)) / 200
    assert rain["queue_length"] == len(queue(client))
    assert [rain[f"{what}_age_seconds"] // 86_400 for what in ("queue", "model", "training")] == [2, 5, 1]
    of_rain = measured(client, program="rainfall", quantity="value")
    assert of_rain == {f"quantity_{name}": rain[name] for name in ("flag_rate", "queue_length")}
    assert (rain["model_version"], rain["training_failed"]) == (1, 0)
    quiet = measured(client, program=name)
    assert [quiet[figure] for figure in ("flag_rate", "queue_length", "queue_age_seconds")] == [0, 0, 0]

    with database.write() as connection:
        connection.execute(trainings.update().values(status="failed", finished_at=time.time()))
    rain = measured(client, program="rainfall")
    assert (rain["training_failed"], rain["training_age_seconds"]) == (1, 0)


def ago(days):
    return time.time() - days * 86_400
