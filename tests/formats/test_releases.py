import gzip
import json
import sqlite3
import time
from contextlib import ExitStack, closing

import pytest

from app.core.observations import refreshing
from app.core.training.run import run_now
from tests.formats import interface
from tests.formats.make import HERE, READINGS, answers, serving
from tests.formats.opening import RELEASES, copy, expected_of, unpack
from tests.support.api import ok
from tests.support.postgres import new_database

EXPECTED = expected_of("0.1.0")
# Each program's versions of 0.1.0 whose method has been replaced since.
RETIRED: dict[str, set[int]] = {
    "rainfall": {1, 2},
    # In both programs, 1 is the starter, 2 is `adaptive`, and 3 is the published method.
    "birds": {1, 2},
}


@pytest.fixture
def path(tmp_path):
    return unpack("0.1.0", tmp_path)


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


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
@pytest.mark.parametrize("release", RELEASES)
def test_a_releases_database_opens_whole_and_the_models_that_were_not_replaced_score_the_same(
    release, kind, request, tmp_path, monkeypatch
):
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 500 * 86_400)  # as a later release will
    expected, where = expected_of(release), unpack(release, tmp_path)
    versions = RETIRED if release == "0.1.0" else {}
    retired = {f"{program} version {version}" for program in versions for version in versions[program]}
    with ExitStack() as stack:
        if kind == "postgres":
            url = stack.enter_context(new_database(request.getfixturevalue("postgres_server")))
            copy(where, url)
            where = url
        found = answers(stack.enter_context(serving(where)), expected["checklist"])
    assert not retired & found.keys()
    assert_holds(found, {name: said for name, said in expected["answers"].items() if name not in retired})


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


@pytest.mark.parametrize("release", RELEASES)
def test_a_releases_calls_fields_commands_options_and_variables_are_all_still_there(release):
    promised = gzip.decompress((HERE / release / "names.txt.gz").read_bytes()).decode()
    promised = promised.replace("/forms/odk/poll", "/forms/{name}/poll")  # the same call, for Kobo too
    assert "\n".join(sorted(set(promised.splitlines()) - set(interface.names()))) == ""
