import math
import time

import pytest
import sqlalchemy as sa

from app.core.models import versions
from app.core.programs import service as programs
from app.erasure import pruning
from app.erasure.pruning import DAY
from app.exchange.webhooks import outbox, sending
from app.storage.tables.changes import changes
from app.storage.tables.training import models
from tests.support.api import key_for, ok, refused, score
from tests.support.remote import Remote

LATER = time.time() + 91 * DAY


@pytest.fixture(autouse=True)
def in_small_parts(monkeypatch):
    monkeypatch.setattr(pruning, "MODELS_AT_ONCE", 2)
    monkeypatch.setattr(pruning, "CHANGES_AT_ONCE", 2)
    monkeypatch.setattr(pruning, "LATEST_MODELS", 2)


def train(database, when, activate=True):
    """A version that has seen as many observations as its number."""
    with database.write() as connection:
        program = programs.lock(connection, 1)
        seen = connection.scalar(sa.select(sa.func.max(models.c.version))) + 1
        version = versions.add(connection, program, versions.active(connection, program), when, (seen, 0))
        if activate:
            versions.activate(connection, program, version, when)
    return version


def whole(database):
    with database.read() as connection:
        return {
            version for version, saved in connection.execute(sa.select(models.c["version", "saved"])) if saved
        }


def void_from(database, version):
    with database.write() as connection:
        versions.bar(connection, programs.lock(connection, 1), "voided", time.time(), version, None)
        return programs.get(connection, 1).active_version


def feed(client, headers=None, **query):
    page = ok(client.get("/changes", params=query, headers=headers))
    return [item["data"].get("id") for item in page["items"]], page["cursor"]


def test_old_models_go_but_for_those_that_a_rollback_or_a_void_may_need(client, database):
    noon = (time.time() // DAY - 0.5) * DAY
    old = [train(database, noon - days * DAY) for days in (60, 50, 40)]
    score(client, id="a")
    morning, evening = (train(database, noon - 9 * DAY + seconds) for seconds in (0, 60))
    *earlier, before, active = (train(database, noon + seconds) for seconds in range(4))
    worse, *newest = (train(database, noon + 9, activate=False) for _ in range(3))
    shown = ok(client.get("/models"))["items"]

    pruning.prune(database, time.time())
    assert whole(database) == {1, evening, before, active, *newest}
    for was, now in zip(shown, ok(client.get("/models"))["items"], strict=True):
        assert now == was | {"barred": now["barred"]}
        assert bool(now["barred"]) == (now["version"] in (*old, morning, *earlier, worse))
    assert "only its record" in refused(client.post(f"/models/{morning}/activate"), 409)
    assert void_from(database, before) == evening
    assert score(client, id="a")["model_version"] == old[-1]
    assert score(client)["model_version"] == evening


def test_a_rollback_outlasts_any_pruning_and_so_does_the_way_back(client, database):
    first, held, *_ = (train(database, time.time()) for _ in range(6))
    for version in (first, held):
        ok(client.post(f"/models/{version}/activate"))
    pruning.prune(database, LATER)
    assert feed(client)[0] == []
    assert score(client)["model_version"] == held
    assert void_from(database, held) == first


def test_only_a_reader_that_has_missed_a_pruned_change_is_refused(client, database):
    app = key_for(client, "submitter")
    _, stale = feed(client)
    for id in "abcde":
        score(client, 900, id=id)
    (_, polled), (_, of_app) = feed(client, cursor=stale), feed(client, app, cursor=stale)
    pruning.prune(database, LATER - 2 * DAY)
    assert feed(client, cursor=stale)[0] == list("abcde")

    score(client, 900, id="new")
    with database.write() as connection:
        connection.execute(changes.update().where(changes.c.id > int(polled)).values(created_at=LATER))
    pruning.prune(database, LATER)
    assert "no longer kept" in refused(client.get("/changes", params={"cursor": stale}), 410)
    assert feed(client)[0] == feed(client, cursor=polled)[0] == ["new"]
    assert feed(client, app, cursor=of_app)[0] == []
    with database.read() as connection:
        assert connection.scalar(sa.select(sa.func.count(changes.c.observation_key))) == 1


def test_a_change_stays_until_every_webhook_has_had_it(client, database):
    with Remote() as receiver:
        score(client, 900, id="before")
        path = f"/webhooks/{ok(client.post('/webhooks', json={'url': receiver.url}))['id']}"
        ok(client.put(path, json={"enabled": False}))
        score(client, 900, id="owed")
        pruning.prune(database, LATER)
        assert feed(client)[0] == ["owed"]

        ok(client.put(path, json={"enabled": True}))
        [turn] = outbox.collect(database, time.time())
        pruning.prune(database, LATER)
        sending.attempt(database, turn["id"], turn["turn"])
        assert [call.json()["data"]["id"] for call in receiver.calls] == ["owed"]
    with database.write() as connection:
        outbox.forget_old(connection, math.inf)
    pruning.prune(database, LATER)
    assert feed(client)[0] == []
