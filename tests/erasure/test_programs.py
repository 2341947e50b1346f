"""Renaming and deleting a program."""

import pytest
import sqlalchemy as sa
from typer.testing import CliRunner

from app.cli.programs import commands
from app.core.models import trainings, versions
from app.core.observations.refreshing import catch_up
from app.core.programs import caches
from app.core.programs import service as programs
from app.core.training.run import run
from app.erasure import programs as deletion
from app.storage.tables import every_table
from tests.support.api import key_for, ok, refused, score
from tests.support.pages import Person, secret_of, words

RIVER = {"unit": "cm", "minimum": 0, "maximum": 900, "review_share": 1, "minimum_probability": 0}
SHARED_BY_ALL = ("actions", "spent_ids", "sessions")


def contents(database):
    with database.read() as connection:
        tables = every_table().tables.items()
        return {name: sorted(map(str, connection.execute(table.select()))) for name, table in tables}


def fill(client, admin, name):
    """Something in each table that a program can have rows in. Gives a reviewer's key."""
    here = {"program": name}
    ok(client.put(f"/programs/{name}", json=RIVER))
    app, reviewer = (key_for(client, role, f"{name}'s", **here) for role in ("submitter", "reviewer"))
    ok(client.post("/webhooks", params=here, json={"name": name, "url": "https://example.org/hook"}))
    for id in "abc":
        ok(client.post("/score", json={"id": id, "observer": name, "value": 5, "site": name}, headers=app))
    ok(client.put("/observations/a", json={"value": 6}, headers=app))
    ok(client.delete("/observations/c", headers=app))
    for extra in ("", f"j,{name},7,7\n"):
        sheet = f"id,observer,value,true_value\ni,{name},4,40\n{extra}"
        ok(client.post("/imports", params=here | {"train": False}, content=sheet))
    Person.signed_in(client, key=secret_of(reviewer)).next_item()
    admin.answer("b", name, verdict="correct", note=name)
    ok(client.post("/retrain", params=here))
    return reviewer


def test_nothing_is_left_of_a_deleted_program_and_the_next_inherits_nothing(client, database):
    admin = Person.signed_in(client)
    score(client)
    fill(client, admin, "kept")
    ok(client.put("/programs/birds", json={"kind": "checklist"}))
    before = contents(database)
    reviewer = fill(client, admin, "doomed")
    ok(client.put("/programs/moths", json={"kind": "checklist"}))
    ok(client.post("/checklists?program=moths", json={"observer": "doomed", "species": [{"name": "Doomed"}]}))
    with database.read() as connection:
        old = programs.find(connection, "doomed")
        training = trainings.search(connection, old, 1)["items"][0]["id"]
    key = ok(client.get("/keys?program=doomed"))["items"][-1]["id"]

    catch_up(database, old.id)
    ok(client.delete("/programs/moths"))
    assert admin.post("settings/delete", {"program": "doomed"}, sure="doom").status_code == 422
    assert "is deleted" in words(admin.post("settings/delete", {"program": "doomed"}, sure="doomed"))
    after = contents(database)
    assert [
        name for name in after if len(after[name]) != len(before[name]) and name not in SHARED_BY_ALL
    ] == []
    assert "doomed" not in str(after) and f"'program_id': {old.id}" not in str(after["sessions"])
    assert old.id not in [one[1] for one in versions.active.cache]
    if database.path:
        assert not any(b"doomed" in file.read_bytes() for file in database.path.parent.glob("*.db*"))
    refused(client.get("/observations", headers=reviewer), 401)

    ok(client.put("/programs/doomed", json=RIVER))
    assert ok(client.post("/keys?program=doomed", json={"role": "reviewer"}))["id"] > key
    assert ok(client.post("/retrain?program=doomed"))["id"] > training
    run(database, training, 0)  # a job that a worker had been handed
    with database.read() as connection:
        assert programs.find(connection, "doomed").id > old.id + 1
    assert "default" in refused(client.delete("/programs/rainfall"), 409)


def test_a_deletion_cut_short_is_hidden_and_finished_and_other_processes_forget(
    client, database, monkeypatch
):
    ok(client.put("/programs/river", json=RIVER))
    ok(client.post("/score?program=river", json={"observer": "asha", "value": 5}))
    with database.read() as connection:
        caches.follow(connection)
        river = programs.find(connection, "river")
        versions.active(connection, river)
    catch_up(database, river.id)
    with monkeypatch.context() as patch:
        patch.setattr(deletion, "finish", lambda database: None)
        ok(client.delete("/programs/river"))
    assert [one["name"] for one in ok(client.get("/programs"))["items"]] == ["rainfall"]
    refused(client.post("/score?program=river", json={"observer": "asha", "value": 5}), 404)
    with database.read() as connection:
        caches.follow(connection)
    assert river.id not in [one[1] for one in versions.active.cache]
    deletion.finish(database)
    assert "asha" not in str(contents(database))


def test_a_renamed_program_keeps_its_keys_data_and_record(client):
    app, admin = key_for(client, "submitter"), Person.signed_in(client)
    ok(client.put("/programs/river", json=RIVER))
    refused(client.patch("/programs/rainfall", json={"name": "river"}), 409)
    assert admin.post("settings/rename", name=" ").status_code == 422
    assert "It is renamed" in words(admin.post("settings/rename", name="Rain & snow"))
    ok(client.post("/score", json={"id": "a", "observer": "asha", "value": 5}, headers=app))
    ok(client.get("/observations/a", params={"program": "Rain & snow"}))
    refused(client.get("/programs/rainfall"), 404)
    assert {one["program"] for one in ok(client.get("/actions"))["items"]} == {"Rain & snow", "river"}


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_the_commands_rename_and_delete(client, database, database_url):
    ok(client.put("/programs/river", json=RIVER))
    runner = CliRunner(env={"FIELDCHECK_DATABASE_URL": database_url})
    assert runner.invoke(commands, ["rename", "river", "stream"]).exit_code == 0
    assert runner.invoke(commands, ["delete", "stream"], input="n\n").exit_code == 1
    assert runner.invoke(commands, ["delete", "stream"], input="y\n").exit_code == 0
    with database.read() as connection:
        assert connection.scalars(sa.text("SELECT name FROM programs")).all() == ["rainfall"]
