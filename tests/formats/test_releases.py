import gzip
import json
import sqlite3
from contextlib import closing

import pytest

from app.core.observations import refreshing
from app.core.training.run import run_now
from tests.formats.make import HERE, READINGS, answers, serving
from tests.support.api import ok

RELEASE = HERE / "0.1.0"
EXPECTED = json.loads(gzip.decompress((RELEASE / "expected.json.gz").read_bytes()))
# Each program's versions of a method that has been replaced since.
RETIRED: dict[str, set[int]] = {
    "rainfall": {1, 2},
    # In both programs, 1 is the starter, 2 is `adaptive`, and 3 is the published method.
    "birds": {1, 2},
}


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "old.db"
    path.write_bytes(gzip.decompress((RELEASE / "simulated.sqlite.gz").read_bytes()))
    return path


def assert_holds(found, expected, where=""):
    """A later release may say more, but nothing else."""
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_holds(found[name], value, f"{where}/{name}")
    elif isinstance(expected, list):
        for number, (one, other) in enumerate(zip(found, expected, strict=True)):
            assert_holds(one, other, f"{where}/{number}")
    else:
        assert found == (pytest.approx(expected, 1e-4, 1e-5) if isinstance(expected, float) else expected), (
            where
        )


def test_a_releases_database_opens_whole_and_the_models_that_were_not_replaced_score_the_same(path):
    retired = {f"{program} version {version}" for program in RETIRED for version in RETIRED[program]}
    with serving(path) as client:
        found = answers(client, EXPECTED["checklist"])
    assert not retired & found.keys()
    assert_holds(found, {name: said for name, said in EXPECTED["answers"].items() if name not in retired})


@pytest.mark.parametrize("program", [name for name in RETIRED if RETIRED[name]])
def test_a_replaced_model_stays_as_a_record_and_its_answers_stand_until_the_program_is_retrained(
    path, program
):
    with closing(sqlite3.connect(path)) as old, old:
        old.execute("UPDATE programs SET method = 'adaptive', active_version = 2, queue_version = 2")
        [(id,)] = old.execute("SELECT id FROM programs WHERE name = ?", [program])
        old.execute("DELETE FROM changes WHERE model_version = 3")
        [(description,)] = old.execute(
            "SELECT description FROM models WHERE program_id = ? AND version = 2", [id]
        )
    call, body = {
        "rainfall": ("/score/batch", {"observations": READINGS}),
        "birds": ("/checklists", EXPECTED["checklist"]),
    }[program]

    with serving(path) as client:
        client.params, database = {"program": program}, client.app.state.database

        def stored():
            refreshing.catch_up(database, id)
            return ok(client.get("/observations", params={"limit": 1000}))["items"]

        assert_holds(ok(client.get("/models/2")), json.loads(description) | {"active": False})
        assert client.post("/models/2/activate").status_code == 409
        assert_holds(stored(), EXPECTED["answers"][f"{program} /observations"])
        ok(client.post(call, json=body))
        assert_holds(ok(client.get("/trainings"))["items"][0], {"cause": "upgrade", "status": "queued"})

        training = run_now(database, id)
        assert (training["cause"], training["activated"]) == ("upgrade", True)
        open_ones = [one for one in stored() if not one["review"]]
        assert {one["score"]["model_version"] for one in open_ones} == {training["model_version"]}
