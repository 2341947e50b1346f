"""Answers are stored small, and come back as they were sent."""

import pytest

from app.core.observations import refreshing
from benchmarks.simulated.network import Network
from tests.support.api import ok, score_all


@pytest.mark.parametrize("id", ["plain", 'a","model_version":"b', "\\", "नदी \U0001f327"])
def test_a_retry_gets_the_very_text_of_its_first_answer_after_rescoring(client, database, id):
    reading = {"id": id, "observer": "asha", "value": 2.5, "event": "e"}
    first = client.post("/score", json=reading)
    score_all(client, [{"observer": f"o{n}", "value": 25, "event": "e"} for n in range(3)])
    refreshing.catch_up(database, 1)
    [shown] = ok(client.get("/observations", params={"observer": "asha"}))["items"]
    assert shown["first_score"] == ok(first) != shown["score"] and shown["score"]["id"] == id
    assert client.post("/score", json=reading).content == first.content


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_reading_with_a_place_takes_under_a_kilobyte_after_rescoring(client, database):
    def size():
        with database.read() as connection:
            query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            return connection.exec_driver_sql(query).scalar()

    before, bodies = size(), Network(1_000, 25).bodies(0, 1_000)
    for start in range(4):  # so that every reading gains context later
        score_all(client, bodies[start::4])
        refreshing.catch_up(database, 1)
    assert size() - before < 1_000 * len(bodies)
