"""Webhooks and polling, with real workers."""

import threading
import time
from collections import Counter
from pathlib import Path

import pytest
from dbos import DBOS

from app import worker
from app.common.settings import Settings
from app.erasure import pruning
from app.exchange.webhooks import sending
from tests.support.api import listed, ok, score, score_all
from tests.support.processes import Process, eventually
from tests.support.remote import Central, Kobo, Remote


def subscribe(client, receiver):
    return ok(client.post("/webhooks", json={"url": receiver.url, "types": ["observation.flagged"]}))["id"]


def statuses(client, webhook):
    return Counter(one["status"] for one in ok(client.get(f"/webhooks/{webhook}/deliveries"))["items"])


def test_two_workers_do_each_job_once_while_a_receiver_hangs(client, database_url):
    with (
        Remote() as hanging,
        Remote() as receiver,
        Central() as central,
        Kobo() as kobo,
        Process(database_url, "worker", worker_name="one") as one,
        Process(database_url, "worker", worker_name="two") as two,
    ):
        eventually(lambda: "worker started" in one.output() and "worker started" in two.output())
        hanging.answer = hanging.hang
        dead, live = subscribe(client, hanging), subscribe(client, receiver)
        score_all(client, [{"id": f"r{number}", "observer": "asha", "value": 900} for number in range(40)])
        central.submit("c1", 900, time.time())
        ok(client.put("/forms/odk", json=central.settings()))
        kobo.submit("k1", 900, time.time())
        ok(client.put("/forms/kobo", json=kobo.settings()))
        training = ok(client.post("/retrain"))["id"]

        eventually(lambda: statuses(client, live) == {"delivered": 42})
        eventually(lambda: ok(client.get(f"/trainings/{training}"))["finished_at"])
        assert sorted(call.json()["data"]["id"] for call in receiver.calls) == sorted(
            observation["id"] for observation in listed(client)
        )
        assert statuses(client, dead) == {"pending": 42}


@pytest.mark.parametrize("jobs_are_lost", [False, True])
@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_message_outlives_a_worker_that_is_killed_while_sending(
    client, database, database_url, jobs_are_lost
):
    with Remote() as receiver:
        receiver.answer = receiver.hang
        webhook = subscribe(client, receiver)
        score(client, 900)
        with Process(database_url, "worker"):
            eventually(lambda: receiver.calls)
        for path in Path(database.path.parent).glob("*.jobs*") if jobs_are_lost else []:
            path.unlink()
        receiver.answer = lambda call: (200,)
        with Process(database_url, "worker"):
            eventually(lambda: statuses(client, webhook) == {"delivered": 1})
    assert len({call.headers["webhook-id"] for call in receiver.calls}) == 1


def test_retries_and_schedules_run_and_finished_jobs_are_forgotten(client, database, monkeypatch):
    monkeypatch.setattr(sending, "WAITS", (0.8, 0.8))
    monkeypatch.setattr(worker, "EACH_MINUTE", "* * * * * *")
    monkeypatch.setattr(worker, "EACH_HOUR", "* * * * * *")
    monkeypatch.setattr(pruning, "CHANGE_DAYS", 0)
    stop = threading.Event()
    working = threading.Thread(target=worker.work, args=(database, Settings(), stop))
    with Remote(lambda call: (503 if len(receiver.calls) < 3 else 200,)) as receiver, Central() as central:
        webhook = subscribe(client, receiver)
        ok(client.put("/forms/odk", json=central.settings()))
        working.start()
        try:
            eventually(lambda: ok(client.get("/forms"))["odk"]["polled_at"])
            central.submit("c1", 900, time.time())
            eventually(lambda: statuses(client, webhook) == {"delivered": 1})
            assert len(receiver.calls) == 3
            eventually(lambda: client.get("/changes?cursor=0").status_code == 410)

            jobs = DBOS.list_workflows()
            assert {"deliver", "poll_form"} <= {job.name for job in jobs}
            stored = repr([(job.input, job.output, job.error) for job in jobs])
            assert not any(private in stored for private in ("asha", "127.0.0.1", central.PASSWORD, "whsec"))
            monkeypatch.setattr(worker, "KEEP_JOBS_SECONDS", 0)
            eventually(lambda: not DBOS.list_workflows(workflow_ids=[job.workflow_id for job in jobs]))
        finally:
            stop.set()
            working.join()
